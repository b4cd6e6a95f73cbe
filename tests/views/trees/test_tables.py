"""The three trees and the efficiency table."""

import json

import pytest
from PySide6.QtCore import Qt, qInstallMessageHandler
from PySide6.QtTest import QAbstractItemModelTester, QTest
from PySide6.QtWidgets import QApplication

from benchmarks.generate import generate
from benchmarks.windows import show_trace
from tests.support import driving
from tests.support.archives import converted
from tests.support.driving import click_row, index_of, lines, press, selected, show, value_of
from tests.support.sketch import sketch
from tracetune.analyses.selection.selection import Scope, Selection, Window


@pytest.fixture
def window(window):
    main = "0:+main 1:+setup 2:+copy 4:-copy 5:-setup 5:+solve 6:+step 7:+copy 17:-copy 20:-step 20:-solve 20:-main"
    return show(window, sketch(main))


def choose_mode(window, name):
    next(button for button in window.calls.modes.buttons() if button.text() == name).click()
    window.settle()


def test_the_hot_path_is_open_with_inclusive_time_own_time_and_share(window):
    assert [
        [name, *(index.siblingAtColumn(column).data() for column in (1, 2, 3))]
        for name, _, index in driving.rows(window.calls)
    ] == [
        ["main", "20.0 s", "1.00 s", "100.0%"],
        ["  solve", "15.0 s", "1.00 s", "75.0%"],
        ["    step", "14.0 s", "4.00 s", "70.0%"],
        ["      copy", "10.0 s", "10.0 s", "50.0%"],
        ["  setup", "4.00 s", "2.00 s", "20.0%"],
    ]


def test_a_collapsed_row_selects_its_callees_too(window):
    click_row(window, window.calls, "solve")
    assert lines(window.panes["system"]) == ["Rank 0 1.00 s"]
    window.calls.view.collapse(index_of(window.calls, "solve"))
    window.settle()
    assert value_of(window.calls, "solve") == "15.0 s"
    assert lines(window.panes["system"]) == ["Rank 0 15.0 s"]


def test_the_hot_path_from_the_selected_row(window):
    click_row(window, window.calls, "setup")
    press(window, "h")
    assert driving.state(window).selection.calls.names == ("main", "setup", "copy")


def test_the_hot_path_keeps_to_what_a_search_shows(window):
    window.calls.close()
    press(window, "f", Qt.KeyboardModifier.ControlModifier)
    assert window.calls.search.hasFocus()
    assert window.calls.isVisible()
    window.calls.search.setText("setup")
    window.calls.expand_hot_path()
    assert driving.state(window).selection.calls.names == ("main", "setup", "copy")


def test_flat_and_bottom_up(window):
    choose_mode(window, "Flat")
    assert lines(window.calls) == ["copy 12.0 s", "step 4.00 s", "setup 2.00 s", "main 1.00 s", "solve 1.00 s"]
    choose_mode(window, "Bottom-up")
    assert lines(window.calls)[:5] == [
        "copy 12.0 s",
        "  step 10.0 s",
        "    solve 10.0 s",
        "      main 10.0 s",
        "  setup 2.00 s",
    ]
    click_row(window, window.calls, "setup")
    mark = driving.state(window).mark
    assert mark.call == Window(2, 4)
    assert mark.count == 1


def test_sorting_keeps_the_selection_and_follows_new_numbers(window):
    click_row(window, window.calls, "setup")
    window.workspace.selector.filter(Scope(Window(0, 6)))
    window.settle()
    assert lines(window.calls)[1] == "  setup 4.00 s"
    window.calls.view.sortByColumn(0, Qt.SortOrder.DescendingOrder)
    assert lines(window.calls)[1] == "  solve 1.00 s"
    assert selected(window.calls) == "setup"


def test_search_shows_matches_with_the_way_to_them(window):
    QTest.keyClicks(window.calls.search, "SETU")
    assert lines(window.calls) == ["main 20.0 s", "  setup 4.00 s"]
    assert driving.state(window).zoom == Window(0, 20), "typing must not set off the timeline's keys"
    window.calls.search.setText("copy")
    assert [line.strip() for line in lines(window.calls) if "copy" in line] == ["copy 10.0 s", "copy 2.00 s"]
    window.calls.search.setText("nothing")
    assert lines(window.calls) == []
    window.calls.search.clear()
    assert lines(window.calls)[:2] == ["main 20.0 s", "  solve 15.0 s"]


