"""Finds and describes what lies under the pointer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF

from tracetune.analyses.charts.over_time import show_over_time
from tracetune.analyses.contents.markers import markers_of
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.sheets.call_details import call_sections, launch_section
from tracetune.analyses.sheets.details import Section, call_facts, message_section, path_text, wait_section
from tracetune.analyses.timeline.boxes import Box, box_at
from tracetune.analyses.timeline.frames import NOTHING
from tracetune.analyses.timeline.processor_states import seconds_by_state
from tracetune.analyses.trees.call_trees import path_label, source_of
from tracetune.analyses.waits.causes import wait_within
from tracetune.basics.units import Unit, show
from tracetune.traces.trace import Trace
from tracetune.views.timeline.canvas import Canvas
from tracetune.views.timeline.geometry import Geometry
from tracetune.views.timeline.lanes import Lanes
from tracetune.views.timeline.picture import arrow_ends
from tracetune.views.timeline.scene import Scene

_NEAR = 3  # pixels within which a thin box or an arrow counts as hit
_MOST_MARKERS = 8
_MOST_FACTS = 5


class _Pixel(NamedTuple):
    scene: Scene
    lane: int
    column: int

    @property
    def scene_row(self) -> int:
        """The lane's index in the scene's arrays, which hold only the visible lanes."""
        return self.lane - self.scene.request.visible.start


def box_under(canvas: Canvas, position: QPointF) -> Box | None:
    """The box that was drawn at or near this position, which is not always the call that ran at that exact tick."""
    pixel = _pixel_at(canvas, position)
    if pixel is None:
        return None
    request = pixel.scene.request
    names = pixel.scene.regions[pixel.scene_row]
    ticks_per_column = request.zoom.length / request.columns
    nearby = range(max(pixel.column - _NEAR, 0), min(pixel.column + _NEAR + 1, len(names)))
    for column in sorted(nearby, key=lambda column: abs(column - pixel.column)):
        if names[column] != NOTHING:
            start = request.zoom.start + column * ticks_per_column
            end = request.zoom.start + (column + 1) * ticks_per_column
            return box_at(request.trace, request.lanes.lane(pixel.lane), Window(start, end), int(names[column]))
    return None


def sections_under(canvas: Canvas, position: QPointF) -> list[Section]:
    """The text of the hover card, with a section for each thing at this position."""
    geometry = canvas.layout_now()
    trace = canvas.history.trace
    if geometry is None or trace is None:
        return []
    lane = geometry.lane_at(position.y())
    if lane is None:
        return []
    if position.x() < geometry.area.left():
        curve = canvas.scene.curves.get(lane) if canvas.scene else None
        if curve:
            return [Section(curve.label, [curve.note, "A right click offers more."] if curve.note else [])]
        return [_label_section(trace, geometry.lanes, lane)]
    pixel = _pixel_at(canvas, position)
    if pixel is None:
        return []

    sections = [
        _marker_section(trace, geometry, position.x()),
        _curve_section(pixel),
        _gradient_section(pixel),
    ]
    if geometry.lanes.sharing > 1:
        sections.append(Section("A shared row", [_shared_row_note(geometry.lanes)]))
    if box := box_under(canvas, position):
        sections.append(_box_section(trace, box))
        if box.call and canvas.results.latest:
            sections += [_shortened(section) for section in call_sections(trace, box.location, box.path, box.call)]
        if canvas.results.latest:  # before that, the waits would have to be found on the GUI thread
            sections.append(_wait_section(trace, box, geometry, position.x()))
    send = _send_near(pixel.scene, position.x() - geometry.area.left(), geometry.lane_y_at(position.y()))
    if send is not None:
        sections.append(message_section(trace, send) if send >= 0 else launch_section(trace, ~send))
    return [section for section in sections if section is not None]


def _shortened(section: Section) -> Section:
    """Details has the rest."""
    return replace(section, facts=section.facts[:_MOST_FACTS])


def _pixel_at(canvas: Canvas, position: QPointF) -> _Pixel | None:
    """Returns None outside the lanes, and while the picture lags behind the zoom or the layout."""
    scene = canvas.scene
    geometry = canvas.layout_now()
    if scene is None or geometry is None:
        return None
    request = scene.request
    if request.zoom != geometry.zoom or request.lanes is not geometry.lanes:
        return None
    lane = geometry.lane_at(position.y())
    column = int((position.x() - geometry.area.left()) * request.pixel_ratio)
    if lane is None or lane not in request.visible or not 0 <= column < request.columns:
        return None
    return _Pixel(scene, lane, column)


def _shared_row_note(lanes: Lanes) -> str:
    return f"The most unusual of the {lanes.sharing} locations in this row. Ctrl and the wheel part them."


def _label_section(trace: Trace, lanes: Lanes, lane: int) -> Section:
    location = int(lanes.location[lane])
    if (caption := lanes.captions.get(lane)) and caption.group:
        return Section(caption.text, ["Click to filter; the arrow folds its rows into the first, or unfolds them."])
    notes = []
    if trace.locations.damaged[location]:
        notes.append("Its events are incomplete; see the warnings in Details.")
    if trace.locations.service[location]:
        notes.append("A service thread: it is shown, but the efficiencies do not count it.")
    if lanes.sharing > 1:
        notes.append(_shared_row_note(lanes))
    notes.append("Click to filter; Ctrl or Shift adds rows. A right click offers more.")
    return Section(trace.location_name(location), notes)


def _marker_section(trace: Trace, geometry: Geometry, x: float) -> Section | None:
    texts = [text for moment, text in markers_of(trace) if abs(geometry.x_of(moment) - x) <= 2 * _NEAR]
    return Section("Marker", texts[:_MOST_MARKERS]) if texts else None


def _curve_section(pixel: _Pixel) -> Section | None:
    curve = pixel.scene.curves.get(pixel.lane)
    step = pixel.column * len(curve.values) // pixel.scene.request.columns if curve else 0
    if curve is None or not np.isfinite(curve.values[step]):
        return None
    facts = [("Value", curve.show(curve.values[step]))]
    if curve.lows is not None and curve.highs is not None and curve.note:
        facts += [("Lowest", curve.show(curve.lows[step])), ("Highest", curve.show(curve.highs[step]))]
    return Section(curve.label, [f"It shows {curve.note}."] if curve.note else [], facts)


def _gradient_section(pixel: _Pixel) -> Section | None:
    gradient = pixel.scene.gradient
    if gradient is None:
        return None
    value = gradient.values[pixel.scene_row, pixel.column]
    if not np.isfinite(value):
        return None
    return Section(f"{gradient.metric.label}: {show_over_time(gradient.metric, value)}")


def _box_section(trace: Trace, box: Box) -> Section:
    name = path_label(trace, box.path)
    title = name.replace(trace.path_name(box.path), trace.short_name(trace.path_name(box.path)))
    notes = [] if title == name else [name]
    if callers := path_text(trace.path_names(box.path)[:-1]):
        notes.append(f"in {callers}")
    if source := source_of(trace, box.path):
        notes.append(source)
    if box.call is None:
        notes.append("Inherited from the forking thread.")
        return Section(title, notes)
    facts = call_facts(trace, box.location, box.call)
    for state, seconds in seconds_by_state(trace, box.location, box.call).items():
        facts.append((state.label, show(seconds, Unit.SECONDS)))
    return Section(title, notes, facts)


def _wait_section(trace: Trace, box: Box, geometry: Geometry, x: float) -> Section | None:
    """Describes the wait that the box's call has within a pixel of `x`, if it has one."""
    if box.call is None:
        return None
    start = max(geometry.ticks_at(x - 1), box.call.start)
    end = min(geometry.ticks_at(x + 1), box.call.end)
    wait = wait_within(trace, box.location, Window(start, end))
    return None if wait is None else wait_section(trace, wait)


def _send_near(scene: Scene, x: float, y: float) -> int | None:
    """The send of the arrow that passes nearest to a point of the lanes, if that is near enough."""
    x0, y0, x1, y1 = arrow_ends(scene)
    if scene.arrows is None or len(x0) == 0:
        return None
    dx, dy = x1 - x0, y1 - y0
    squared_length = np.maximum(dx**2 + dy**2, 1e-9)
    # How far along each arrow its nearest point lies, from 0 at the sender to 1 at the receiver.
    along = np.clip(((x - x0) * dx + (y - y0) * dy) / squared_length, 0, 1)
    distances = np.hypot(x0 + along * dx - x, y0 + along * dy - y)
    if distances.min() <= _NEAR:
        return int(scene.arrows.send[distances.argmin()])
    return None
