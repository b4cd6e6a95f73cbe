"""The table of remedies. The names that `--remedy` takes, its help and the panel's hint all come from it.

To add a remedy, write a module with a function `propose`, and give it a row here. The command line imports this
table for its help, so a remedy's module imports anything slow inside `propose`.
"""

from tracetune.tuning.remedies import blocking, openmp, unrolling, vectorising
from tracetune.tuning.remedies.remedy import Bound, Remedy

REMEDIES = (
    Remedy("openmp", "OpenMP", openmp.propose, order={Bound.COMPUTE: 1, Bound.MEMORY: 2}),
    Remedy("vectorise", "vectorisation", vectorising.propose, order={Bound.COMPUTE: 2, Bound.MEMORY: 3}),
    Remedy("block", "blocking", blocking.propose, order={Bound.MEMORY: 1}),
    Remedy("unroll", "unrolling", unrolling.propose, order={Bound.COMPUTE: 3}),
)
REMEDY_NAMES = tuple(remedy.name for remedy in REMEDIES)
