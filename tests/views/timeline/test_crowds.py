"""More locations than pixels, and more levels than room."""

import pytest
from PySide6.QtCore import Qt

from tests.support import driving
from tests.support.sketch import sketch
from tracetune.analyses.selection.selection import Calls, Selection


@pytest.fixture(scope="module")
def crowd():
    ends = (90 if rank == 777 else 10 + rank % 3 for rank in range(1500))
    return sketch(*(f"0:+work {end}:-work {end}:+MPI_Barrier 100:-MPI_Barrier" for end in ends))


def test_the_whole_run_fits_and_its_outlier_shows(window, crowd):
    canvas = driving.show(window, crowd).timeline.canvas
    lanes = canvas.layout_now().lanes
    assert canvas.verticalScrollBar().maximum() == 0
    assert lanes.sharing > 1
    scene = canvas.scene
    name_in_the_middle = scene.frame.name[lanes.first_of(777), scene.request.columns // 2]
    assert scene.names[name_in_the_middle] == "work"
    driving.click(window, driving.point(window, None, 777))
    chosen = driving.state(window).selection.scope.locations
    assert 777 in chosen
    assert len(chosen) == lanes.sharing


def test_rows_sort_by_the_metric_and_part_on_request(window, crowd):
    canvas = driving.show(window, crowd).timeline.canvas
    driving.press(window, Qt.Key.Key_O)
    assert canvas.layout_now().lanes.location[0] == 777
    canvas.scale_rows(taller=True)
    assert canvas.layout_now().lanes.location[:3].tolist() == [777, 2, 5]
    assert canvas.verticalScrollBar().maximum() > 0


def test_a_very_deep_row_shows_with_its_nearest_callers(window):
    enters = " ".join(f"{time}:+f" for time in range(500))
    leaves = " ".join(f"{time}:-f" for time in range(501, 1001))
    pane = driving.show(window, sketch(f"{enters} {leaves}")).calls
    for depth, hidden in ((400, 390), (405, 390), (3, 0), (500, 490)):
        window.workspace.selector.select(Selection(calls=Calls(("f",) * depth)))
        window.settle()
        assert pane.model.item(pane.view.currentIndex()).node == depth
        assert pane.to_top.isVisible() == bool(hidden)
        if hidden:
            assert f"{hidden} levels" in pane.to_top.text()
    assert pane.sheet().columns["depth"] == list(range(10))
    pane.to_top.click()
    assert pane.sheet().columns["depth"] == [0]
    assert not pane.to_top.isVisible()
