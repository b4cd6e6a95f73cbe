"""The timeline's pane: overview, lanes and legend, and the actions that move them."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QVBoxLayout, QWidget

from tracetune.views.state.workspace import Workspace
from tracetune.views.style.text import plain_label
from tracetune.views.timeline.canvas import Canvas
from tracetune.views.timeline.legend import Legend
from tracetune.views.timeline.overview import Overview
from tracetune.views.timeline.pointer import Pointer
from tracetune.views.widgets.pane import Pane, make_action, tool_button

_ZOOM_STEP = 1.5
_PAN_STEP = 0.2


class TimelinePane(Pane):
    has_table = False

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Timeline", workspace)
        self.canvas = canvas = Canvas(workspace)
        self.overview, self.legend = Overview(canvas), Legend(canvas)
        content = QWidget()
        layout = QVBoxLayout(content)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for part in (self.overview, canvas, self.legend):
            layout.addWidget(part)
        self.set_content(content)
        # The right button pans, so the menu waits for a release without a drag.
        canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        canvas.viewport().setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.pointer = Pointer(canvas)
        self.pointer.menu_wanted.connect(lambda: self.menu.popup(self.cursor().pos()))

        self.previous = make_action(self, "Previous instance", lambda: workspace.step(-1), "P [", "previous")
        self.next = make_action(self, "Next instance", lambda: workspace.step(1), "N ]", "next")
        zoom_in = make_action(self, "Zoom in", lambda: workspace.zoom_by(_ZOOM_STEP), "W + =", "zoom-in")
        zoom_out = make_action(self, "Zoom out", lambda: workspace.zoom_by(1 / _ZOOM_STEP), "S -", "zoom-out")
        fit = make_action(self, "Fit the whole run", workspace.fit, "F", "fit")
        self.stacks = make_action(self, "Expand call stacks", self._toggle_stacks, "E", "stacks")
        self.arrows = make_action(
            self, "Show messages", lambda: self._set(messages=self.arrows.isChecked()), "M", "arrows"
        )
        self.patterns = make_action(self, "Colour by wait pattern", lambda: self._colour_by("waits"), "T", "waits")
        self.critical_path = make_action(
            self, "Show the critical path", lambda: self._set(critical_path=self.critical_path.isChecked()), "K", "path"
        )
        self.gradient = make_action(
            self, "Colour by the selected metric", lambda: self._colour_by("metric"), "G", "gradient"
        )
        self.follow = make_action(self, "Follow the cause", workspace.follow_cause, "C")
        self.sort = make_action(
            self, "Sort the rows by the selected metric", lambda: self._set(sort=self.sort.isChecked()), "O", "sort"
        )
        toggles = (self.sort, self.stacks, self.arrows, self.patterns, self.gradient, self.critical_path)
        for action in toggles:
            action.setCheckable(True)
        self.timeline_actions = [
            *(self.next, self.previous, self.follow, zoom_in, zoom_out),
            make_action(self, "Pan left", lambda: workspace.pan_by(-_PAN_STEP), "A"),
            make_action(self, "Pan right", lambda: workspace.pan_by(_PAN_STEP), "D"),
            fit,
            make_action(self, "Zoom to the marked call or the filter", workspace.zoom_to_selection, "Z"),
            *toggles,
        ]

        self.position = plain_label(role="muted")
        self._follow_button = tool_button(self.follow)
        self._follow_button.setProperty("role", "chip")
        self.tools.addStretch()
        self.tools.addWidget(self._follow_button)
        self.tools.addSpacing(8)
        for widget in (self.position, tool_button(self.previous), tool_button(self.next)):
            self.tools.addWidget(widget)
        self.tools.addSpacing(14)
        for action in (zoom_out, zoom_in, fit, *toggles):
            self.tools.addWidget(tool_button(action))
        workspace.state_changed.connect(self._refresh)
        workspace.view_changed.connect(self._refresh)
        workspace.results_changed.connect(self._refresh)
        canvas.layout_changed.connect(lambda: self.stacks.setChecked(bool(canvas.expanded)))
        self._refresh()

    def _set(self, **changes: object) -> None:
        self.workspace.set_options("timeline", **changes)

    def _colour_by(self, what: str) -> None:
        self._set(colour="regions" if self.workspace.view.timeline.colour == what else what)

    def _toggle_stacks(self) -> None:
        trace = self.workspace.trace
        self.canvas.set_expanded(set(range(len(trace.locations))) if trace and not self.canvas.expanded else set())

    def _refresh(self) -> None:
        state, options = self.workspace.state, self.workspace.view.timeline
        self.sort.setChecked(options.sort)
        self.arrows.setChecked(options.messages)
        self.critical_path.setChecked(options.critical_path)
        self.patterns.setChecked(options.colour == "waits")
        self.gradient.setChecked(options.colour == "metric")
        mark = state.mark if state else None
        rank = mark.rank if mark else None
        can_step = state is not None and state.selection.points_at_something
        self.position.setText(
            f"Instance {rank + 1:,} of {mark.count:,}, worst first" if mark and rank is not None else ""
        )
        self.follow.setEnabled(self.workspace.marked_wait is not None)
        self._follow_button.setVisible(self.follow.isEnabled())
        self.previous.setEnabled(can_step and bool(rank))
        self.next.setEnabled(can_step and (mark is None or rank is None or rank + 1 < mark.count))
