"""The panes of the three coupled trees: metrics, calls and system. A choice in one changes the others' numbers."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QButtonGroup,
    QMenu,
    QToolButton,
)

from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.code.probes import functions_to_probe
from tracetune.analyses.sheets.results import Trees
from tracetune.analyses.trees.base import TOP, Numbers, Tree
from tracetune.analyses.trees.call_trees import CALL_TREES
from tracetune.analyses.trees.columns import OF_THE_SELECTED
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.saved_views.panes import CallOptions
from tracetune.views.state.current_results import CurrentResults
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.requests import WindowRequests
from tracetune.views.state.selector import Selector
from tracetune.views.style.text import button_text
from tracetune.views.trees.base import DEEPEST_UNASKED, TreePane
from tracetune.views.trees.model import FIRST_NUMBER_COLUMN
from tracetune.views.widgets.naming_menu import fill_naming_menu
from tracetune.views.widgets.pane import make_action


class MetricPane(TreePane):
    def tree_of(self, trees: Trees) -> Tree:
        return trees.metrics


class CallPane(TreePane):
    def __init__(
        self,
        kind: PaneKind,
        history: History,
        current_view: CurrentView,
        results: CurrentResults,
        selector: Selector,
        requests: WindowRequests,
    ) -> None:
        super().__init__(kind, history, current_view, results, selector)
        self._requests = requests
        self.view.sortByColumn(FIRST_NUMBER_COLUMN, Qt.SortOrder.DescendingOrder)
        self._last_metric = "time"
        self.modes = QButtonGroup(self)
        for position, mode in enumerate(CALL_TREES):
            button = self._make_mode_button(mode)
            self.modes.addButton(button)
            self.tools.insertWidget(position, button)
        self.modes.buttonClicked.connect(
            lambda button: current_view.set_options(CallOptions, mode=button.text().lower())
        )
        self.tune_action = make_action(self, "Tune this", self._tune)
        self.menu.insertAction(self.menu.actions()[0], self.tune_action)
        self.probe_action = make_action(self, "Trace these exactly…", self._ask_for_probes)
        self.menu.insertAction(self.menu.actions()[1], self.probe_action)
        self.columns_menu = QMenu("Columns", self)
        self.columns_menu.aboutToShow.connect(self._fill_columns_menu)
        self._naming_menu = QMenu("Name these calls by", self)
        self.menu.insertMenu(self.menu.actions()[2], self._naming_menu)
        self.menu.insertMenu(self.menu.actions()[3], self.columns_menu)
        header = self.view.header()
        header.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        header.customContextMenuRequested.connect(lambda point: self.columns_menu.popup(header.mapToGlobal(point)))
        self.menu.aboutToShow.connect(self._enable_actions)
        self._current_view.changed.connect(self._follow_view)
        self._results.changed.connect(self._follow_metric)

    def tree_of(self, trees: Trees) -> Tree:
        return trees.calls

    def _mode(self) -> str:
        """The name of the call tree that is shown, as on its button."""
        return self._current_view.options(CallOptions).mode.capitalize()

    def _make_mode_button(self, mode: str) -> QToolButton:
        button = QToolButton()
        button.setProperty("role", "segment")
        button.setText(mode)
        button.setCheckable(True)
        button.setChecked(mode == self._mode())
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        return button

    def _enable_actions(self) -> None:
        state = self._history.state
        self.tune_action.setEnabled(state is not None and state.selection.calls is not None)
        self.probe_action.setEnabled(bool(self._functions_to_probe()))
        calls = state.selection.calls if state else None
        fill_naming_menu(self._naming_menu, self._history.trace, calls, self._requests)

    def _fill_columns_menu(self) -> None:
        self.columns_menu.clear()
        trace = self._history.trace
        if trace is None:
            return
        chosen = self._current_view.options(CallOptions).columns
        metrics = {
            key: metric.label for key, metric in metrics_of(trace).items() if metric.relevant and not metric.unavailable
        }
        for key, label in (OF_THE_SELECTED | metrics).items():
            toggled = tuple(each for each in chosen if each != key) if key in chosen else (*chosen, key)
            choose = partial(self._current_view.set_options, CallOptions, columns=toggled)
            action = make_action(self.columns_menu, button_text(label), choose)
            action.setCheckable(True)
            action.setChecked(key in chosen)
            self.columns_menu.addAction(action)

    def _functions_to_probe(self) -> list[str]:
        state = self._history.state
        if state is None or state.selection.calls is None:
            return []
        return functions_to_probe(state.run.trace, state.selection.calls)

    def _ask_for_probes(self) -> None:
        self._requests.probes_wanted.emit(self._functions_to_probe())

    def _tune(self) -> None:
        state = self._history.state
        if state is None or state.selection.calls is None:
            return
        paths = state.selection.calls.paths(state.run.trace)
        if len(paths):
            self._requests.experiment_wanted.emit(int(paths[0]))

    def _follow_view(self) -> None:
        for button in self.modes.buttons():
            button.setChecked(button.text() == self._mode())
        self.view.viewport().update()

    def _follow_metric(self) -> None:
        """When the user picks another metric and has selected no calls, this opens that metric's hot path."""
        results = self._results.latest
        tree, numbers = self.model.tree, self.model.numbers
        if not (results and tree and numbers) or results.selection.metric == self._last_metric:
            return
        self._last_metric = results.selection.metric
        if results.selection.calls is None and self._mode() == "Top-down":
            hot_path = tree.hot_path(numbers, TOP, self.model.shows)
            self.view.scrollTo(self._open(hot_path[:DEEPEST_UNASKED]))


class SystemPane(TreePane):
    def tree_of(self, trees: Trees) -> Tree:
        return trees.system

    def open_initially(self, tree: Tree, numbers: Numbers) -> None:
        self._open_where(lambda _: True)
