"""The words that the formula editor offers as completions."""

from collections.abc import Iterable

from tracetune.analyses.aggregate.arguments import argument_names
from tracetune.analyses.catalogue.metrics import offered_keys
from tracetune.analyses.formulas.compiler import CONDITIONS, EVENT_FUNCTIONS, FUNCTIONS, LEVELS, REGION_FUNCTIONS
from tracetune.analyses.formulas.levels import event_types
from tracetune.analyses.formulas.tokens import KEYWORDS, quoted
from tracetune.traces.trace import Trace


def vocabulary(trace: Trace, formula_names: Iterable[str] = ()) -> list[str]:
    words = [quoted(name) for name in (*formula_names, *offered_keys(trace))]
    words += [*CONDITIONS, *LEVELS, *KEYWORDS]
    words += [f"{function}(" for function in FUNCTIONS]
    for function in EVENT_FUNCTIONS:
        words += _calls(function, event_types(trace))
    words += _calls("arg", argument_names(trace))
    for function in REGION_FUNCTIONS:
        words += _calls(function, trace.names)
    return words


def _calls(function: str, names: Iterable[str]) -> list[str]:
    return [f'{function}("{name}")' for name in names if '"' not in name]
