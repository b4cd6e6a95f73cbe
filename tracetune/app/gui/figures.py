"""A pane as a figure for a slide or a paper: at a size of its own, with a title, and without controls."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from PySide6.QtCore import QBuffer, QMarginsF, QPoint, QRect, QSize, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPageSize, QPaintDevice, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QMainWindow, QToolBar, QWidget

from tracetune.overwriting import writing_output
from tracetune.saved_views.figure_style import FigureStyle
from tracetune.views.style.theme import theme
from tracetune.views.widgets.pane import Pane, encoded_picture

_POINTS_PER_INCH = 72
_FINENESS = 2  # the timeline's boxes are an image, with this many pixels for each of the figure's
_TITLE_SCALE = 1.35
_MAKER = "tracetune"


class Window(Protocol):
    panes: dict[str, Pane]

    def settle(self, findings: bool = ...) -> None: ...


@dataclass(frozen=True)
class _Figure:
    content: QWidget
    style: FigureStyle
    scale: float  # of all that is drawn, which gives the font its size
    title_height: int

    @property
    def area(self) -> QRect:
        """The content begins at the origin, and the title stands above that."""
        return self.content.rect().adjusted(0, -self.title_height, 0, 0)

    def paint_on(self, device: QPaintDevice) -> None:
        with QPainter(device) as painter:
            painter.scale(self.scale, self.scale)
            painter.translate(0, self.title_height)
            self.paint(painter)

    def paint(self, painter: QPainter) -> None:
        painter.fillRect(self.area.adjusted(0, 0, 1, 1), QColor(theme().surface))
        font = QFont(self.content.font())
        font.setPointSizeF(font.pointSizeF() * _TITLE_SCALE)
        font.setWeight(QFont.Weight.DemiBold)
        painter.setFont(font)
        painter.setPen(QColor(theme().text))
        title_area = QRect(9, -self.title_height, self.content.width() - 18, self.title_height)
        painter.drawText(title_area, Qt.AlignmentFlag.AlignVCenter, self.style.title)
        self.content.render(painter, QPoint())


def save_figure(window: Window, key: str, target: Path, style: FigureStyle) -> None:
    content = figure_of(window, key, target.suffix.lower(), style)
    with writing_output(target) as unfinished:
        unfinished.write_bytes(content)


def figure_of(window: Window, key: str, ending: str, style: FigureStyle) -> bytes:
    """The window must be one that nobody sees, since it takes the figure's size meanwhile."""
    scale = (style.font_size or 0) / QApplication.font().pointSizeF() or 1.0
    title_height = round(2.6 * QApplication.font().pointSizeF() * _TITLE_SCALE) if style.title else 0
    width, height = (round(length / scale) for length in style.size)
    with _alone(
        window, window.panes[key], QSize(width, height - title_height), style.font, _FINENESS * scale
    ) as content:
        figure = _Figure(content, style, scale, title_height)
        if ending == ".svg":
            return _as_svg(figure)
        if ending == ".pdf":
            return _as_pdf(figure)
        image = QImage(*style.size, QImage.Format.Format_RGB32)
        figure.paint_on(image)
        return encoded_picture(image, ending)


def _as_svg(figure: _Figure) -> bytes:
    buffer = QBuffer()
    generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # the older version has no clipping
    generator.setOutputDevice(buffer)
    generator.setResolution(figure.content.logicalDpiX())
    generator.setSize(QSize(*figure.style.size))
    # The viewer scales and shifts it, since Qt's generator leaves a painter's transform out of its clipping.
    generator.setViewBox(figure.area)
    generator.setTitle(figure.style.title)
    generator.setDescription(f"Software: {_MAKER}")
    with QPainter(generator) as painter:
        figure.paint(painter)
    return bytes(buffer.data().data())


def _as_pdf(figure: _Figure) -> bytes:
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setResolution(figure.content.logicalDpiX())
    points = QSizeF(*figure.style.size) * _POINTS_PER_INCH / writer.resolution()
    writer.setPageSize(QPageSize(points, QPageSize.Unit.Point, "", QPageSize.SizeMatchPolicy.ExactMatch))
    writer.setPageMargins(QMarginsF())
    writer.setTitle(figure.style.title)
    writer.setCreator(_MAKER)
    figure.paint_on(writer)
    return bytes(buffer.data().data())


@contextmanager
def _alone(window: Window, pane: Pane, size: QSize, font: str, ratio: float) -> Iterator[QWidget]:
    """Yields the pane's content at this size, and then puts all back."""
    assert isinstance(window, QMainWindow)
    content = pane.widget()
    assert content is not None
    layout, earlier_size = window.saveState(), window.size()
    widgets = [content, *content.findChildren(QWidget)]
    policies = {area: area.verticalScrollBarPolicy() for area in widgets if isinstance(area, QAbstractScrollArea)}
    for other in (*window.panes.values(), *window.findChildren(QToolBar)):
        other.setVisible(other is pane)
    for area in policies:
        area.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    for widget in widgets if font else ():
        chosen = widget.font()
        chosen.setFamily(font)
        widget.setFont(chosen)
    pane.prepare_figure(ratio)
    content.setFixedSize(size)
    try:
        window.settle()
        yield content
    finally:
        content.setMinimumSize(0, 0)
        content.setMaximumSize(QWidget().maximumSize())
        pane.prepare_figure(0)
        for area, policy in policies.items():
            area.setVerticalScrollBarPolicy(policy)
        window.resize(earlier_size)
        window.restoreState(layout)
