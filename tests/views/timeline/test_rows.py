"""What the user does to the timeline's rows, tracks and colours, and that a saved view brings it all back."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.support import driving
from tests.support.driving import answer, choose, choose_at, colour_at, point, press, row_labels
from tests.support.sketch import sketch
from tracetune.analyses.selection.selection import Window
from tracetune.app.gui.palette import Palette
from tracetune.app.gui.window import unseen_window
from tracetune.saved_views.files import load_view, save_view

MASTER = (
    "0:+main 0:+cg_step 4:-cg_step 4:+MPI_Wait 6:-MPI_Wait "
    "6:+cg_step(int) 14:-cg_step(int) 14:+write 20:-write 20:-main"
)
WORKER = "0:+work 10:-work 20:."
CONTROL = Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def window(window):
    return driving.show(window, sketch([MASTER, WORKER], [MASTER, WORKER]))


def on_label(window, location):
    return point(window, None, location)


def order_of_rows(window):
    lanes = window.timeline.canvas.layout_now().lanes
    return lanes.location[lanes.depth == 0].tolist()


def test_threads_stand_under_their_process_which_folds(window):
    assert row_labels(window) == ["Rank 0", "Thread 0", "Thread 1", "Rank 1", "Thread 0", "Thread 1"]
    choose_at(window, on_label(window, 1), "Fold Rank 0")
    assert row_labels(window) == ["Rank 0 (2)", "Rank 1", "Thread 0", "Thread 1"]
    choose_at(window, on_label(window, 0), "Unfold")
    assert order_of_rows(window) == [0, 1, 2, 3]


@pytest.mark.parametrize(("command", "order"), [("Pin", [3, 0, 1, 2]), ("Hide", [0, 1, 2]), ("Move up", [0, 1, 3, 2])])
def test_the_menu_of_a_row(window, command, order):
    choose_at(window, on_label(window, 3), command)
    assert order_of_rows(window) == order
    choose(window, window.timeline.menus.rows, "Show the hidden" if command == "Hide" else "Unpin all")
    assert order_of_rows(window) == [0, 1, 2, 3]


def test_rows_are_found_by_name(window):
    QTest.keyClicks(window.timeline.find_rows, "thread 1")
    window.settle()
    assert order_of_rows(window) == [1, 3]


def test_the_menu_of_a_box(window):
    choose_at(window, point(window, 10), "Copy the name")
    assert QApplication.clipboard().text() == "cg_step(int)"
    choose_at(window, point(window, 10), "Filter to this call")
    assert driving.state(window).selection.scope.window == Window(6, 14)


def test_search_counts_lights_and_steps(window):
    plain = colour_at(window, 2), colour_at(window, 17)
    QTest.keyClicks(window.timeline.search, "CG_")
    window.settle()
    assert window.timeline.position.text().startswith("4 calls")
    assert colour_at(window, 2) == plain[0]
    assert colour_at(window, 17) != plain[1]
    QTest.keyClick(window.timeline.search, Qt.Key.Key_Return)
    window.settle()
    assert driving.state(window).mark.call == Window(6, 14)


def test_a_range_is_typed(window):
    press(window, "r")
    assert "after the run" in answer(window, "30:40")
    answer(window, "4000ms:6")
    assert driving.state(window).selection.scope.window == Window(4, 6)


def test_a_track_for_all_has_the_range_of_the_rows_and_one_under_a_row_its_own_values(window):
    choose(window, window.timeline.menus.tracks, "A formula")
    assert "nonsense" in answer(window, "nonsense")
    answer(window, "useful_time")
    choose_at(window, on_label(window, 1), "Add a track under", "Useful")
    for_all, of_worker = window.timeline.canvas.scene.curves.values()
    late = len(for_all.values) * 17 // 20
    assert (for_all.lows[late], for_all.values[late], for_all.highs[late]) == pytest.approx((0, 0.5, 1))
    assert of_worker.lows is None
    assert (of_worker.values[5], np.nan_to_num(of_worker.values[late])) == pytest.approx((1, 0))


def test_colours_by_activity_and_by_groups(window):
    choose(window, window.timeline.menus.colours, "By activity")
    assert colour_at(window, 2) == colour_at(window, 17) != colour_at(window, 5)
    choose(window, window.timeline.menus.colours, "By my groups")
    answer(window, "Solver = cg_*")
    assert colour_at(window, 2) == colour_at(window, 10) != colour_at(window, 17)
    shares = {entry.name: entry.share for entry in window.timeline.legend.all_entries()}
    assert shares["Solver"] == pytest.approx(24 / 60)


def test_the_palette_runs_a_command_and_a_pane_is_maximised(window):
    shown = {key for key, pane in window.panes.items() if not pane.isHidden()}
    window.timeline.canvas.setFocus()
    press(window, "k", CONTROL)
    palette = window.findChild(Palette)
    QTest.keyClicks(palette.field, "maxim pane")
    QTest.keyClick(palette.field, Qt.Key.Key_Return)
    window.settle()
    assert [key for key, pane in window.panes.items() if not pane.isHidden()] == ["timeline"]
    window.menus.view.maximise.trigger()
    assert {key for key, pane in window.panes.items() if not pane.isHidden()} == shown


def test_a_saved_view_brings_back_what_the_user_set(window, tmp_path):
    choose_at(window, on_label(window, 3), "Pin")
    choose_at(window, point(window, 17), "Bookmark this call")
    answer(window, 'the "slow" <b>write</b>')
    choose(window, window.timeline.menus.tracks, "Useful")
    choose(window, window.calls.columns_menu, "Visits")
    driving.click_row(window, window.calls, "write")
    press(window, "n")
    window.calls.view.collapse(driving.index_of(window.calls, "main"))
    window.timeline.canvas.set_expanded({2})
    window.resizeDocks([window.timeline], [window.timeline.height() - 70], Qt.Orientation.Vertical)
    window.settle()
    save_view(window.menus.view.view_to_save(with_runs=True), tmp_path / "view.toml")

    with unseen_window(list(window.workspace.runs), window.size()) as other:
        other.opener.apply_view(load_view(tmp_path / "view.toml"))
        other.settle()
        assert driving.state(other).mark == driving.state(window).mark
        assert driving.state(other).mark.count == 2
        assert driving.lines(other.calls) == driving.lines(window.calls)
        assert other.calls.sheet().columns.keys() == window.calls.sheet().columns.keys()
        assert order_of_rows(other) == [3, 0, 1, 2]
        assert other.timeline.canvas.expanded == {2}
        assert other.timeline.canvas.bookmarks() == [(Window(14, 20), 'the "slow" <b>write</b>')]
        assert len(other.timeline.canvas.scene.curves) == 1
        assert other.timeline.height() == pytest.approx(window.timeline.height(), abs=8)
