"""An efficiency factor in a table: its cell, its explanation, and what a double click on it selects."""

from dataclasses import replace

from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.health import caveats
from tracetune.analyses.pop.efficiency import Efficiency
from tracetune.analyses.pop.factors import FACTORS
from tracetune.analyses.pop.pop_model import Model
from tracetune.analyses.selection.selection import Scope, Selection
from tracetune.analyses.sheets.details import Section
from tracetune.basics.units import ABSENT, Unit, show
from tracetune.views.state.open_runs import OpenRuns
from tracetune.views.state.requests import WindowRequests
from tracetune.views.state.run import Run
from tracetune.views.state.selector import Selector
from tracetune.views.widgets.heat_table import Cell


def factor_section(model: Model, run: int, key: str) -> Section:
    """Explains a factor of one of the model's runs: its value, its formula and inputs, or why it is absent."""
    factor = FACTORS[key]
    result = model.results[run]
    if key not in result.values:
        return Section(factor.label, [f"Absent: {result.unavailable[key]}.", factor.about])
    notes = [factor.about]
    if factor.formula:
        notes += [f"= {factor.formula}", model.window_text(run)]
    notes += [f"May be off: {caveat}." for caveat in caveats(model.traces[run], key)]
    title = f"{factor.label}: {show(result.values[key], factor.unit)}"
    return Section(title, notes, model.inputs(run, key))


def factor_cell(model: Model, run: int, key: str) -> Cell:
    section = factor_section(model, run, key)
    facts = [f"{label}: {value}" for label, value in section.facts]
    about = "\n".join([section.title, *section.notes, *facts])
    value = model.results[run].values.get(key)
    if value is None:
        return Cell(ABSENT, about, is_absent=True)
    unit = FACTORS[key].unit
    text = show(value, unit)
    if caveats(model.traces[run], key):
        text = f"≈ {text}"
    is_efficiency = unit is Unit.FRACTION and not _is_share(key)
    return Cell(text, about, heat=value if is_efficiency else None)


def show_factor(
    run: Run, result: Efficiency, key: str, runs: OpenRuns, selector: Selector, requests: WindowRequests
) -> None:
    """Filters to the window that the factor was computed for, and selects the metric behind it."""
    if key not in result.values or _is_share(key):
        return
    runs.show(run)
    metrics = metrics_of(run.trace)
    candidates = (FACTORS[key].metric, "omp_time", "time")
    metric = next(candidate for candidate in candidates if metrics[candidate].relevant)
    scope = selector.selection.scope if selector.selection else Scope()
    window = None if result.window.name == "whole" else result.window
    requests.profile_wanted.emit()
    selector.select(Selection(replace(scope, window=window), metric), reveal=True)


def _is_share(key: str) -> bool:
    """A share of the time is a fraction like an efficiency, but is neither good nor bad."""
    return key.endswith("_share")
