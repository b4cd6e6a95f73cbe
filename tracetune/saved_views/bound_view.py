"""A view together with one trace, which is all that a pane needs to compute its numbers."""

from dataclasses import dataclass, replace

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.formulas.rewriting import with_definitions
from tracetune.analyses.selection.selection import Selection, Window
from tracetune.basics.errors import FormulaError, UsageError
from tracetune.basics.units import Unit
from tracetune.saved_views.view import View
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class BoundView:
    """A view whose names have been looked up in one trace. Use `selection` and `zoom`, not the view's text for them."""

    trace: Trace
    view: View
    selection: Selection
    zoom: Window | None = None
    notes: tuple[str, ...] = ()  # what the view asks for and the trace lacks

    def metric_over_time(self, text: str) -> Metric:
        """Return the metric for a chart that needs a value for each burst, call or moment.

        A metric that has a value only for a whole window, such as the balance, comes back as unavailable.
        """
        return metric_in(self.trace, self.view, text, over_time=True)


def metric_in(trace: Trace, view: View, text: str, *, over_time: bool = False) -> Metric:
    """Return the metric for a key, a formula, or the name of one of the view's formulas.

    This does not raise: a metric that the trace cannot give comes back with the reason in `unavailable`.
    """
    key = with_definitions(text, view.formulas)
    try:
        metric = find_metric(trace, key)
    except UsageError as error:
        message = error.problem if isinstance(error, FormulaError) else str(error)
        reason = message.partition("; there are")[0]  # the list of all metrics is too long for a note
        return Metric(key, text, Unit.COUNT, key, unavailable=reason, name=text)
    if over_time and not metric.varies_in_time:
        return replace(metric, unavailable=f"{metric.label} has no value for a single burst or moment")
    return metric


def formula_metrics(trace: Trace, view: View) -> tuple[Metric, ...]:
    """Return a metric for each of the view's named formulas."""
    return tuple(metric_in(trace, view, name) for name in view.formulas)
