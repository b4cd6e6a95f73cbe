"""Views in the window: they show what a batch extracts, change what they name, and leave the rest alone."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import tracetune
from tests.support import driving
from tests.support.answers import opened
from tests.support.command import run
from tracetune.analyses.contents.roles import is_serial
from tracetune.analyses.selection.scopes import scope_of
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.saved_views.files import READY_VIEWS, load_view
from tracetune.saved_views.panes import CallOptions, ComparisonOptions, HistogramOptions
from tracetune.saved_views.view import SelectionOptions, View
from tracetune.views.charts.base import ChartPane

FROZEN = Path(__file__).parents[2] / "data" / "view-v1.toml"


def test_compared_runs_take_the_filter_over_as_in_a_batch(window, jacobi):
    driving.show(window, jacobi[4], jacobi[8]).workspace.selector.filter(scope_of(jacobi[8], "405ms:456ms", "0-1"))
    driving.choose_view(window, "Comparison")
    batch = tracetune.extract(jacobi[4].source, jacobi[8].source, view=window.menus.view.view_to_save(with_runs=True))
    assert window.panes["comparison"].sheet().columns["change"] == pytest.approx(batch["comparison"].change.tolist())
    assert driving.show(window, jacobi[2]).workspace.history.state.selection.scope.locations is None


def test_a_view_whose_runs_are_gone_changes_nothing(window, jacobi, tmp_path):
    driving.show(window, jacobi[4]).workspace.view_editor.define_formulas({"F": "time * 2"})
    window.opener.open_view(View(runs=(str(tmp_path / "gone"),)))
    window.settle()
    window.opener.open_paths([jacobi[2].source])
    window.settle()
    assert len(window.workspace.runs) == 2
    assert window.workspace.current_view.view.formulas == {"F": "time * 2"}


def test_what_shows_a_formula_follows_its_edits(window, jacobi):
    workspace = driving.show(window, jacobi[4]).workspace
    workspace.view_editor.apply(View(formulas={"F": "time where mpi"}, selection=SelectionOptions("F")))
    workspace.current_view.set_options(HistogramOptions, value="F")
    workspace.view_editor.define_formulas({"F": "time where useful"})
    assert workspace.history.state.selection.metric == "F = time where useful"
    workspace.view_editor.define_formulas({})
    assert workspace.history.state.selection.metric == "time"
    assert workspace.current_view.options(HistogramOptions).value == "duration"


def test_a_ready_view_keeps_a_formula_of_the_same_name(window, jacobi):
    driving.show(window, jacobi[4]).workspace.view_editor.define_formulas({"Burst length": "duration * 2"})
    driving.choose_view(window, "Useful duration")
    driving.choose_view(window, "Overview")
    assert window.workspace.current_view.view.formulas == {"Burst length (mine)": "duration * 2"}


def test_a_view_reaches_every_run_and_reports_unknown_names(window, jacobi):
    chosen = SelectionOptions(callpath=("sweep",), rooted=False, focus="1")
    view = View(panes=("comparison",), selection=chosen)
    view = view.with_options(ComparisonOptions(baseline="jacobi_88", align_at="slove"))
    driving.show(window, jacobi[4], jacobi[1]).opener.apply_view(view)
    window.workspace.runs.show(window.workspace.runs[0])
    selection = driving.state(window).selection
    assert selection.calls.names == ("sweep",)
    assert selection.focus == {1}
    assert "did you mean 'solve'" in window.opener.notes[0]
    assert "no run 'jacobi_88'" in window.opener.notes[1]


def test_the_frozen_view_of_version_1_opens(window):
    view = load_view(FROZEN)
    window.opener.open_view(view)
    window.settle()
    assert window.opener.notes == ()
    assert set(window.docks.shown()) == set(view.panes)
    state = driving.state(window)
    assert state.selection.calls == Calls(("compute",), rooted=False, inclusive=True)
    assert state.selection.focus == {2}
    assert state.run.trace.seconds(state.zoom.start) == 0.06
    assert driving.colour_of(window, "work") == 0x112233

    tables = tracetune.extract(view=FROZEN)
    for key in ("histogram", "scatter", "messages", "activity", "series", "source"):
        table = tables[key]
        assert len(table) > 0 or key == "messages"
        extracted = table.astype(object).where(table.notna(), None).to_dict("list")
        assert extracted == window.panes[key].sheet().led_by("trace", view.runs[0]).columns, key


def extracted_rows(table_file, trace_path):
    return [row for row in json.loads(table_file.read_text()) if row["trace"] == str(trace_path)]


def test_a_view_saved_on_one_run_gives_the_same_numbers_everywhere(window, jacobi, corpus, tmp_path):
    workspace = driving.show(window, jacobi[4]).workspace
    workspace.view_editor.define_formulas({"Long": "time where useful and duration > 3ms", "Misses": "PAPI_L1_DCM"})
    workspace.current_view.set_options(CallOptions, mode="flat")
    workspace.selector.filter(Scope(locations=frozenset({1, 2})))
    window.docks.show_only(["efficiency", "calls", "histogram", "timeline"])
    view_file = tmp_path / "v.toml"
    window.menus.view.save(view_file, with_runs=False)

    without_counters = DEMO_RUNS[3]
    paths = [without_counters, corpus / "public/paraver/pypop-epoch-4"]
    result = run("extract", *paths, "--view", view_file, "-o", tmp_path, "-f", "json")
    assert result.returncode == 0
    assert result.stderr.count("Misses: no metric 'PAPI_L1_DCM'") == 1

    for path in paths:
        workspace.runs.close(workspace.runs[0])
        workspace.view_editor.apply(View())
        window.opener.open_paths([path])
        window.opener.open_view_file(view_file)
        window.settle()
        assert extracted_rows(tmp_path / "histogram.json", path) == window.panes["histogram"].sheet().records()
        efficiency = extracted_rows(tmp_path / "efficiency.json", path)[0]
        assert efficiency["load_balance"] == window.efficiency.sheet().columns["load_balance"][0]

        calls = extracted_rows(tmp_path / "calls.json", path)
        shown = {row["name"]: (row["time"], row["Long"], row["Misses"]) for row in window.calls.sheet().records()}
        for row in calls:
            assert shown[row["region"]] == (row["time"], row["Long"], row["Misses"])
        assert any(row["Long"] for row in calls)
        warns_of_misses = "Misses" in window.banner.label.text() and window.banner.isVisible()
        assert warns_of_misses == (path == without_counters)


def test_an_analysis_reopens_exactly(window, jacobi, tmp_path):
    workspace = driving.show(window, jacobi[2], jacobi[4]).workspace
    workspace.runs.show(workspace.runs[0])
    scope = Scope(Window(1e8, 9e8), frozenset({1}))
    selection = Selection(scope, "mpi_wait", Calls(("main", "solve"), inclusive=True))
    workspace.selector.select(selection, zoom=Window(2e8, 3e8))
    window.menus.view.save(tmp_path / "v.toml", with_runs=True)

    workspace.runs.close(workspace.runs[0])
    window.opener.open_view_file(tmp_path / "v.toml")
    window.settle()
    state = driving.state(window)
    assert [trace.name for trace in workspace.runs.traces] == ["jacobi_2", "jacobi_4"]
    assert state.run.trace.name == "jacobi_2"
    # The file holds times in seconds, so they come back rounded.
    assert state.selection.scope.window.end == pytest.approx(9e8)
    assert state.zoom.start == pytest.approx(2e8)
    assert replace(state.selection, scope=replace(state.selection.scope, window=scope.window)) == selection


@pytest.mark.having("*.otf2", "*.prv*", "main.json", "multithread.json", "benchmark*.json.gz")
@pytest.mark.one_in(7)
def test_every_ready_view_opens_on_every_trace(window, archive):
    driving.show(window, opened(archive))
    for name in READY_VIEWS:
        view = load_view(name)
        window.opener.apply_view(view)
        window.settle()
        with_nothing_to_say = {"efficiency", "system"} if is_serial(window.workspace.history.trace) else set()
        assert set(view.panes) - with_nothing_to_say <= set(window.docks.shown()) <= set(view.panes)
        for key in view.panes:
            if isinstance(window.panes[key], ChartPane):
                assert window.panes[key].note.text() != "Computing…"