def test_an_absent_metric_says_why(window):
    assert value_of(window.panes["metrics"], "IPC") == "–"
    click_row(window, window.panes["metrics"], "IPC")
    assert "no instruction counter in this trace" in window.panes["details"].browser.toPlainText()
    assert "ipc" not in window.efficiency.model.keys


def test_the_efficiency_table_has_a_heated_row_for_each_run(window, jacobi):
    window.runs.close_action.trigger()
    window.resize(1600, 1000)
    show(window, *jacobi.values())
    model = window.efficiency.model
    table = window.efficiency.table
    column = model.keys.index("parallel_efficiency")
    assert [model.index(row, column).data() for row in range(4)] == ["100.0%", "84.4%", "71.7%", "65.0%"]
    picture = table.viewport().grab().toImage()

    def cell_colour(row):
        cell = table.visualRect(model.index(row, column))
        return picture.pixelColor(cell.left() + 6, cell.center().y())

    best = cell_colour(0)
    worst = cell_colour(3)
    assert best.green() > best.red()
    assert worst.red() > worst.green()
    assert not table.verticalScrollBar().isVisible()
    assert not table.horizontalScrollBar().isVisible()

    table.doubleClicked.emit(model.index(3, model.keys.index("load_balance")))
    window.settle()
    assert selected(window.panes["metrics"]) == "Useful"
    assert driving.state(window).selection.scope.window.name == "mpi"


def test_the_models_keep_qts_rules(window, jacobi):
    models = [pane.model for pane in (window.panes["metrics"], window.calls, window.panes["system"], window.efficiency)]
    mode_of_failure = QAbstractItemModelTester.FailureReportingMode.Warning
    problems = []
    before = qInstallMessageHandler(lambda _kind, _context, message: problems.append(message))
    testers = [QAbstractItemModelTester(model, mode_of_failure) for model in models]
    try:
        show(window, jacobi[2])
        window.workspace.selector.filter(Scope(Window(0, 1e8)))
        window.settle()
        click_row(window, window.panes["metrics"], "Visits")
        choose_mode(window, "Bottom-up")
    finally:
        qInstallMessageHandler(before)
    assert testers
    assert not [problem for problem in problems if "FAIL" in problem]


def test_copy_and_export(window, tmp_path):
    show(window, sketch("0:+=1+1 3:-=1+1", name="formula"))
    window.calls.view.setFocus()
    QTest.keyClick(window.calls.view, "c", Qt.KeyboardModifier.ControlModifier)
    assert (
        QApplication.clipboard().text()
        == "depth\tname\ttime_inclusive\ttime\tshare\tvisits\n0\t'=1+1\t3.0\t3.0\t1.0\t1\n"
    )
    for pane in window.panes.values():
        if pane.isHidden():
            continue
        pane.copy_picture()
        assert QApplication.clipboard().pixmap().size() == pane.widget().size()
        if pane.has_table:
            pane.export_table(tmp_path / "table.json")
            assert json.loads((tmp_path / "table.json").read_text()) == pane.sheet().records() != []


def test_many_ranks_are_sorted_without_a_new_layout(window, tmp_path):
    show_trace(window, converted(generate(tmp_path, ranks=300, steps=1)))
    window.workspace.selector.select(Selection(metric="useful_time", focus=frozenset([8])))
    window.settle()
    pane = window.panes["system"]
    model = pane.model
    layouts = []
    model.layoutChanged.connect(lambda: layouts.append(True))
    model.headerDataChanged.connect(lambda: layouts.append(True))

    pane.view.sortByColumn(1, Qt.SortOrder.DescendingOrder)
    for metric in ("mpi_time", "useful_time"):
        window.workspace.selector.select(Selection(metric=metric, focus=frozenset([8])))
        window.settle()
        ranks = model.children_of(model.item(model.index(0, 0)))
        values = [model.value(rank, 1) for rank in ranks]
        assert values == sorted(values, reverse=True)
        assert len({rank.node for rank in ranks}) == 300
        assert pane.view.currentIndex().siblingAtColumn(0).data() == "MPI Rank 8"
    assert layouts == []
