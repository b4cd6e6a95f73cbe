"""The tuning panel, with a real compiler."""

import psutil
import pytest
from PySide6.QtCore import QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from tests.support import driving
from tests.support.diagnosing import built
from tests.support.needs import need
from tests.support.recording import EXAMPLES, build, record
from tracetune.tuning.experiments.experiment import experiment_of, load_experiment, with_changes
from tracetune.views.tuning.panel import TuningPanel

LONG_MS = 120_000
UNTRUSTED_EXPERIMENT = """
sources = "app.c"
run = "nice {program}"
[space]
flags = "none"
defines = {V = [0, 1]}
[search]
budget = 4
"""


@pytest.fixture
def panel(qtbot, no_leaked_threads):
    """A panel with no main window behind it."""
    parent = QWidget()
    qtbot.addWidget(parent)
    panel = TuningPanel(parent)
    panel.present()
    yield panel
    panel.shut_down()


def click(widget):
    assert widget.isVisible() and widget.isEnabled()
    QTest.mouseClick(widget, driving.LEFT)


def choose_from_menu(button, text):
    menu = button.menu()
    action = next(action for action in menu.actions() if action.text().startswith(text))
    # The click on the button returns only when its menu has closed.
    QTimer.singleShot(50, lambda: QTest.mouseClick(menu, driving.LEFT, pos=menu.actionGeometry(action).center()))
    click(button)


def answer(page, text):
    click(next(button for button in page.question.buttons() if button.text() == text))


def turn_to(panel, title):
    page = next(page for page in panel.pages if page.title == title)
    panel.setCurrentWidget(page)
    return page


def wait_for_task(qtbot, page):
    qtbot.waitUntil(lambda: not page.task.busy, timeout=LONG_MS)


def open_untrusted_experiment(panel, program):
    file = program.with_name("e.toml")
    file.write_text(UNTRUSTED_EXPERIMENT)
    panel.draft.open_file(file)


def test_from_the_demo_to_the_comparison_with_the_mouse(window, jacobi, qtbot):
    click(driving.show(window, *jacobi.values()).menus.tune_button)
    page = window.tuning.panel.experiment
    choose_from_menu(page.examples, "matmul")
    qtbot.waitUntil(lambda: page.form.experiment().name == "matmul")
    click(page.start)
    wait_for_task(qtbot, page)
    assert "faster than the baseline" in page.headline.text(), page.problem.text() or page.explanation.text()

    click(page.copy)
    assert QApplication.clipboard().text().startswith("-O3 ")

    click(page.compare)
    pane = window.panes["comparison"]
    qtbot.waitUntil(lambda: pane.isVisible() and pane.comparison is not None, timeout=LONG_MS)
    window.settle()
    baseline, winner = [side.source.rpartition("/")[2] for side in pane.comparison.sides]
    assert baseline.startswith("matmul-basel")
    assert winner.startswith("matmul-trial")
    assert "multiply" in pane.comparison.names


def test_a_files_commands_are_shown_and_it_pauses_stops_and_resumes(panel, program, qtbot):
    need("nice")
    page = panel.experiment
    open_untrusted_experiment(panel, program)
    click(page.start)
    assert "run: nice {program}" in page.question.text()
    assert not page.task.busy
    answer(page, "Run them")
    qtbot.waitUntil(lambda: bool(page.results and page.results.runs), timeout=LONG_MS)

    panel.draft.open_file(EXAMPLES / "matmul.toml")
    assert page.problem.text() == "An experiment is running; stop it first."
    assert page.form.experiment().sources == ("app.c",)

    click(page.pause)
    qtbot.wait(1000)  # for the run that had begun
    runs_when_paused = len(page.results.runs)
    qtbot.wait(400)
    assert len(page.results.runs) == runs_when_paused
    assert page.status.text() == "Paused"
    click(page.pause)

    panel.close()
    assert not page.task.busy
    assert not [child for child in psutil.Process().children() if "stopwatch" in child.name()]

    panel.present()
    click(page.resume)
    wait_for_task(qtbot, page)
    assert page.trial.settings == {"V": "1"}


def test_no_page_runs_a_files_commands_without_approval(panel, program):
    open_untrusted_experiment(panel, program)
    for page in panel.pages:
        panel.setCurrentWidget(page)
        click(page.start)
        answer(page, "Cancel")
        assert not page.task.busy


@pytest.mark.parametrize("name", ["matmul", "spmv", "stencil"])
def test_the_form_keeps_what_is_not_edited(panel, name):
    form = panel.experiment.form
    experiment = load_experiment(EXAMPLES / f"{name}.toml")
    form.show_experiment(experiment)
    assert form.experiment() == experiment
    form.fields["space.defines"].setPlainText("A = 1 'two words'")
    assert form.experiment().space.defines == {"A": ("1", "two words")}


