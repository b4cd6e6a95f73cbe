"""The line below the lanes: what is on screen, with its share of the time, and how many arrows are left out."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRect, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QIcon, QMouseEvent, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QToolTip, QWidget

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.charts.over_time import show_over_time
from tracetune.analyses.selection.selection import Calls, Scope
from tracetune.analyses.timeline.overlays import Gradient
from tracetune.analyses.timeline.processor_states import STATES
from tracetune.analyses.waits.patterns import Pattern
from tracetune.basics.units import counted
from tracetune.traces.codes import ROOT
from tracetune.traces.trace import Trace
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.selector import Selector
from tracetune.views.style.gradient import paint_scale
from tracetune.views.style.text import tooltip
from tracetune.views.style.theme import smaller, theme
from tracetune.views.timeline.canvas import Canvas
from tracetune.views.timeline.geometry import TEXT_MARGIN
from tracetune.views.timeline.lanes import NO_LANE
from tracetune.views.timeline.scene import Scene

_SWATCH = 9
_NAME_INDENT = _SWATCH + 5
_GAP = 14
_WIDEST_NAME = 190
_MOST_LISTED = 2000
_CENTRED = Qt.AlignmentFlag.AlignVCenter
_PAUSE_MS = 200  # the shares wait for the end of a gesture
_METRIC_OF_NAME = {
    **{pattern.label: pattern.key for pattern in Pattern},
    **{state.label: state.key for state in STATES},
}


class Entry(NamedTuple):
    name: str  # of a region, a category, a wait pattern or a state
    label: str
    colour: int
    share: float | None

    @property
    def share_text(self) -> str:
        if self.share is None:
            return ""
        return f"{self.share:.0%}" if self.share >= 0.0095 else "<1%"


class Legend(QWidget):
    range_wanted = Signal()  # the user has clicked the colour scale

    def __init__(self, canvas: Canvas, selector: Selector) -> None:
        super().__init__()
        self._canvas = canvas
        self._selector = selector
        self.entries: list[tuple[QRect, str]] = []  # each name that was painted, and where
        self.list = QListWidget(self)
        self.list.setWindowFlags(Qt.WindowType.Popup)
        self.list.itemClicked.connect(self._choose_listed)
        self._shares: dict[str, float] = {}
        self._shares_of: object = None
        self._job = LatestJob(self)
        self._timer = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._timer.timeout.connect(self.compute_shares)
        self.setFixedHeight(self.fontMetrics().height() + 9)
        self.setMouseTracking(True)
        # The connection is queued, since a scene may arrive in the middle of the canvas's painting.
        canvas.scene_changed.connect(self._follow_scene, Qt.ConnectionType.QueuedConnection)

    def arrows_note(self) -> str:
        arrows = self._canvas.scene.arrows if self._canvas.scene else None
        if arrows is None or arrows.in_view == 0:
            return ""
        noun = "arrow" if (arrows.send < 0).any() else "message"  # some are launches
        if hidden := arrows.in_view - len(arrows.send):
            return f"The {len(arrows.send)} slowest {noun}s; {hidden:,} hidden"
        return counted(arrows.in_view, noun)

    def all_entries(self) -> list[Entry]:
        """The largest first. Waits and states come before all else: when they are painted, they are the point."""
        scene = self._canvas.scene
        if scene is None:
            return []
        shares = self._shares if self._shares_of == _subject(scene) else {}
        categories = scene.request.shades.categories
        category_shares: dict[str, float] = defaultdict(float)
        for name, category in zip(scene.request.trace.names, categories, strict=False):
            category_shares[category] += shares.get(name, 0)
        entries = {}
        for name_id in scene.names_in_view():
            colour = scene.request.shades.full_colour(name_id)
            if name_id < len(categories):
                category = categories[name_id]
                entries[category] = Entry(category, category, colour, category_shares[category] if shares else None)
            else:
                name = scene.names[name_id]
                entries[name] = Entry(name, scene.short_name(name_id), colour, shares.get(name))
        return sorted(entries.values(), key=lambda entry: (entry.name not in _METRIC_OF_NAME, -(entry.share or 0)))

    def compute_shares(self) -> None:
        """A pixel shows only its largest region, so the shares come from the events."""
        scene = self._canvas.scene
        if scene is None or self._shares_of == _subject(scene) or self._job.busy:
            return
        self._timer.stop()
        request = scene.request
        scope = Scope(request.zoom, frozenset(np.flatnonzero(request.lanes.own_lane != NO_LANE).tolist()))
        painted = [scene.names[each] for each in scene.names_in_view() if each >= len(request.trace.names)]
        self._job.submit(partial(_shares, request.trace, scope, painted), partial(self._take_shares, _subject(scene)))

    def paintEvent(self, event: QPaintEvent) -> None:
        scene = self._canvas.scene
        self.entries = []
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme().surface))
            if scene is None:
                return
            painter.setFont(smaller(self.font()))
            note = self.arrows_note()
            right_limit = self.width() - painter.fontMetrics().horizontalAdvance(f"{note}  +000 more") - 2 * _GAP
            if scene.gradient:
                self._paint_gradient(painter, scene.gradient, right_limit)
            else:
                self._paint_names(painter, right_limit)
            painter.setPen(QColor(theme().muted))
            painter.drawText(self.rect().adjusted(0, 0, -TEXT_MARGIN, 0), _CENTRED | Qt.AlignmentFlag.AlignRight, note)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        has_scale = self._canvas.scene is not None and self._canvas.scene.gradient is not None
        text = self._name_at(event) or ("Click to set the range of the colours" if has_scale else "Click to list all")
        QToolTip.showText(event.globalPosition().toPoint(), tooltip(text), self)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if name := self._name_at(event):
            self._choose(name)
        elif self._canvas.scene and self._canvas.scene.gradient:
            self.range_wanted.emit()
        else:
            self._open_in_full(event)

    def _follow_scene(self) -> None:
        self._job.cancel()
        self._timer.start()
        self.update()

    def _take_shares(self, subject: object, shares: dict[str, float]) -> None:
        self._shares_of = subject
        self._shares = shares
        self.update()

    def _open_in_full(self, event: QMouseEvent) -> None:
        self.list.clear()
        for entry in self.all_entries()[:_MOST_LISTED]:
            swatch = QPixmap(_SWATCH + 2, _SWATCH + 2)
            swatch.fill(QColor(entry.colour))
            item = QListWidgetItem(QIcon(swatch), f"{entry.share_text:>4}  {entry.label}", self.list)
            item.setData(Qt.ItemDataRole.UserRole, entry.name)
            item.setToolTip(tooltip(entry.name))
        self.list.resize(420, min(self.list.count() * self.list.sizeHintForRow(0) + 8, 420))
        corner = self.mapToGlobal(event.position().toPoint())
        self.list.move(corner.x() - self.list.width() // 2, corner.y() - self.list.height() - 12)
        self.list.show()

    def _choose_listed(self, item: QListWidgetItem) -> None:
        self.list.hide()
        self._choose(item.data(Qt.ItemDataRole.UserRole))

    def _choose(self, name: str) -> None:
        """A region selects its calls, and a wait pattern or a state selects that metric."""
        trace = self._canvas.history.trace
        if trace and name in trace.name_ids:
            self._selector.change(calls=Calls(() if name == trace.path_name(ROOT) else (name,), rooted=False))
        elif name in _METRIC_OF_NAME:
            self._selector.change(metric=_METRIC_OF_NAME[name])

    def _paint_gradient(self, painter: QPainter, gradient: Gradient, right_limit: int) -> None:
        area = QRect(TEXT_MARGIN, 0, right_limit - TEXT_MARGIN, self.height())
        low = show_over_time(gradient.metric, gradient.low)
        high = show_over_time(gradient.metric, gradient.high)
        paint_scale(painter, area, gradient.metric.label, low, high)

    def _paint_names(self, painter: QPainter, right_limit: int) -> None:
        metrics = painter.fontMetrics()
        height = self.height()
        all_entries = self.all_entries()
        x = TEXT_MARGIN
        for entry in all_entries:
            text = metrics.elidedText(entry.label, Qt.TextElideMode.ElideMiddle, _WIDEST_NAME)
            name_width = metrics.horizontalAdvance(f"{text} ")
            area = QRect(x, 0, _NAME_INDENT + name_width + metrics.horizontalAdvance(entry.share_text), height)
            if area.right() > right_limit:
                break
            painter.fillRect(x, (height - _SWATCH) // 2, _SWATCH, _SWATCH, QColor(entry.colour))
            painter.setPen(QColor(theme().text))
            painter.drawText(area.adjusted(_NAME_INDENT, 0, 4, 0), _CENTRED, text)
            painter.setPen(QColor(theme().muted))
            painter.drawText(area.adjusted(_NAME_INDENT + name_width, 0, 4, 0), _CENTRED, entry.share_text)
            self.entries.append((area, entry.name))
            x = area.right() + _GAP
        if left_out := len(all_entries) - len(self.entries):
            painter.setPen(QColor(theme().muted if self._canvas.figure_ratio else theme().accent))
            painter.drawText(QRect(x, 0, self.width(), height), _CENTRED, f"+{left_out} more")

    def _name_at(self, event: QMouseEvent) -> str | None:
        return next((name for area, name in self.entries if area.contains(event.position().toPoint())), None)


def _subject(scene: Scene) -> object:
    """All that the shares depend on. It does not keep the trace alive."""
    request = scene.request
    return (
        id(request.trace),
        request.zoom,
        (request.lanes.own_lane != NO_LANE).tobytes(),
        request.metric,
        request.colour,
    )


def _shares(trace: Trace, scope: Scope, waits_and_states: list[str]) -> dict[str, float]:
    profile = Profile(trace, scope)
    seconds = np.nan_to_num(profile.values(find_metric(trace, "time"), groups.by_name(trace)))
    amounts = dict(zip(trace.names, seconds.tolist(), strict=True))
    amounts |= {name: profile.total(find_metric(trace, _METRIC_OF_NAME[name])) for name in waits_and_states}
    total = profile.values(find_metric(trace, "time"), groups.all_but_lanes(trace))[0] or seconds.sum() or 1
    return {name: amount / total for name, amount in amounts.items() if np.isfinite(amount)}
