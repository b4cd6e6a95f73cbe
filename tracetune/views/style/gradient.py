"""Turns numbers into colours, and paints the scale that explains them."""

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from tracetune.basics.arrays import Array
from tracetune.views.style.theme import DARK, theme

# The colours from low to high. On a light background more is darker, and on a dark one it is lighter.
_LIGHT_STOPS = (0xF6E27A, 0x8FD175, 0x2FA58B, 0x2F6F9F, 0x3B2F80)
_DARK_STOPS = (0x4B4A9C, 0x2F7FAF, 0x2FA58B, 0x8FD175, 0xF6E27A)
_LIGHT_FADING_STOPS = (0xD5E3F6, 0x6FA6E6, 0x3C7FD6, 0x2457A8, 0x14306B)
_DARK_FADING_STOPS = (0x2A3850, 0x3565AE, 0x4C8FE0, 0x8DBDF5, 0xDCEBFD)
_BAR_WIDTH = 70
_GAP = 7


def gradient(values: Array, low: float, high: float, fading: bool = False) -> Array:
    """The colour of each value, as 0xFFRRGGBB. A value beyond `low` or `high` has the colour of that end.

    `fading` is for amounts, such as counts: small ones fade into the background.
    """
    stops = np.array(_stops(fading))
    stop_places = np.linspace(0, 1, len(stops))
    places = np.nan_to_num((values - low) / (high - low)) if high > low else np.full(values.shape, 0.5)

    def channel(shift: int) -> Array:
        levels: Array = np.interp(places, stop_places, stops >> shift & 0xFF).round().astype(np.uint32)
        return levels << shift

    colours: Array = 0xFF000000 | channel(16) | channel(8) | channel(0)
    return colours


def _stops(fading: bool) -> tuple[int, ...]:
    if theme() is DARK:
        return _DARK_FADING_STOPS if fading else _DARK_STOPS
    return _LIGHT_FADING_STOPS if fading else _LIGHT_STOPS


def image_of(pixels: Array) -> QImage:
    """An image of a [row, column] array of 0xAARRGGBB."""
    height, width = pixels.shape
    return QImage(pixels.astype(np.uint32).tobytes(), width, height, QImage.Format.Format_ARGB32).copy()


def paint_scale(painter: QPainter, area: QRect, title: str, low: str, high: str, fading: bool = False) -> int:
    """Paints the title, the low value, a bar of the colours and the high value in a line. Returns the x after them."""
    metrics = painter.fontMetrics()

    def paint_text(x: int, text: str, colour: str) -> int:
        painter.setPen(QColor(colour))
        painter.drawText(QRect(x, area.top(), area.width(), area.height()), Qt.AlignmentFlag.AlignVCenter, text)
        return x + metrics.horizontalAdvance(text) + _GAP

    room_for_title = area.width() - _BAR_WIDTH - metrics.horizontalAdvance(low + high) - 24
    short_title = metrics.elidedText(title, Qt.TextElideMode.ElideRight, room_for_title)
    x = paint_text(area.left(), short_title, theme().text)
    x = paint_text(x, low, theme().muted)
    ramp = np.linspace(0, 1, _BAR_WIDTH).reshape(1, -1)
    painter.drawImage(QRect(x, area.center().y() - 4, _BAR_WIDTH, 9), image_of(gradient(ramp, 0, 1, fading=fading)))
    return paint_text(x + _BAR_WIDTH + _GAP, high, theme().muted)
