"""From a table to the timeline, and back."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import tracetune
from tests.support import driving
from tests.support.driving import click, click_row, colour_at, drag, lines, point, press, selected, show, value_of, zoom
from tests.support.sketch import sketch


@pytest.fixture
def window(window):
    return show(
        window,
        sketch(
            "0:+main 0:+work 100:-work 100:+MPI_Barrier 300:-MPI_Barrier 300:+work 460:-work "
            "460:+io 1000:-io 1000:-main",
            "0:+main 0:+work 280:-work 280:+MPI_Barrier 300:-MPI_Barrier 300:+work 340:-work 1000:-main",
        ),
    )


def test_a_row_lights_its_instances_and_zooms_to_the_worst(window):
    work, barrier = (driving.colour_of(window, name) for name in ("work", "MPI_Barrier"))
    assert colour_at(window, 50) == work
    assert colour_at(window, 200) == barrier

    click_row(window, window.calls, "work")
    assert zoom(window) == (0, 700)
    assert window.timeline.position.text() == "Instance 1 of 4, worst first"
    assert [colour_at(window, *at) for at in [(50, 0), (400, 0), (150, 1), (320, 1)]] == [work] * 4
    assert colour_at(window, 200) not in (barrier, work, 0xFFFFFF)
    assert lines(window.panes["system"]) == ["Rank 0 260 s", "Rank 1 320 s"]


def test_next_and_previous_step_worst_first(window):
    click_row(window, window.calls, "work")
    visited = []
    for key in "nnnnp":
        press(window, key)
        mark = driving.state(window).mark
        visited.append((mark.location, mark.call.start, mark.call.end))
    assert visited == [(0, 300, 460), (0, 0, 100), (1, 300, 340), (1, 300, 340), (0, 0, 100)]
    assert zoom(window) == (0, 250)


def test_stepping_goes_on_past_the_first_batch(window):
    calls = " ".join(f"{1000 * call}:+f {1000 * call + call + 1}:-f" for call in range(100))
    show(window, sketch(calls, name="many"))
    click_row(window, window.calls, "f")
    for _ in range(70):
        press(window, "n")
    assert driving.state(window).mark.call.length == 30
    assert window.timeline.position.text() == "Instance 71 of 100, worst first"


def test_a_metric_and_a_location_lead_to_the_timeline_too(window):
    click_row(window, window.panes["metrics"], "MPI")
    assert driving.state(window).mark.location == 0
    assert zoom(window) == (0, 500)
    assert value_of(window.calls, "work") == "0 s"
    click_row(window, window.panes["system"], "Rank 1")
    assert zoom(window) == (265, 315)
    barrier = driving.colour_of(window, "MPI_Barrier")
    assert colour_at(window, 290, 1) == barrier != colour_at(window, 290, 0)


def test_a_box_selects_its_call_path_and_leaves_the_zoom(window):
    click(window, point(window, 200))
    assert selected(window.calls) == "MPI_Barrier"
    assert zoom(window) == (0, 1000)
    assert lines(window.panes["system"]) == ["Rank 0 200 s", "Rank 1 20.0 s"]
    assert "This call" in window.panes["details"].browser.toPlainText()


def test_a_box_of_the_stack_selects_the_caller_with_its_callees(window):
    label = point(window, None)
    click(window, label - driving.QPoint(30, 0))
    assert colour_at(window, 200, depth=1) == driving.colour_of(window, "main")
    click(window, point(window, 200, depth=1))
    assert selected(window.calls) == "main"
    assert value_of(window.calls, "main") == "2,000 s"
    assert lines(window.panes["system"]) == ["Rank 0 1,000 s", "Rank 1 1,000 s"]


def test_a_dragged_range_filters_every_table_until_its_chip_is_clicked(window):
    before = lines(window.calls)
    drag(window, point(window, 50), point(window, 250))
    chosen = driving.state(window).selection.scope.window
    assert (chosen.start, chosen.end) == pytest.approx((50, 250), abs=1)
    assert zoom(window) == (0, 1000)

    trace = window.workspace.history.trace
    seconds = (chosen.start, chosen.end)
    expected = tracetune.profile(trace, window=seconds).set_index("region").time
    shown = {row["name"]: row["time"] for row in window.calls.sheet().records()}
    assert (shown["work"], shown["MPI_Barrier"], shown["io"]) == pytest.approx((expected.work, expected.MPI_Barrier, 0))
    assert window.panes["metrics"].sheet().records()[0]["value"] == pytest.approx(2 * chosen.length)
    assert [row["time"] for row in window.panes["system"].sheet().records()] == pytest.approx([chosen.length] * 2)
    assert window.efficiency.sheet().columns["load_balance"] == [
        tracetune.metrics(trace, window=seconds).load_balance[0]
    ]
    assert colour_at(window, 400) != driving.colour_of(window, "work") == colour_at(window, 75)

    chip = window.menus.filters.chips["window"]
    assert chip.isVisible()
    assert "(200 s)" in chip.text()
    QTest.mouseClick(chip, driving.LEFT)
    window.settle()
    assert lines(window.calls) == before
    assert not chip.isVisible()


def test_rows_filter_the_tables(window):
    click(window, point(window, None, 1))
    assert value_of(window.calls, "work") == "320 s"
    assert lines(window.panes["system"]) == ["Rank 0 –", "Rank 1 1,000 s"]
    assert "Rank 1" in window.menus.filters.chips["locations"].text()
    click_row(window, window.calls, "MPI_Barrier")
    assert driving.state(window).mark.location == 1
    click(window, point(window, None, 0), Qt.KeyboardModifier.ControlModifier)
    assert driving.state(window).selection.scope.locations is None


def test_back_and_forward_undo_all_of_it(window):
    def on_screen():
        return (
            zoom(window),
            lines(window.calls),
            lines(window.panes["system"]),
            selected(window.calls),
            window.timeline.position.text(),
        )

    seen = [on_screen()]
    for step in [
        lambda: click_row(window, window.calls, "work"),
        lambda: press(window, "n"),
        lambda: drag(window, point(window, 320), point(window, 500)),
        lambda: press(window, "f"),
        lambda: click(window, point(window, 700)),
        lambda: click(window, point(window, None, 1)),
    ]:
        step()
        assert on_screen() != seen[-1]
        seen.append(on_screen())
    for expected in reversed(seen[:-1]):
        press(window, Qt.Key.Key_Left, Qt.KeyboardModifier.AltModifier)
        assert on_screen() == expected
    assert not window.menus.selection.back.isEnabled()
    for expected in seen[1:]:
        press(window, Qt.Key.Key_Right, Qt.KeyboardModifier.AltModifier)
        assert on_screen() == expected


def test_the_selection_carries_over_to_another_run(window, jacobi):
    show(window, jacobi[2], jacobi[8])
    click_row(window, window.calls, "boundary_source")
    assert driving.state(window).mark.location == 7
    table = window.efficiency.table
    QTest.mouseClick(table.viewport(), driving.LEFT, pos=table.visualRect(table.model().index(1, 0)).center())
    window.settle()
    assert window.workspace.history.trace == jacobi[2]
    assert selected(window.calls) == "boundary_source"
    assert window.runs.list.currentItem().text(0) == "jacobi_2"
