"""Findings, waits and factors lead to their evidence."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import tracetune
from tests.support import driving
from tests.support.sketch import call, sketch
from tracetune.analyses.waits.patterns import Pattern
from tracetune.saved_views.panes import ScalingOptions
from tracetune.views.style.colours import PATTERN_COLOURS
from tracetune.views.style.theme import theme


@pytest.fixture
def relay(window):
    trace = sketch(
        call(0, 100, "slow") + call(100, 110, "MPI_Send", "send=1"),
        call(0, 20, "quick") + call(20, 110, "MPI_Recv", "recv=0") + call(110, 120, "MPI_Send", "send=2"),
        call(0, 20, "quick") + call(20, 130, "MPI_Recv", "recv=1"),
    )
    driving.show(window, trace).timeline.arrows.trigger()
    return window


def test_a_finding_sets_up_the_views(window, jacobi):
    card = driving.show(window, jacobi[8]).panes["findings"].cards[0]
    QTest.mouseClick(card, Qt.MouseButton.LeftButton)
    window.settle()
    assert driving.selected(window.calls) == "boundary_source"
    assert driving.selected(window.panes["metrics"]) == "Useful"
    assert driving.state(window).mark.location == 7
    assert window.panes["findings"].cards[0].more.isVisible()


def test_findings_follow_the_filter(window, jacobi):
    trace = driving.show(window, jacobi[8]).workspace.history.trace
    driving.drag(window, *(driving.point(window, trace.duration * share) for share in (0.6, 0.8)))
    span = driving.state(window).selection.scope.window
    expected = tracetune.findings(trace, window=(trace.seconds(span.start), trace.seconds(span.end)))
    assert [card.finding.gain_s for card in window.panes["findings"].cards] == pytest.approx(expected.gain_s.tolist())


def test_a_wait_lights_up_and_leads_to_its_cause(relay):
    driving.click_row(relay, relay.panes["metrics"], "Late sender")
    mark = driving.state(relay).mark
    assert mark.location == 2
    assert mark.call.start == 20
    assert mark.call.end == 110
    assert mark.count == 2
    assert driving.colour_at(relay, 60, 1) == PATTERN_COLOURS[Pattern.LATE_SENDER] != driving.colour_at(relay, 105, 1)
    for location in (1, 0):
        driving.press(relay, Qt.Key.Key_C)
        assert driving.state(relay).mark.location == location
    assert driving.selected(relay.calls) == "slow"
    assert "Rank 0 was late because it spent 100 s more in slow" in relay.panes["details"].browser.toPlainText()
    assert not relay.timeline.follow.isEnabled()
    relay.workspace.history.back()
    assert driving.state(relay).mark.location == 1


def test_patterns_and_the_critical_path_are_drawn(relay):
    def underlined(ticks, location):
        geometry = relay.timeline.canvas.layout_now()
        picture = relay.timeline.canvas.viewport().grab().toImage()
        bottom = geometry.y_of(sum(geometry.lanes.box_span(location))) - 1
        return picture.pixelColor(int(geometry.x_of(ticks)), bottom).name() == theme().text

    driving.press(relay, Qt.Key.Key_T)
    assert driving.colour_at(relay, 60, 2) == PATTERN_COLOURS[Pattern.LATE_SENDER]
    driving.press(relay, Qt.Key.Key_K)
    assert [[underlined(ticks, location) for ticks in (50, 105, 120)] for location in range(3)] == [
        [True, False, False],
        [False, True, False],
        [False, False, True],
    ]


def test_a_factor_explains_itself_and_opens_its_view(window, jacobi):
    driving.show(window, jacobi[8], jacobi[2]).efficiency.more.click()
    pane = window.panes["scaling"]
    names = [row[0].text for row in pane.model.cells]
    assert [cell.text for cell in pane.model.cells[names.index("Speed-up")]][1:] == ["1.00", "3.05"]
    pane.table.setCurrentIndex(pane.model.index(names.index("Load balance"), 2))
    for part in ("65.7%", "mean useful time / maximum useful time", "Over the mpi window", "255 ms"):
        assert part in pane.explanation.toPlainText()
    window.workspace.current_view.set_options(ScalingOptions, kind="weak", whole_runs=True)
    window.settle()
    assert pane.sheet().columns["scaling"][0] == "weak"
    assert pane.sheet().columns["window"][0] == "whole"
    pane.show_button.click()
    window.settle()
    assert window.panes["system"].isVisible()
    assert not pane.isVisible()
    assert window.workspace.history.trace == jacobi[8]
    assert driving.selected(window.panes["metrics"]) == "Useful"


def test_weak_numbers_are_marked_until_the_clocks_are_aligned(window):
    sender = call(0, 50, "work") + call(50, 51, "MPI_Send", "send=1")
    driving.show(window, sketch(sender, call(0, 40, "MPI_Recv", "recv=0") + call(40, 45, "work")))
    assert "1 clock violation of up to 10.0 s" in window.panes["details"].browser.toPlainText()
    assert driving.value_of(window.panes["metrics"], "Critical path").startswith("≈")
    window.menus.file.align.trigger()
    window.settle()
    assert len(window.workspace.runs) == 1
    assert window.menus.file.align.isChecked()
    assert driving.value_of(window.panes["metrics"], "Critical path") == "55.0 s"
