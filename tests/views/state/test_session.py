"""Views and formulas change what they name, and leave the rest of the user's work alone."""

import pytest

import tracetune
from tests.support import driving
from tests.support.command import run
from tracetune.analyses.formulas.syntax import as_operand
from tracetune.analyses.selection.scopes import scope_of
from tracetune.analyses.selection.selection import Scope
from tracetune.saved_views.view import ComparisonOptions, SelectionOptions, View


def choose_view(window, title):
    next(each for each in window.views.views.actions() if each.text() == title).trigger()
    window.settle()


def test_compared_runs_share_the_filter_as_in_a_batch(window, jacobi):
    driving.show(window, jacobi[4], jacobi[8]).workspace.filter(scope_of(jacobi[8], "405ms:456ms", "0-1"))
    choose_view(window, "Comparison")
    batch = tracetune.extract(jacobi[4].source, jacobi[8].source, view=window.views.current(exactly=True))
    assert window.charts["comparison"].sheet().columns["change"] == pytest.approx(batch["comparison"].change.tolist())
    assert driving.show(window, jacobi[2]).workspace.state.selection.scope == Scope()


def test_a_view_whose_runs_are_gone_changes_nothing(window, jacobi, tmp_path):
    driving.show(window, jacobi[4]).workspace.define_formulas({"F": "time * 2"})
    window.open_view(View(runs=(str(tmp_path / "gone"),)))
    window.settle()
    window.open_paths([jacobi[2].source])
    window.settle()
    assert (len(window.workspace.runs), window.workspace.view.formulas) == (2, {"F": "time * 2"})


def test_what_shows_a_formula_follows_its_edits(window, jacobi):
    workspace = driving.show(window, jacobi[4]).workspace
    workspace.apply_view(View(formulas={"F": "time where mpi"}, selection=SelectionOptions("F")))
    workspace.set_options("histogram", value="F")
    workspace.define_formulas({"F": "time where useful"})
    assert workspace.state.selection.metric == "F = time where useful"
    workspace.define_formulas({})
    assert (workspace.state.selection.metric, workspace.view.histogram.value) == ("time", "duration")


def test_a_ready_view_keeps_a_formula_of_the_same_name(window, jacobi):
    driving.show(window, jacobi[4]).workspace.define_formulas({"Burst length": "duration * 2"})
    choose_view(window, "Useful duration")
    choose_view(window, "Overview")
    assert window.workspace.view.formulas == {"Burst length (mine)": "duration * 2"}


def test_a_view_reaches_every_run_and_reports_unknown_names(window, jacobi):
    chosen = SelectionOptions(callpath=("sweep",), rooted=False, focus="1")
    view = View(panes=("comparison",), selection=chosen, comparison=ComparisonOptions("jacobi_88", align_at="slove"))
    driving.show(window, jacobi[4], jacobi[1]).apply_view(view)
    window.workspace.show_run(window.workspace.runs[0])
    selection = window.workspace.state.selection
    assert (selection.calls.names, selection.focus) == (("sweep",), {1})
    assert "did you mean 'solve'" in window.view_notes[0] and "no run 'jacobi_88'" in window.view_notes[1]


def test_named_formulas_as_operands_and_columns(jacobi):
    assert as_operand("b = a + 1; a = time * 2; time = b / time").replace(" ", "") == "(((time*2)+1)/time)"
    with pytest.raises(tracetune.UsageError, match="choose another name"):
        tracetune.profile(jacobi[4], "region = visits")


def test_the_gate_can_be_told_that_more_is_better(jacobi):
    call = ("compare", jacobi[4].source, jacobi[8].source, "-m", "useful", "--fail-above", "1%")
    assert (run(*call).returncode, run(*call, "--better", "higher").returncode) == (0, 1)
