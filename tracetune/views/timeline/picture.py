"""Paints a scene: boxes, their names, counter curves and message arrows."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QImage, QPainter, QPen

from tracetune.analyses.frames import NOTHING
from tracetune.basics.arrays import Array
from tracetune.views.theme import blend, theme, translucent
from tracetune.views.timeline.scene import Scene

_NARROWEST_LABEL = 34
_TEXT_FLAGS = Qt.AlignmentFlag.AlignVCenter.value | Qt.TextFlag.TextSingleLine.value
_ARROWHEAD = 5.0
_CROWDED_ARROWS = 60


def paint_scene(scene: Scene, font: QFont) -> QImage:
    request, ratio = scene.request, scene.request.pixel_ratio
    image = QImage(request.columns, max(round(request.height * ratio), 1), QImage.Format.Format_RGB32)
    image.fill(QColor(theme().surface))
    rows = np.frombuffer(image.bits(), np.uint32).reshape(image.height(), -1)
    for index, pixels in zip(request.visible, scene.pixels, strict=True):
        top, height = request.lanes.box_span(index)
        top -= request.scroll
        rows[max(round(top * ratio), 0) : max(round((top + height) * ratio), 0)] = pixels
    image.setDevicePixelRatio(ratio)
    with QPainter(image) as painter:
        painter.setFont(font)
        painter.translate(0, -request.scroll)
        _paint_names(painter, scene, QFontMetrics(font))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        _paint_curves(painter, scene)
        _paint_arrows(painter, scene)
    return image


def _paint_names(painter: QPainter, scene: Scene, metrics: QFontMetrics) -> None:
    request, ratio = scene.request, scene.request.pixel_ratio
    names, is_dimming = request.trace.names, request.highlight is not None
    dark, light, faint = QColor("#141a24"), QColor("#ffffff"), blend(theme().faint, theme().muted, 0.6)
    for row, index in enumerate(request.visible):
        top, height = request.lanes.box_span(index)
        if height < metrics.height() - 1:
            continue
        starts = np.flatnonzero(scene.box_starts[row])
        widths = np.diff(starts, append=request.columns) / ratio
        wide = (widths >= _NARROWEST_LABEL) & (scene.frame.name[row, starts] != NOTHING)
        for start, width in zip(starts[wide].tolist(), widths[wide].tolist(), strict=True):
            name = scene.frame.name[row, start]
            text = metrics.elidedText(names[name], Qt.TextElideMode.ElideRight, int(width) - 7)
            if len(text) > 3 or text == names[name]:
                is_dimmed = is_dimming and not scene.frame.lit[row, start]
                painter.setPen(faint if is_dimmed else dark if request.shades.is_light[name] else light)
                painter.drawText(QRectF(start / ratio + 4, top, width - 5, height), _TEXT_FLAGS, text)


def _paint_curves(painter: QPainter, scene: Scene) -> None:
    request = scene.request
    for index, curve in scene.curves.items():
        top, height = request.lanes.box_span(index)
        known = np.flatnonzero(np.isfinite(curve.values))
        if len(known):
            values = curve.values[known]
            span = np.ptp(values)
            levels = (values - values.min()) / span if span else np.full(len(values), 0.5)
            painter.setPen(QPen(QColor(theme().bar), 0))
            xs, ys = (known + 0.5) / request.pixel_ratio, top + height - 1 - levels * (height - 2)
            painter.drawPolyline([QPointF(x, y) for x, y in zip(xs.tolist(), ys.tolist(), strict=True)])
        if height >= painter.fontMetrics().height() - 1:
            painter.setPen(QColor(theme().muted))
            painter.drawText(
                QRectF(4, top, request.width, height), _TEXT_FLAGS, request.trace.counters.name[curve.counter]
            )


def arrow_ends(scene: Scene) -> Array:
    """[x0 y0 x1 y1, arrow], cut to a little beyond the view: far ends would overflow the painter."""
    request, found = scene.request, scene.arrows
    if found is None:
        return np.zeros((4, 0))
    x0, x1 = (
        (time - request.view.start) * (request.width / request.view.length)
        for time in (found.sent, found.received)
    )
    y0, y1 = request.lanes.middles(found.sender), request.lanes.middles(found.receiver)
    slope = np.divide(y1 - y0, x1 - x0, out=np.zeros(len(x0)), where=x1 != x0)
    near0, near1 = np.clip([x0, x1], -20, request.width + 20)
    return np.array([near0, y0 + (near0 - x0) * slope, near1, y1 + (near1 - x1) * slope])


def _paint_arrows(painter: QPainter, scene: Scene) -> None:
    x0, y0, x1, y1 = ends = arrow_ends(scene)
    if len(x0) == 0:
        return
    angle = np.arctan2(y1 - y0, x1 - x0)
    barbs = [
        np.array([x1, y1, x1 - _ARROWHEAD * np.cos(angle + turn), y1 - _ARROWHEAD * np.sin(angle + turn)])
        for turn in (-0.45, 0.45)
    ]
    opacity = (0.4 if len(x0) > _CROWDED_ARROWS else 0.75) * (0.6 if scene.request.highlight else 1)
    pen = QPen(translucent(theme().text, opacity), 1)
    pen.setCosmetic(True)
    painter.setPen(pen)
    painter.drawLines([QLineF(*line) for line in np.concatenate([ends, *barbs], axis=1).T.tolist()])
