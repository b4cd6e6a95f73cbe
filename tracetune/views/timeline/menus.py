"""The timeline's menus: those of a box, a row and a track, and those that add tracks and choose the colours."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QApplication, QMenu

from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.contents.roles import counter_label, working_locations
from tracetune.analyses.selection.scopes import locations_text, present_locations
from tracetune.analyses.selection.selection import Calls
from tracetune.analyses.timeline.boxes import Box
from tracetune.analyses.timeline.tracks import Curve
from tracetune.traces.codes import CounterMode
from tracetune.traces.trace import Trace
from tracetune.views.state.requests import WindowRequests
from tracetune.views.state.selector import Selector
from tracetune.views.state.state import State, with_context
from tracetune.views.state.zoomer import Zoomer
from tracetune.views.style.text import button_text
from tracetune.views.timeline import hover
from tracetune.views.timeline.canvas import Canvas
from tracetune.views.timeline.lanes import HEADING, Caption, Lanes
from tracetune.views.timeline.questions import Questions
from tracetune.views.timeline.rows import groups_in, row_order
from tracetune.views.widgets.naming_menu import fill_naming_menu
from tracetune.views.widgets.pane import make_action

_COLOURINGS = {
    "regions": "By region",
    "activity": "By activity",
    "file": "By source file",
    "library": "By library",
    "groups": "By my groups",
    "waits": "By wait pattern",
    "metric": "By the selected metric",
}
_FIRST_TRACKS = ("ipc", "useful_time", "mpi_time", "mpi_wait")


class Menus:
    def __init__(
        self, canvas: Canvas, questions: Questions, selector: Selector, zoomer: Zoomer, requests: WindowRequests
    ) -> None:
        self._canvas = canvas
        self._questions = questions
        self._selector = selector
        self._zoomer = zoomer
        self._requests = requests
        self.tracks = self._filled_when_shown("Add a track", lambda menu: self._fill_tracks(menu, under=""))
        self.colours = self._filled_when_shown("Colour", self._fill_colours)
        self.rows = self._filled_when_shown("Rows", self._fill_rows)
        self.bookmarks = self._filled_when_shown("Bookmarks", self._fill_bookmarks)

    def at(self, position: QPointF) -> QMenu:
        """The menu of whatever is there. It is empty beside the lanes."""
        menu = QMenu(self._canvas)
        state, geometry = self._canvas.history.state, self._canvas.layout_now()
        lane = geometry.lane_at(position.y()) if geometry else None
        if state is None or geometry is None or lane is None:
            return menu
        curve = self._canvas.scene.curves.get(lane) if self._canvas.scene else None
        caption = geometry.lanes.captions.get(lane, Caption())
        if curve:
            self._add_for_curve(menu, state.run.trace, curve, caption)
        if box := hover.box_under(self._canvas, position):
            self._add_for_box(menu, state, box)
        elif caption.track < 0:
            self._add_for_row(menu, state, geometry.lanes, lane)
        return menu

    def _filled_when_shown(self, title: str, fill: Callable[[QMenu], None]) -> QMenu:
        menu = QMenu(title, self._canvas)
        menu.aboutToShow.connect(menu.clear)
        menu.aboutToShow.connect(partial(fill, menu))
        return menu

    def _add_for_box(self, menu: QMenu, state: State, box: Box) -> None:
        trace = state.run.trace
        name = trace.path_name(box.path)
        region = int(trace.paths.region[box.path])
        if call := box.call:
            scope = replace(state.selection.scope, window=call)
            menu.addAction("Filter to this call", partial(self._selector.filter, scope)).setEnabled(call.length > 0)
            menu.addAction("Zoom to this call", partial(self._zoomer.zoom_to, with_context(call)))
            menu.addAction("Bookmark this call…", partial(self._questions.add_bookmark, call, trace.short_name(name)))
        file, line = trace.regions.file[region], int(trace.regions.first_line[region])
        show_code = partial(self._show_code, Calls.of_path(trace, box.path), file, line)
        menu.addAction("Show the code", show_code).setEnabled(bool(file and line))
        menu.addAction("Copy the name", partial(QApplication.clipboard().setText, name))
        menu.addAction("Add to a group of one colour…", partial(self._questions.add_to_group, name))
        fill_naming_menu(menu.addMenu("Name these calls by"), trace, Calls.of_path(trace, box.path), self._requests)

    def _show_code(self, calls: Calls, file: str, line: int) -> None:
        self._selector.change(calls=calls)
        trace = self._canvas.history.trace
        if trace and len(trace.samples):
            self._requests.code_wanted.emit(file, line)
        else:
            self._requests.pane_wanted.emit("source")

    def _add_for_row(self, menu: QMenu, state: State, lanes: Lanes, lane: int) -> None:
        trace = state.run.trace
        canvas = self._canvas
        location = int(lanes.location[lane])
        caption = lanes.captions.get(lane, Caption())
        rows = caption.group or frozenset([location])
        these = "these rows" if caption.group else "this row"
        menu.addAction(
            f"Filter to {these}", partial(self._selector.filter, replace(state.selection.scope, locations=rows))
        )
        if location in present_locations(trace, canvas.options.pinned):
            menu.addAction(f"Unpin {these}", partial(canvas.set_rows, "pinned", lambda pinned: pinned - rows))
        else:
            menu.addAction(f"Pin {these} at the top", partial(canvas.set_rows, "pinned", set(rows).union))
        menu.addAction(f"Hide {these}", partial(canvas.set_rows, "hidden", set(rows).union))
        menu.addAction("Move up", partial(self._move, trace, rows, upwards=True))
        menu.addAction("Move down", partial(self._move, trace, rows, upwards=False))
        if caption.group and lanes.depth[lane] != HEADING:
            menu.addAction("Unfold", partial(canvas.set_rows, "folded", lambda folded: folded - rows))
        for level in range(3):
            for group in groups_in(trace, row_order(trace, canvas.options), level):
                if location in group.members and len(group.members) > 1:
                    fold = partial(canvas.set_rows, "folded", set(group.members.tolist()).union)
                    menu.addAction(button_text(f"Fold {group.name}"), fold)
        self._fill_tracks(menu.addMenu(f"Add a track under {these}"), locations_text(trace, rows))
        name = caption.text if caption.group else trace.location_name(location)
        menu.addAction("Copy the name", partial(QApplication.clipboard().setText, name))

    def _move(self, trace: Trace, rows: frozenset[int], *, upwards: bool) -> None:
        """A whole process passes a whole process, and any other row the next row."""
        order = row_order(trace, self._canvas.options)[:: 1 if upwards else -1]
        is_moved = np.isin(order, list(rows))
        position = int(is_moved.argmax())
        others = order[~is_moved]
        process = trace.locations.process
        is_whole_process = not np.isin(process[others], process[order[is_moved]]).any()
        if position:
            passed = others[position - 1]
            position = int(np.argmax(process[others] == process[passed])) if is_whole_process else position - 1
        moved = np.insert(others, position, order[is_moved])[:: 1 if upwards else -1]
        items = (f"{process[location]}.{trace.locations.thread[location]}" for location in moved)
        self._canvas.set_options(order=",".join(items), sort=False)

    def _add_for_curve(self, menu: QMenu, trace: Trace, curve: Curve, caption: Caption) -> None:
        if caption.track >= 0:
            tracks = self._canvas.options.tracks
            kept = tracks[: caption.track] + tracks[caption.track + 1 :]
            menu.addAction("Remove this track", lambda: self._canvas.set_options(tracks=kept))
        can_be_read_again = trace.header.format == "OTF2" and trace.source != trace.store
        for counter in curve.counters if can_be_read_again else ():
            if trace.counters.mode[counter] == CounterMode.CUMULATIVE:
                name = trace.counters.name[counter]
                take_as_level = partial(self._requests.reading_wanted.emit, "levels")
                menu.addAction(button_text(f"{counter_label(name)} is a level", 70), partial(take_as_level, name))
                if component := name.rpartition(":::")[0]:
                    text = button_text(f"All counters of {component} are levels", 70)
                    menu.addAction(text, partial(take_as_level, f"{component}:::*"))
        menu.addSeparator()

    def _fill_tracks(self, menu: QMenu, under: str) -> None:
        trace = self._canvas.history.trace
        if trace is None:
            return
        add = partial(self._questions.add_track, under)
        menu.addAction("A formula…", partial(self._questions.ask_for_track, under))
        for name in self._canvas.current_view.view.formulas:
            menu.addAction(button_text(name), partial(add, name))
        menu.addSeparator()
        metrics = [
            each
            for each in metrics_of(trace).values()
            if each.relevant and each.varies_in_time and not each.unavailable
        ]
        for metric in sorted(metrics, key=lambda metric: metric.key not in _FIRST_TRACKS):
            if metric.key != "time" and (metric.key in _FIRST_TRACKS or metric.parent in (None, "time", "counters")):
                menu.addAction(button_text(counter_label(metric.label)), partial(add, metric.key))

    def _fill_colours(self, menu: QMenu) -> None:
        for colouring, text in _COLOURINGS.items():
            _add_choice(menu, text, self._canvas.options.colour == colouring, partial(self._colour_by, colouring))
        menu.addSeparator()
        menu.addAction("Edit my groups…", self._questions.edit_groups)
        menu.addAction("Set the range of the metric's colours…", self._questions.set_colour_range)

    def _colour_by(self, colouring: str) -> None:
        if colouring == "groups" and not self._canvas.options.groups:
            self._questions.edit_groups()
        else:
            self._canvas.set_options(colour=colouring)

    def _fill_rows(self, menu: QMenu) -> None:
        canvas, trace = self._canvas, self._canvas.history.trace
        if trace is None:
            return
        all_rows = frozenset(range(len(trace.locations)))
        menu.addAction("Fold every group", lambda: canvas.set_options(folded=locations_text(trace, all_rows)))
        menu.addAction("Unfold every group", lambda: canvas.set_options(folded=""))
        menu.addAction("Show the hidden rows", lambda: canvas.set_options(hidden="")).setEnabled(
            bool(canvas.options.hidden)
        )
        menu.addAction("Unpin all, and restore the order", lambda: canvas.set_options(pinned="", order=""))
        if working_locations(trace):
            are_shown = canvas.options.summary_rows
            _add_choice(
                menu, "Show the summary rows", are_shown, partial(self._selector.show_summary_rows, not are_shown)
            )

    def _fill_bookmarks(self, menu: QMenu) -> None:
        menu.addAction(self._questions.bookmark_action)
        for window, note in self._canvas.bookmarks():
            menu.addAction(button_text(f"Go to “{note}”"), partial(self._zoomer.zoom_to, with_context(window)))
        current_view = self._canvas.current_view
        bookmarks = current_view.view.bookmarks
        removing = menu.addMenu("Remove")
        removing.setEnabled(bool(bookmarks))
        for bookmark in bookmarks:
            view = replace(current_view.view, bookmarks=tuple(each for each in bookmarks if each is not bookmark))
            removing.addAction(button_text(bookmark.note or bookmark.window), partial(current_view.set_view, view))


def _add_choice(menu: QMenu, text: str, is_chosen: bool, choose: Callable[[], None]) -> None:
    action = make_action(menu, text, choose)
    action.setCheckable(True)
    action.setChecked(is_chosen)
    menu.addAction(action)
