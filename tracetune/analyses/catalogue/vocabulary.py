"""The words that an editor offers."""

from collections.abc import Iterable

from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.formulas.compiler import ARITHMETIC, CONDITIONS, LEVELS, LOOK_UPS
from tracetune.analyses.formulas.levels import event_types
from tracetune.analyses.formulas.syntax import KEYWORDS, quoted
from tracetune.traces.trace import Trace


def vocabulary(trace: Trace, own: Iterable[str] = ()) -> list[str]:
    metrics = [key for key, metric in metrics_of(trace).items() if metric.relevant and not metric.unavailable]
    words = [*map(quoted, [*own, *metrics]), *CONDITIONS, *LEVELS, *KEYWORDS]
    words += [f"{name}(" for name in (*ARITHMETIC, *LOOK_UPS)]
    words += [f'{kind}("{name}")' for kind in ("event", "events") for name in event_types(trace) if '"' not in name]
    return words + [f'{kind}("{name}")' for kind in ("region", "inside") for name in trace.names if '"' not in name]
