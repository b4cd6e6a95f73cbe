"""The columns of a call tree in the window: own and inclusive values side by side, and those of the user's choice."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from tracetune.analyses.aggregate.metric import Metric, balance_of
from tracetune.analyses.catalogue.metrics import find_metric, metrics_of
from tracetune.analyses.contents.roles import is_serial
from tracetune.basics.errors import UsageError
from tracetune.basics.units import Unit
from tracetune.traces.trace import Trace

# These are of the selected metric. Any other choice is a metric or a formula of its own.
OF_THE_SELECTED = {
    "own": "Own",
    "inclusive": "Inclusive",
    "share": "Share",
    "share_with_callees": "A region's share includes its callees",
    "balance": "Balance",
}
USUAL_CHOICES = ("own", "inclusive", "share", "balance", "visits", "ipc")


@dataclass(frozen=True)
class Presentation:
    """How the window shows the trees."""

    columns: tuple[str, ...] = USUAL_CHOICES
    with_summaries: bool = False


class Column(NamedTuple):
    metric: Metric  # what is computed
    heading: Metric  # how it is labelled and shown
    is_inclusive: bool
    is_share: bool = False


def columns_for(
    trace: Trace, selected: Metric, formulas: tuple[Metric, ...], choices: tuple[str, ...], *, is_top_down: bool
) -> list[Column]:
    """The first is what the rows are sorted by: the inclusive value of a call path, or the own value of a region."""
    own = Column(selected, replace(selected, label="Own", about=f"{selected.label} without the callees."), False)
    heading = replace(
        selected, label="Inclusive", name=f"{selected.column}_inclusive", about=f"{selected.label} with the callees."
    )
    inclusive = Column(selected, heading, True)
    if not selected.follows_expansion or selected.balance:
        columns = [Column(selected, selected, is_top_down)]
    elif is_top_down:
        columns = [inclusive, own] if "own" in choices else [inclusive]
    else:
        columns = [own, inclusive] if "inclusive" in choices else [own]
    if selected.key != "time":  # the heading must say which metric it is
        columns[0] = columns[0]._replace(heading=replace(columns[0].heading, label=selected.label))

    if "share" in choices and selected.adds_up:
        is_inclusive = is_top_down or "share_with_callees" in choices
        callees = "with the callees" if is_inclusive else "without the callees"
        about = f"The share in all {selected.label} within the filter, {callees}."
        label = "Share" if is_inclusive else "Own share"
        share = replace(selected, label=label, name="share", unit=Unit.FRACTION, unit_name="", about=about)
        columns.append(Column(selected, share, is_inclusive, is_share=True))
    others = [formula for formula in formulas if formula.key != selected.key]
    if "balance" in choices and not is_serial(trace):
        others.append(metrics_of(trace)["time"] if selected.balance else balance_of(selected))
    for choice in choices:
        try:
            metric = selected if choice in OF_THE_SELECTED else find_metric(trace, choice)
        except UsageError:  # it was chosen for another trace
            continue
        if metric.key != selected.key and not metric.unavailable:
            others.append(metric)
    # The visits tell how often this region was called, so they leave out its callees.
    return columns + [Column(metric, metric, is_top_down and metric.key != "visits") for metric in others]