def test_a_function_and_a_finding_lead_to_experiments(window, tmp_path):
    program = build(tmp_path, "gcc", (EXAMPLES / "stencil.c").read_text(), "-fopenmp")
    driving.show(window, record(program, "16", "500", threads=2)).calls.expand_hot_path()
    driving.click_row(window, window.calls, "sweep")
    window.calls.tune_action.trigger()
    form = window.tuning.panel.experiment.form
    experiment = form.experiment()
    assert experiment.sources == ("app.c",)
    assert experiment.args == "16 500"
    assert experiment.cflags == "-fopenmp"

    card = next(card for card in window.panes["findings"].cards if card.finding.kind == "small_regions")
    card.offer.click()
    page = window.tuning.panel.experiment
    assert f"run: {program} 16 500" in page.question.text()
    answer(page, "Cancel")
    assert form.experiment().space.threads == ("2",)
    assert form.experiment().space.remedies == ("OMP_WAIT_POLICY=active", "OMP_NUM_THREADS=1")


def test_try_it_leads_from_a_finding_to_a_verdict_and_to_the_comparison(window, qtbot, tmp_path):
    driving.show(window, record(built(tmp_path, "not_vectorised/lengths.c")))
    card = next(card for card in window.panes["findings"].cards if card.finding.kind == "not_vectorised")
    click(card)
    click(card.offer)
    page = window.tuning.panel.experiment
    assert page.form.experiment().baseline == "-O2"
    answer(page, "Run them")
    wait_for_task(qtbot, page)

    assert "faster than the baseline" in page.headline.text(), page.problem.text()
    assert {trial.strategy for trial in page.results.trials} <= {
        "baseline",
        "finding",
        "pruning",
        "reference",
        "combination",
    }
    assert "now vectorised" in page.trials.details.toPlainText()
    click(page.compare)
    wait_for_task(qtbot, page)
    pane = window.panes["comparison"]
    qtbot.waitUntil(lambda: pane.isVisible() and pane.comparison is not None, timeout=LONG_MS)
    baseline, winner = [side.source.rpartition("/")[2] for side in pane.comparison.sides]
    assert baseline == "lengths-baseline.h5"
    assert winner == f"lengths-trial-{page.results.verdict.winner}.h5"


@pytest.mark.parametrize(("title", "headline"), [("Multiversion", "It keeps"), ("Live", "-bound")])
def test_the_examples_of_one_run_end_in_a_trace_with_markers(window, qtbot, title, headline):
    window.tuning.show()
    page = turn_to(window.tuning.panel, title)
    click(page.example)
    wait_for_task(qtbot, page)
    assert headline in page.headline.text(), page.problem.text()
    click(page.open_trace)
    window.settle()
    assert page.summary["decisions"][0]["text"] in window.panes["details"].browser.toPlainText()


def test_tune_this_offers_a_codelet_whose_page_leads_to_the_traces(window, qtbot, tmp_path):
    source = """
    #include <stdio.h>
    double sum;
    __attribute__((noinline)) void add(int n) { for (int i = 0; i < n; i++) sum += i & 1; }
    int main(void) { for (int step = 0; step < 40; step++) add(400000); printf("%g", sum); }
    """
    driving.show(window, record(build(tmp_path, "gcc", source, "-g"))).calls.expand_hot_path()
    driving.click_row(window, window.calls, "add")
    window.calls.tune_action.trigger()
    panel = window.tuning.panel
    assert "add can also be tuned as a codelet" in panel.experiment.explanation.text()
    panel.experiment.form.fields["baseline"].setText("-O0")
    panel.experiment.form.fields["search.budget"].setText("2")
    click(panel.experiment.codelet)
    page = panel.currentWidget()
    assert page.function.text() == "add"
    click(page.start)
    wait_for_task(qtbot, page)
    assert page.summary["calls"] == 40, page.problem.text()
    assert page.table.model().rowCount() == len(page.summary["versions"]) > 1
    assert page.compare.isVisible() == page.summary["improved"]


def test_the_plans_page_shows_the_graph_and_the_trees(panel, qtbot, program):
    program.write_text("""
    #include <tracetune_choice.h>
    int main(void) {
        static const long options[] = {4, 2};
        long outer = TRACETUNE_CHOOSE(outer, options, 2, 1);
        printf("result\\ncost %ld\\n", outer * TRACETUNE_CHOOSE(inner, options, 2, outer));
    }
    """)
    panel.present(with_changes(experiment_of(program), {"objective_from": r"cost (\d+)"}))
    page = turn_to(panel, "Plans")
    click(page.start)
    wait_for_task(qtbot, page)
    assert page.headline.text().startswith("4.00× better"), page.problem.text()
    dataset = page.graph.topLevelItem(0)
    best, other = dataset.child(0), dataset.child(1)
    assert (other.text(0), other.text(1)) == ("outer(feature_1=1) = 4", "2.00×")
    assert best.child(0).text(0) == "inner(outer=2) = 2"
    assert "inner(outer), from 2 sub-problems" in page.trees.toPlainText()
    with qtbot.waitSignal(panel.traces_wanted) as wanted:
        click(page.compare)
    assert [path.exists() for path in wanted.args[0]] == [True, True]
