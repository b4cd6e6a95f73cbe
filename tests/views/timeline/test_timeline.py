"""The timeline's pixels, and what the mouse and the keys do in it."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest

from tests.support import driving
from tests.support.driving import click, click_row, colour_at, drag, point, press, selected, show, turn_wheel, zoom
from tests.support.sketch import sketch
from tracetune.analyses.selection.selection import Window
from tracetune.views.timeline import scene

HOUR = 3600 * 10**9


def test_a_tick_at_the_end_of_an_hour_is_drawn_and_can_be_clicked(window):
    show(window, sketch(f"0:+main {HOUR - 2}:+blink {HOUR - 1}:-blink {HOUR}:-main", ticks_per_second=10**9))
    blink = driving.colour_of(window, "blink")
    geometry = window.timeline.canvas.layout_now()
    for _ in range(12):
        turn_wheel(window, QPoint(geometry.area.right() + 1, point(window, 0).y()), 10)
    assert zoom(window) == (HOUR - 8, HOUR)
    assert [colour_at(window, HOUR - ticks) == blink for ticks in (2.5, 1.5, 0.5)] == [False, True, False]
    click(window, point(window, HOUR - 1.5))
    assert selected(window.calls) == "blink"
    assert driving.state(window).mark.call == Window(HOUR - 2, HOUR - 1)

    press(window, "f")
    assert window.timeline.canvas.scene.frame.lit[0].nonzero()[0].tolist() == [geometry.area.width() - 1]


@pytest.mark.parametrize("periods", [5003, 9973, 20000])
def test_zoomed_out_the_dominant_region_fills_every_pixel(window, periods):
    events = " ".join(
        f"{10 * n}:+most {10 * n + 7}:-most {10 * n + 7}:+least {10 * n + 10}:-least" for n in range(periods)
    )
    show(window, sketch(events))
    assert set(window.timeline.canvas.scene.pixels[0] & 0xFFFFFF) == {driving.colour_of(window, "most")}


def test_calls_that_follow_each_other_stay_apart_and_are_named(window):
    show(window, sketch("0:+f 333:-f 333:+f 1000:-f"))
    canvas = window.timeline.canvas
    colour = driving.colour_of(window, "f")
    assert np.count_nonzero(canvas.scene.pixels[0] & 0xFFFFFF != colour) == 1
    picture = canvas.viewport().grab().toImage()
    middle = point(window, 333)
    assert any(QColor(picture.pixel(middle.x() + x, middle.y())).rgb() & 0xFFFFFF != colour for x in range(4, 12))


def test_mpi_and_only_mpi_is_red(window, jacobi):
    show(window, jacobi[8])
    for name in jacobi[8].names:
        colour = QColor(driving.colour_of(window, name))
        assert (colour.hue() <= 12 or colour.hue() >= 345) == name.startswith("MPI_"), name


def test_arrows_are_capped_and_say_how_many_are_hidden(window, jacobi, monkeypatch):
    show(window, jacobi[8])
    assert window.timeline.legend.arrows_note() == "280 messages"
    with_arrows = window.timeline.canvas.grab().toImage()
    press(window, "m")
    assert window.timeline.legend.arrows_note() == ""
    assert window.timeline.canvas.grab().toImage() != with_arrows
    monkeypatch.setattr(scene, "MOST_ARROWS", 100)
    press(window, "m")
    assert window.timeline.legend.arrows_note() == "The 100 slowest messages; 180 hidden"


def test_keys_wheel_and_dragging_move_the_view(window):
    show(window, sketch("0:+f 9000:-f"))
    for key, expected in [
        ("w", (1500, 7500)),
        ("d", (2700, 8700)),
        ("d", (3000, 9000)),
        ("a", (1800, 7800)),
        ("s", (0, 9000)),
    ]:
        press(window, key)
        assert zoom(window) == pytest.approx(expected)
    where = point(window, 3000)
    turn_wheel(window, where, 4)
    start, end = zoom(window)
    assert end - start == pytest.approx(9000 / 1.3**4)
    assert abs(point(window, 3000).x() - where.x()) <= 3
    drag(window, where, point(window, 2500), button=Qt.MouseButton.RightButton)
    assert zoom(window)[0] == pytest.approx(start + 500, abs=10)
    assert driving.state(window).selection.scope.window is None


def test_the_overview_zooms_and_pans(window):
    show(window, sketch("0:+f 1000:-f"))
    overview = window.timeline.overview
    xs = {ticks: point(window, ticks).x() for ticks in (200, 300, 400, 600)}
    drag(window, QPoint(xs[200], 12), QPoint(xs[400], 12), widget=overview)
    assert zoom(window) == pytest.approx((200, 400), abs=2)
    drag(window, QPoint(xs[300], 12), QPoint(xs[600], 12), widget=overview)
    assert zoom(window) == pytest.approx((500, 700), abs=3)


def test_a_measuring_drag_filters_nothing(window):
    show(window, sketch("0:+f 1000:-f"))
    drag(window, point(window, 100), point(window, 350), Qt.KeyboardModifier.ShiftModifier)
    assert window.timeline.canvas.measurement.length == pytest.approx(250, abs=2)
    assert driving.state(window).selection.scope.window is None


def test_hover_gives_details_and_keeps_markup_as_text(window):
    show(window, sketch("0:+main 100:+<img~src=x> 600:-<img~src=x> 1000:-main"))
    QTest.mouseMove(window.timeline.canvas.viewport(), point(window, 300))
    card = window.timeline.pointer.card
    assert card.isVisible()
    assert all(text in card.text() for text in ("&lt;img src=x&gt;", "in main", "500 s"))
    click_row(window, window.calls, "<img src=x>")
    assert "<img src=x>" in window.panes["details"].browser.toPlainText()
    assert "<img" not in window.calls.view.currentIndex().data(Qt.ItemDataRole.ToolTipRole)


def test_the_legend_names_what_is_in_view_and_selects_it(window):
    show(window, sketch("0:+a 300:-a 300:+b 1000:-b"))
    legend = window.timeline.legend
    assert [name for _, name in legend.entries] == ["b", "a"]
    QTest.mouseClick(legend, Qt.MouseButton.LeftButton, pos=legend.entries[1][0].center())
    window.settle()
    assert selected(window.calls) == "a"


def test_a_row_out_of_view_is_scrolled_to(window):
    show(window, sketch(*["0:+f 10:-f"] * 400, "0:+g 10:-g"))
    window.timeline.canvas.scale_rows(taller=True)
    assert 400 not in window.timeline.canvas.layout_now().visible
    click_row(window, window.calls, "g")
    assert 400 in window.timeline.canvas.layout_now().visible
