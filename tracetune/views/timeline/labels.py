"""What stands left of the lanes: the names of rows, groups and tracks, with the arrows that unfold them."""

import math
from collections.abc import Container, Mapping

from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPen

from tracetune.analyses.contents.roles import location_label
from tracetune.analyses.timeline.frames import INNERMOST
from tracetune.analyses.timeline.tracks import Curve
from tracetune.analyses.timeline.whole_run import stack_depths
from tracetune.traces.codes import LocationKind
from tracetune.traces.trace import Trace
from tracetune.views.style.theme import theme
from tracetune.views.timeline.geometry import Geometry
from tracetune.views.timeline.lanes import HEADING, TRACK, Caption, Lanes

EXPANDER_WIDTH = 20
INDENT = 10
_WIDEST_LABELS = 250
_ROOM_FOR_TRACKS = 190
_RULER_CORNER_TEXT = "000.0 ms in vi"  # the ruler writes the zoom's length above the labels
_NAMES_MEASURED = 20  # measuring each of thousands of names would be slow, so only the longest are
_MOST_LANES_LOOKED_AT = 600
_OVERLAP_OF_LINES = 3  # their letters are not as tall as they are
_SMALL_FONT_SCALE = 0.93
_ARROW_DOWN = [(-3.5, -2.0), (0.0, 2.0), (3.5, -2.0)]
_ARROW_RIGHT = [(-2.0, -3.5), (2.0, 0.0), (-2.0, 3.5)]
_NO_CAPTION = Caption()


def labels_width(trace: Trace, lanes: Lanes, metrics: QFontMetrics) -> int:
    """The room that the labels need. `metrics` are of the normal font, though labels are painted in a smaller one."""
    stride = len(lanes.location) // _MOST_LANES_LOOKED_AT + 1
    looked_at = [
        lane for lane in range(len(lanes.location) - 1, -1, -stride) if lanes.depth[lane] in (INNERMOST, HEADING)
    ]
    labels = [(label_of(trace, lanes, lane), lanes.captions.get(lane, _NO_CAPTION).level) for lane in looked_at]
    longest = [(_RULER_CORNER_TEXT, 0), *sorted(labels, key=lambda label: len(label[0]))[-_NAMES_MEASURED:]]
    widest = max(metrics.horizontalAdvance(text) * _SMALL_FONT_SCALE + level * INDENT for text, level in longest)
    least = _ROOM_FOR_TRACKS if TRACK in lanes.depth or LocationKind.METRIC in trace.locations.kind else 0
    return max(min(round(widest) + EXPANDER_WIDTH + 8, _WIDEST_LABELS), least)


def label_of(trace: Trace, lanes: Lanes, lane: int, *, is_thin: bool = False) -> str:
    """Of rows that are too thin for a label each, only the process is named."""
    location = int(lanes.location[lane])
    label = lanes.captions.get(lane, _NO_CAPTION).text
    if not label and len(trace.processes) == 1 < len(trace.locations):
        label = location_label(trace, location)
    elif not label:
        label = trace.processes.name[trace.locations.process[location]] if is_thin else trace.location_name(location)
    return f"{label} (service)" if trace.locations.service[location] and lanes.depth[lane] == INNERMOST else label


def paint_labels(
    painter: QPainter,
    geometry: Geometry,
    trace: Trace,
    expanded: Container[int] | None,
    selected: Container[int],
    curves: Mapping[int, Curve],
) -> None:
    """Where rows are thinner than a line of text, only every few of them get a label.

    Without `expanded`, as in a figure, there are no arrows.
    """
    lanes = geometry.lanes
    width = geometry.area.left()
    line_height = painter.fontMetrics().height()
    free_from_y = -math.inf
    labelled_process = -1
    for lane in geometry.visible:
        location = int(lanes.location[lane])
        caption = lanes.captions.get(lane, _NO_CAPTION)
        depth = lanes.depth[lane]
        top = geometry.y_of(int(lanes.tops[lane]))
        height = int(lanes.tops[lane + 1] - lanes.tops[lane])
        left = EXPANDER_WIDTH + caption.level * INDENT
        area = QRect(left, top - (height < line_height), width - left - 4, max(height, line_height))
        if location in selected and depth < HEADING:
            painter.fillRect(0, top, width - 2, height, QColor(theme().selected))
        if lane in curves and height >= 2 * line_height - 4:
            _paint_curve_label(painter, area, curves[lane])
            continue

        is_thin = height < line_height - _OVERLAP_OF_LINES
        process = int(trace.locations.process[location])
        is_said = is_thin and process == labelled_process and len(trace.processes) > 1
        if depth not in (INNERMOST, HEADING) or (is_thin and top < free_from_y) or is_said:
            continue
        free_from_y = top + line_height + 1
        labelled_process = process
        if top + line_height > geometry.area.bottom() + 4:  # half a label would be no use
            continue
        painter.setPen(QColor(theme().warning if trace.locations.damaged[location] else theme().text))
        _paint_text(painter, area, label_of(trace, lanes, lane, is_thin=is_thin), is_bold=bool(caption.group))
        if expanded is not None and not is_thin and (caption.group or stack_depths(trace)[location]):
            is_open = depth == HEADING if caption.group else location in expanded
            _paint_expander(painter, QPointF(left - EXPANDER_WIDTH / 2 + 1, top + height / 2), is_open=is_open)


def _paint_curve_label(painter: QPainter, area: QRect, curve: Curve) -> None:
    """Its name, and below that the values at the bottom and at the top of the lane."""
    half = area.height() // 2
    painter.setPen(QColor(theme().text))
    _paint_text(painter, area.adjusted(0, 1, 0, -half + 1), curve.label)
    scale = curve.scale()
    ends = dict.fromkeys(map(curve.show, scale)) if scale else ["No value here"]
    painter.setPen(QColor(theme().muted))
    _paint_text(painter, area.adjusted(0, half - 1, 0, -1), " to ".join(ends))


def _paint_text(painter: QPainter, area: QRect, text: str, *, is_bold: bool = False) -> None:
    font = painter.font()
    if is_bold:
        bold = QFont(font)
        bold.setWeight(QFont.Weight.DemiBold)
        painter.setFont(bold)
    fitting = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, area.width())
    painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, fitting)
    if is_bold:
        painter.setFont(font)


def _paint_expander(painter: QPainter, centre: QPointF, *, is_open: bool) -> None:
    corners = _ARROW_DOWN if is_open else _ARROW_RIGHT
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(theme().muted), 1.3))
    painter.drawPolyline([centre + QPointF(x, y) for x, y in corners])
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
