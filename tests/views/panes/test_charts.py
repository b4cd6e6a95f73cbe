"""The charts follow the shared selection, and set it."""

import sys

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from tests.support import driving
from tests.support.answers import opened
from tests.support.sketch import call, sketch
from tracetune.saved_views.files import load_view
from tracetune.saved_views.panes import ComparisonOptions
from tracetune.views.charts.grid import Block
from tracetune.views.dialogs.formula_dialog import FormulaDialog
from tracetune.views.style.gradient import gradient
from tracetune.views.widgets import editor


def with_view(window, name, *traces):
    driving.show(window, *traces).opener.apply_view(load_view(name))
    window.settle()
    return window.panes


def drag_cells(window, grid, band, rows, columns):
    """Drag from the cell in the first row and column to that in the second."""
    corners = []
    for row, column in zip(rows, columns, strict=True):
        cell = Block(band, range(row, row + 1), range(column, column + 1))
        corners.append(grid.block_area(cell).center().toPoint())
    driving.drag(window, *corners, widget=grid)


def place(plot, x, y):
    return plot.widget.mapFromScene(plot.widget.getPlotItem().getViewBox().mapViewToScene(QPointF(x, y)))


def test_the_study_of_epoch_with_the_mouse(window, corpus):
    driving.show(window, *(opened(corpus / f"public/paraver/pypop-epoch-{ranks}") for ranks in (16, 4)))
    driving.choose_view(window, "Useful duration")
    pane = window.panes["histogram"]
    sixteen, four = pane.histograms
    assert sixteen.edges.tolist() == four.edges.tolist()
    last_bin = len(four.edges) - 2
    drag_cells(window, pane.grid, 0, (0, 15), (last_bin, last_bin))
    state = driving.state(window)
    assert state.run.trace.name == "epoch_16proc"
    assert state.mark.count == 16
    assert driving.lines(window.calls)[0] == "compute before MPI_Init 12.5 s"
    second = state.run.trace.header.ticks_per_second
    assert driving.colour_at(window, 0.4 * second, 3) == driving.colour_of(window, "compute before MPI_Init")
    window.workspace.history.back()
    assert pane.grid.outline is None


@pytest.fixture
def uneven():
    """Each rank has a short and a long burst of the same function."""
    rank = call(0, 10, "work") + call(10, 20, "MPI_Wait") + call(20, 100, "work")
    return sketch(rank, rank)


def test_cells_light_their_bursts_and_no_others(window, uneven):
    pane = with_view(window, "useful-duration", uneven)["histogram"]
    scale = window.timeline.canvas.scene.gradient
    assert (scale.low, scale.high) == pytest.approx((10, 80))
    assert driving.colour_at(window, 60) == gradient(scale.values[0, -5:], scale.low, scale.high)[0] & 0xFFFFFF
    drag_cells(window, pane.grid, 0, (1, 1), (0, 1))
    driving.press(window, Qt.Key.Key_F)
    lit = [driving.colour_at(window, *spot) == driving.colour_of(window, "work") for spot in [(5, 1), (60, 1), (5, 0)]]
    assert lit == [True, False, False]
    assert driving.value_of(window.calls, "work") == "10.0 s"


def test_a_rectangle_in_the_scatter_selects_bursts(window, uneven):
    driving.show(window, uneven).docks.add_pane("scatter")
    window.settle()
    plot = window.panes["scatter"].plot
    driving.drag(window, place(plot, 50, 0.5), place(plot, 82, -0.03), widget=plot.widget.viewport())
    mark = driving.state(window).mark
    assert mark.location == 0
    assert mark.call.start == 20
    assert mark.count == 1


def test_a_click_in_the_series_filters_to_an_iteration(window, jacobi):
    pane = with_view(window, "iterations", jacobi[2])["series"]
    start, end = map(jacobi[2].seconds, pane.series.start[4:6])
    QTest.mouseClick(pane.plot.widget.viewport(), driving.LEFT, pos=place(pane.plot, (start + end) / 2, 0.001))
    window.settle()
    assert driving.state(window).selection.scope.window == pane.series.iteration_of(4)
    assert driving.value_of(window.calls, "sweep").startswith("48.")


def test_a_cell_of_the_matrix_leads_to_its_sender(window, jacobi):
    pane = with_view(window, "messages", jacobi[4])["messages"]
    assert {abs(row["sender"] - row["receiver"]) for row in pane.sheet().records()} == {1}
    drag_cells(window, pane.grid, 0, (2, 2), (3, 3))
    mark = driving.state(window).mark
    assert mark.location == 2
    assert jacobi[4].path_name(mark.path) == "MPI_Isend"


def test_the_source_follows_the_selection_and_opens_in_an_editor(window, jacobi, monkeypatch, tmp_path, qtbot):
    pane = with_view(window, "mpi-call-sites", jacobi[4])["source"]
    driving.click_row(window, window.calls, "MPI_Allreduce")
    assert "double residual" in pane.listing.currentIndex().data()
    assert pane.listing.values[25] == pytest.approx(0.318, abs=1e-3)
    script = f"import sys; open({str(tmp_path / 'args')!r}, 'w').write(sys.argv[1])"
    monkeypatch.setenv("TRACETUNE_EDITOR", f'{sys.executable} -c "{script}" {{file}}:{{line}}')
    pane.edit_button.click()
    qtbot.waitUntil(lambda: (tmp_path / "args").exists() and (tmp_path / "args").read_text().endswith("jacobi.c:25"))
    assert editor.editor_command(tmp_path / "a; rm $x {line}.c", 3)[-1] == f"{tmp_path}/a; rm $x {{line}}.c:3"


def test_runs_are_compared_and_lined_up(window, jacobi):
    charts = with_view(window, "comparison", jacobi[2], jacobi[8])
    assert "mostly in MPI_Init (+1.09 s), MPI_Allreduce (+538 ms)" in charts["comparison"].summary.text()
    window.workspace.current_view.set_options(ComparisonOptions, align_at="sweep")
    window.settle()
    strips = charts["timelines"].strips
    for index, scene in enumerate(strips.scenes):
        zero = int(-strips.zoom.start / strips.zoom.length * strips.area(index).width())
        names = [{scene.names[name] for name in scene.regions[:, column]} for column in (zero - 2, zero + 1)]
        assert ["sweep" in column_names for column_names in names] == [False, True]


def test_the_editor_completes_names_and_points_at_errors(window, uneven):
    dialog = driving.show(window, uneven).workspace.create(FormulaDialog, window)
    dialog.show()
    QTest.keyClicks(dialog.formula, "time where dura")
    assert dialog.verdict.text().startswith("Column 12")
    assert not dialog.uses["column"].isEnabled()
    QTest.keyClick(dialog.formula, Qt.Key.Key_Tab)
    QTest.keyClicks(dialog.formula, " > 50s")
    assert dialog.formula.text() == "time where duration > 50s"
    dialog.name.setText("<b>Long")
    dialog.uses["column"].click()
    window.settle()
    assert driving.selected(window.panes["metrics"]) == "<b>Long"
    assert driving.value_of(window.calls, "work") == "160 s"
