"""A factor in a table: how it explains itself, and where it leads."""

from dataclasses import replace

from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.health import caveats
from tracetune.analyses.pop.efficiency import Efficiency
from tracetune.analyses.pop.factors import FACTORS
from tracetune.analyses.pop.pop_model import Model
from tracetune.analyses.selection.selection import Scope, Selection
from tracetune.analyses.sheets.details import Section
from tracetune.basics.units import ABSENT, Unit, show
from tracetune.views.state.run import Run
from tracetune.views.state.workspace import Workspace
from tracetune.views.widgets.heat_table import Cell


def factor_section(model: Model, run: int, key: str) -> Section:
    factor, result = FACTORS[key], model.results[run]
    if key not in result.values:
        return Section(factor.label, [f"Absent: {result.unavailable[key]}.", factor.about])
    notes = [factor.about, *([f"= {factor.formula}", model.window_text(run)] if factor.formula else [])]
    notes += [f"May be off: {each}." for each in caveats(model.traces[run], key)]
    title = f"{factor.label}: {show(result.values[key], factor.unit)}"
    return Section(title, notes, model.inputs(run, key))


def factor_cell(model: Model, run: int, key: str) -> Cell:
    section, value, unit = factor_section(model, run, key), model.results[run].values.get(key), FACTORS[key].unit
    about = "\n".join([section.title, *section.notes, *map(": ".join, section.facts)])
    if value is None:
        return Cell(ABSENT, about, is_absent=True)
    is_heated = unit is Unit.FRACTION and not key.endswith("_share")
    return Cell("≈ " * bool(caveats(model.traces[run], key)) + show(value, unit), about, value if is_heated else None)


def show_factor(workspace: Workspace, run: Run, result: Efficiency, key: str) -> None:
    """Filter to the factor's window, and select the metric behind it."""
    if key not in result.values or key.endswith("_share"):
        return
    workspace.show_run(run)
    metrics, scope = metrics_of(run.trace), workspace.state.selection.scope if workspace.state else Scope()
    metric = next(each for each in (FACTORS[key].metric, "omp_time", "time") if metrics[each].relevant)
    workspace.trees_wanted.emit()
    window = None if result.window.name == "whole" else result.window
    workspace.select(Selection(replace(scope, window=window), metric), reveal=True)
