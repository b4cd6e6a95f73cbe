"""Colours for numbers."""

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from tracetune.basics.arrays import Array
from tracetune.views.style.theme import DARK, theme

_STOPS = (0xF6E27A, 0x8FD175, 0x2FA58B, 0x2F6F9F, 0x3B2F80)  # on white, more is darker
_DARK_STOPS = (0x4B4A9C, 0x2F7FAF, 0x2FA58B, 0x8FD175, 0xF6E27A)
_FADING = (0xD5E3F6, 0x6FA6E6, 0x3C7FD6, 0x2457A8, 0x14306B)
_DARK_FADING = (0x2A3850, 0x3565AE, 0x4C8FE0, 0x8DBDF5, 0xDCEBFD)
_BAR_WIDTH = 70


def gradient(values: Array, low: float, high: float, fading: bool = False) -> Array:
    """As 0xFFRRGGBB. What lies beyond an end has that end's colour. `fading` is for amounts: little is pale."""
    stops = np.array([[_STOPS, _DARK_STOPS], [_FADING, _DARK_FADING]][fading][theme() is DARK])
    place = np.nan_to_num((values - low) / (high - low)) if high > low else np.full(values.shape, 0.5)
    channels = (np.interp(place, np.linspace(0, 1, len(stops)), stops >> shift & 0xFF) for shift in (16, 8, 0))
    red, green, blue = (each.round().astype(np.uint32) for each in channels)
    colours: Array = 0xFF000000 | red << 16 | green << 8 | blue
    return colours


def image_of(pixels: Array) -> QImage:
    return QImage(
        pixels.astype(np.uint32).tobytes(), pixels.shape[1], pixels.shape[0], QImage.Format.Format_ARGB32
    ).copy()


def paint_scale(painter: QPainter, area: QRect, title: str, low: str, high: str, fading: bool = False) -> int:
    """From the area's left; returns where it ends."""
    metrics, x = painter.fontMetrics(), area.left()
    room = area.width() - _BAR_WIDTH - metrics.horizontalAdvance(low + high) - 24
    for text, colour in [
        (metrics.elidedText(title, Qt.TextElideMode.ElideRight, room), theme().text),
        (low, theme().muted),
        (None, ""),
        (high, theme().muted),
    ]:
        if text is None:
            bar = QRect(x, area.center().y() - 4, _BAR_WIDTH, 9)
            painter.drawImage(bar, image_of(gradient(np.linspace(0, 1, _BAR_WIDTH)[None], 0, 1, fading)))
        else:
            painter.setPen(QColor(colour))
            painter.drawText(QRect(x, area.top(), area.width(), area.height()), Qt.AlignmentFlag.AlignVCenter, text)
        x += 7 + (_BAR_WIDTH if text is None else metrics.horizontalAdvance(text))
    return x
