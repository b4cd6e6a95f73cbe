"""The flame graph: its boxes, its link to the selection, and the change between two runs."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from tests.support import driving
from tests.support.sketch import sketch
from tracetune.saved_views.panes import FlameOptions

BEFORE = "0:+main 1:+setup 2:+copy 4:-copy 5:-setup 5:+solve 7:+copy 17:-copy 20:-solve 20:-main"
AFTER = "0:+main 1:+setup 2:+copy 4:-copy 5:-setup 5:+solve 7:+copy 9:-copy 12:-solve 12:-main"


@pytest.fixture
def pane(window):
    driving.show(window, sketch(BEFORE, name="before"))
    driving.choose_view(window, "Flame graph")
    return window.panes["flame_graph"]


def widths(pane):
    return {"/".join(box.names): box.value for box in pane.flame.boxes}


def test_top_down_and_bottom_up(window, pane):
    assert widths(pane) == {"main": 20, "main/solve": 15, "main/solve/copy": 10, "main/setup": 4, "main/setup/copy": 2}
    window.workspace.current_view.set_options(FlameOptions, mode="bottom-up")
    window.settle()
    assert widths(pane).items() >= {"copy": 12, "copy/solve": 10, "copy/setup/main": 2, "solve": 5}.items()


def test_a_click_selects_the_calls(window, pane):
    box = next(box for box in pane.flame.boxes if box.names == ("main", "setup"))
    QTest.mouseClick(pane.view.viewport(), driving.LEFT, pos=pane.view.area_of(box).center().toPoint())
    window.settle()
    assert driving.state(window).selection.calls.names == ("main", "setup")


def test_the_change_from_the_baseline(window, pane):
    driving.show(window, sketch(AFTER, name="after"))
    window.workspace.current_view.set_options(FlameOptions, differential=True)
    window.settle()
    boxes = {box.names: box for box in pane.flame.boxes}
    shrunk, unchanged = boxes["main", "solve", "copy"], boxes["main", "setup", "copy"]
    assert (shrunk.before, shrunk.value) == (10, 2)
    picture = pane.view.viewport().grab().toImage()

    def blueness(box):
        colour = picture.pixelColor(pane.view.area_of(box).topRight().toPoint() + QPoint(-5, 3))
        return colour.blue() - colour.red()

    assert blueness(shrunk) > 100
    assert blueness(unchanged) < 25
