"""What lies under the pointer."""

import numpy as np
from PySide6.QtCore import QPointF

from tracetune.analyses.charts.over_time import show_over_time
from tracetune.analyses.contents.markers import markers_of
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.sheets.details import Section, call_facts, message_section, path_text, wait_section
from tracetune.analyses.timeline.frames import NOTHING
from tracetune.analyses.timeline.timeline import Box, box_at
from tracetune.analyses.trees.call_trees import source_of
from tracetune.analyses.waits.causes import wait_within
from tracetune.basics.units import Unit, show
from tracetune.traces.codes import CounterMode
from tracetune.views.timeline.canvas import Canvas
from tracetune.views.timeline.lanes import Lanes
from tracetune.views.timeline.picture import arrow_ends
from tracetune.views.timeline.scene import Scene

_NEAR = 3  # pixels within which a thin box or an arrow counts as hit


def _shared(lanes: Lanes) -> list[str]:
    text = f"The most unusual of the {lanes.sharing} locations in this row. Ctrl and the wheel part them."
    return [text] * (lanes.sharing > 1)


def box_under(canvas: Canvas, position: QPointF) -> Box | None:
    """The box that was drawn there, which is not always the one at that exact tick."""
    if (spot := _spot(canvas, position)) is None:
        return None
    scene, lane, column = spot
    request, names = scene.request, scene.regions[lane - scene.request.visible.start]
    near = sorted(
        range(max(column - _NEAR, 0), min(column + _NEAR + 1, len(names))), key=lambda each: abs(each - column)
    )
    for each in near:
        if names[each] != NOTHING:
            ticks = request.view.length / request.columns
            pixel = Window(request.view.start + each * ticks, request.view.start + (each + 1) * ticks)
            return box_at(request.trace, request.lanes.lane(lane), pixel, int(names[each]))
    return None


def sections_under(canvas: Canvas, position: QPointF) -> list[Section]:
    geometry, trace = canvas.layout_now(), canvas.workspace.trace
    if geometry is None or trace is None or (lane := geometry.lane_at(position.y())) is None:
        return []
    if position.x() < geometry.area.left():
        location = int(geometry.lanes.location[lane])
        damage = (
            ["Its events are incomplete; see the warnings in Details."] if trace.locations.damaged[location] else []
        )
        return [
            Section(
                trace.location_name(location),
                [*damage, *_shared(geometry.lanes), "Click to filter; Ctrl or Shift adds rows."],
            )
        ]
    if (spot := _spot(canvas, position)) is None:
        return []
    scene, lane, column = spot
    near = [text for moment, text in markers_of(trace) if abs(geometry.x_of(moment) - position.x()) <= 2 * _NEAR]
    sections = [Section("Marker", near[:8])] if near else []
    if (curve := scene.curves.get(lane)) and np.isfinite(curve.values[column]):
        is_total = trace.counters.mode[curve.counter] == CounterMode.CUMULATIVE
        value = f"{show(curve.values[column], Unit.COUNT)} {trace.counters.unit[curve.counter].strip('#')}".strip()
        sections.append(
            Section(trace.counters.name[curve.counter], facts=[("Change per second" if is_total else "Level", value)])
        )
    if (scale := scene.gradient) and np.isfinite(
        value_there := scale.values[lane - scene.request.visible.start, column]
    ):
        sections.append(Section(f"{scale.metric.label}: {show_over_time(scale.metric, value_there)}"))
    sections += [Section("A shared row", notes) for notes in [_shared(geometry.lanes)] if notes]
    if box := box_under(canvas, position):
        callers = path_text(trace.path_names(box.path)[:-1])
        notes = [
            f"in {callers}" if callers else "",
            source_of(trace, box.path),
            "" if box.call else "Inherited from the forking thread.",
        ]
        facts = call_facts(trace, box.location, box.call) if box.call else []
        sections.append(Section(trace.path_name(box.path), [note for note in notes if note], facts))
        moment = Window(geometry.ticks_at(position.x() - 1), geometry.ticks_at(position.x() + 1))
        waited = Window(max(moment.start, box.call.start), min(moment.end, box.call.end)) if box.call else None
        if waited and canvas.workspace.results and (wait := wait_within(trace, box.location, waited)) is not None:
            sections.append(wait_section(trace, wait))
    point = (position.x() - geometry.area.left(), position.y() - geometry.area.top() + geometry.scroll)
    if (send := _send_near(scene, *point)) is not None:
        sections.append(message_section(trace, send))
    return sections


def _spot(canvas: Canvas, position: QPointF) -> tuple[Scene, int, int] | None:
    """The scene, and the lane and column in it. None while the picture lags behind the view."""
    scene, geometry = canvas.scene, canvas.layout_now()
    if (
        scene is None
        or geometry is None
        or (scene.request.view, scene.request.lanes) != (geometry.view, geometry.lanes)
    ):
        return None
    lane = geometry.lane_at(position.y())
    column = int((position.x() - geometry.area.left()) * scene.request.pixel_ratio)
    if lane is None or lane not in scene.request.visible or not 0 <= column < scene.request.columns:
        return None
    return scene, lane, column


def _send_near(scene: Scene, x: float, y: float) -> int | None:
    x0, y0, x1, y1 = arrow_ends(scene)
    if scene.arrows is None or len(x0) == 0:
        return None
    dx, dy = x1 - x0, y1 - y0
    along = np.clip(((x - x0) * dx + (y - y0) * dy) / np.maximum(dx**2 + dy**2, 1e-9), 0, 1)
    distances = np.hypot(x0 + along * dx - x, y0 + along * dy - y)
    return int(scene.arrows.send[distances.argmin()]) if distances.min() <= _NEAR else None
