"""More locations than pixels."""

import pytest
from PySide6.QtCore import Qt

from tests.support import driving
from tests.support.sketch import sketch


@pytest.fixture(scope="module")
def crowd():
    ends = (90 if rank == 777 else 10 + rank % 3 for rank in range(1500))
    return sketch(*(f"0:+work {end}:-work {end}:+MPI_Barrier 100:-MPI_Barrier" for end in ends))


def test_the_whole_run_fits_and_its_outlier_shows(window, crowd):
    canvas = driving.show(window, crowd).timeline.canvas
    lanes = canvas.layout_now().lanes
    assert canvas.verticalScrollBar().maximum() == 0 and lanes.sharing > 1
    assert canvas.scene.names[canvas.scene.frame.name[lanes.first_of(777), canvas.scene.request.columns // 2]] == "work"
    driving.click(window, driving.point(window, None, 777))
    assert 777 in (chosen := window.workspace.state.selection.scope.locations) and len(chosen) == lanes.sharing


def test_rows_sort_by_the_metric_and_part_on_request(window, crowd):
    canvas = driving.show(window, crowd).timeline.canvas
    driving.press(window, Qt.Key.Key_O)
    assert canvas.layout_now().lanes.location[0] == 777
    canvas.scale_rows(taller=True)
    assert canvas.layout_now().lanes.location[:3].tolist() == [777, 2, 5] and canvas.verticalScrollBar().maximum() > 0
