"""The tuning panel, with a real compiler."""

import psutil
import pytest
from PySide6.QtCore import QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.support import driving
from tests.support.recording import EXAMPLES, build, record
from tracetune.tuning.experiments.experiment import load_experiment

LONG = 120_000


def click(widget):
    assert widget.isVisible() and widget.isEnabled()
    QTest.mouseClick(widget, driving.LEFT)


def choose(button, text):
    menu = button.menu()
    action = next(each for each in menu.actions() if each.text().startswith(text))
    QTimer.singleShot(50, lambda: QTest.mouseClick(menu, driving.LEFT, pos=menu.actionGeometry(action).center()))
    click(button)


def test_from_the_demo_to_the_comparison_with_the_mouse(window, jacobi, qtbot):
    click(driving.show(window, *jacobi.values()).menus.tune_button)
    page = window.tuning.panel.experiment
    choose(page.menu_buttons[0], "matmul")
    qtbot.waitUntil(lambda: page.form.experiment().name == "matmul")
    click(page.start)
    qtbot.waitUntil(lambda: not page.task.busy, timeout=LONG)
    assert "faster than the baseline" in page.headline.text(), page.problem.text() or page.explanation.text()
    click(page.copy)
    assert QApplication.clipboard().text().startswith("-O3 ")
    click(page.compare)
    pane = window.charts["comparison"]
    qtbot.waitUntil(lambda: pane.isVisible() and pane.comparison is not None, timeout=LONG)
    window.settle()
    assert [side.source.rpartition("/")[2][:12] for side in pane.comparison.sides] == ["matmul-basel", "matmul-trial"]
    assert "multiply" in pane.comparison.names


def test_a_files_commands_are_shown_and_it_pauses_stops_and_resumes(window, program, qtbot):
    file = program.with_name("e.toml")
    file.write_text(
        'sources = "app.c"\nrun = "nice {program}"\n[space]\nflags = "none"\n'
        "defines = {V = [0, 1]}\n[search]\nbudget = 4"
    )
    window.tuning.show()
    page = window.tuning.panel.experiment
    page.open_file(file)
    click(page.start)
    assert "run: nice {program}" in page.question.text() and not page.task.busy
    click(next(each for each in page.question.buttons() if each.text() == "Run them"))
    qtbot.waitUntil(lambda: bool(page.results and page.results.runs), timeout=LONG)
    click(page.pause)
    qtbot.wait(1000)
    runs = len(page.results.runs)
    qtbot.wait(400)
    assert (len(page.results.runs), page.status.text()) == (runs, "Paused")
    click(page.pause)
    window.tuning.panel.close()
    assert not page.task.busy and not [each for each in psutil.Process().children() if "stopwatch" in each.name()]
    window.tuning.show()
    click(page.resume)
    qtbot.waitUntil(lambda: not page.task.busy, timeout=LONG)
    assert page.trial.settings == {"V": "1"}


@pytest.mark.parametrize("name", ["matmul", "spmv", "stencil"])
def test_the_form_keeps_what_is_not_edited(window, name):
    form, experiment = window.tuning.panel.experiment.form, load_experiment(EXAMPLES / f"{name}.toml")
    form.show_experiment(experiment)
    assert form.experiment() == experiment
    form.fields["space.defines"].setPlainText("A = 1 'two words'")
    assert form.experiment().space.defines == {"A": ("1", "two words")}


def test_a_function_and_a_finding_lead_to_experiments(window, tmp_path):
    trace = record(build(tmp_path, "gcc", (EXAMPLES / "stencil.c").read_text(), "-fopenmp"), "16", "500", threads=2)
    driving.show(window, trace).calls.expand_hot_path()
    driving.click_row(window, window.calls, "sweep")
    window.calls.tune_action.trigger()
    form = window.tuning.panel.experiment.form
    assert (form.experiment().sources, form.experiment().args, form.experiment().cflags) == (
        ("app.c",),
        "16 500",
        "-fopenmp",
    )
    window.findings.cards[0].offer.click()
    space = form.experiment().space
    assert (space.threads[0], space.pinning, list(space.environment)) == ("2", True, ["OMP_WAIT_POLICY"])


@pytest.mark.parametrize(("index", "expected"), [(2, "It keeps"), (3, "-bound")])
def test_the_examples_of_one_run_end_in_a_trace_with_markers(window, qtbot, index, expected):
    window.tuning.show()
    window.tuning.panel.setCurrentIndex(index)
    page = window.tuning.panel.pages[index]
    click(page.example)
    qtbot.waitUntil(lambda: not page.task.busy, timeout=LONG)
    assert expected in page.headline.text(), page.problem.text()
    click(page.open_trace)
    window.settle()
    assert page.found["decisions"][0]["text"] in window.details.browser.toPlainText()
