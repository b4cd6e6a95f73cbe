"""Opens traces and views in the window, and reports what a run lacks of the view."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from tracetune.analyses.sheets.reports import run_names
from tracetune.app.gui.banner import Banner
from tracetune.app.gui.layout import Layout
from tracetune.app.gui.loading import Columns, Loader
from tracetune.basics.columns import items_of
from tracetune.basics.errors import TracetuneError
from tracetune.saved_views.binding import baseline_notes, bind
from tracetune.saved_views.files import load_view
from tracetune.saved_views.panes import CallOptions
from tracetune.saved_views.view import TreeOptions, View
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.open_runs import OpenRuns
from tracetune.views.state.run import Run
from tracetune.views.state.view_editor import ViewEditor
from tracetune.views.trees.base import TreePane

_MOST_NOTES_IN_BANNER = 3
_BY_INCLUSIVE_VALUE = -3  # of the flat tree: its third column, the largest first


class Opener(QObject):
    run_added = Signal(object)  # with the Run

    def __init__(
        self,
        history: History,
        runs: OpenRuns,
        current_view: CurrentView,
        view_editor: ViewEditor,
        loader: Loader,
        banner: Banner,
        layout: Layout,
    ) -> None:
        super().__init__(loader)
        self._history = history
        self._runs = runs
        self._current_view = current_view
        self._view_editor = view_editor
        self._loader = loader
        self._banner = banner
        self._layout = layout

        self.notes: tuple[str, ...] = ()  # what the shown run lacks of the view
        self._pending_view: View | None = None  # is applied once a run is open and the loader is idle
        self._awaits_first_run_of_view = False
        self._wanted_search = ""  # for the calls that the run which is being read has named anew
        loader.opened.connect(self.add_run)
        loader.idle.connect(self._apply_pending_view)

    def open_paths(self, paths: Iterable[Path], columns: Columns = None, align_clocks: bool = False) -> None:
        """Load traces in the background, and add each as a run."""
        paths = list(paths)
        if paths:
            self._banner.dismiss()
            self._loader.open(paths, columns, align_clocks)

    def add_run(self, run: Run) -> None:
        if self._awaits_first_run_of_view:
            for earlier in list(self._runs):
                self._runs.close(earlier)
            self._awaits_first_run_of_view = False
        self._runs.add(run)
        self.run_added.emit(run)
        if self._wanted_search:
            self._show_named_calls(self._wanted_search)
            self._wanted_search = ""
        self._layout.fit_to(self._runs.traces)
        self._layout.make_room_for_runs()

    def read_again(self, choice: str, item: str) -> None:
        """Read the shown run again, with an item added to one of its choices, such as a counter to `levels`."""
        if state := self._history.state:
            trace = state.run.as_recorded
            items = [*items_of(trace.header.columns, choice), item]
            self.open_paths(
                [trace.source], trace.header.columns | {choice: "+".join(items)}, state.run.has_aligned_clocks
            )
            if choice == "name_by":
                self._wanted_search = f"{item.rpartition(':')[0]}: "

    def open_view_file(self, path: Path) -> None:
        try:
            self.open_view(load_view(path))
        except TracetuneError as error:
            self._banner.show_error(str(error))

    def open_view(self, view: View) -> None:
        """Load the runs that a view names, and then apply it.

        Its runs take the place of the open ones. If none of them can be opened, nothing changes.
        """
        self._awaits_first_run_of_view = bool(view.runs)
        if view.runs:
            self.open_paths(map(Path, view.runs), view.columns, view.align_clocks)
        elif view.align_clocks and not self._loader.busy:
            unaligned = [run.trace.source for run in self._runs if not run.has_aligned_clocks]
            self.open_paths(unaligned, align_clocks=True)
        self._pending_view = view
        self._apply_pending_view()

    def apply_view(self, view: View, *, keep_filter: bool = False) -> None:
        """Apply a view to the runs that are open now."""
        if view.shown_run:
            wanted = Path(view.runs[view.shown_run - 1])
            for run in self._runs:
                if run.trace.source.absolute() == wanted:
                    self._runs.show(run)
        source_paths = self._current_view.view.source_paths | view.source_paths
        self._view_editor.apply(replace(view, source_paths=source_paths), keep_filter=keep_filter)
        self._layout.show_only(view.panes)
        self._layout.set_sizes(view.sizes)
        for key, arrangement in view.trees.items():
            if isinstance(pane := self._layout.panes.get(key), TreePane):
                pane.arrange(arrangement)
        self.report_on_run()

    def report_on_run(self) -> None:
        """Update `notes`, and show them in the banner together with the warnings of the shown run."""
        trace = self._history.trace
        view = self._current_view.view
        self.notes = bind(view, trace).notes if trace else ()
        self.notes += baseline_notes(run_names(self._runs.traces), view)
        if trace is None:
            self._banner.show_warnings("", ())
            return
        warnings = trace.header.warnings
        if self.notes:
            warnings = ("; ".join(self.notes[:_MOST_NOTES_IN_BANNER]), *warnings)
        self._banner.show_warnings(trace.name, warnings)

    def _show_named_calls(self, prefix: str) -> None:
        """The point of naming calls is to see which cost most, and the flat tree shows that."""
        columns = dict.fromkeys([*self._current_view.options(CallOptions).columns, "inclusive", "share_with_callees"])
        self._current_view.set_options(CallOptions, mode="flat", columns=tuple(columns))
        if isinstance(pane := self._layout.panes["calls"], TreePane):
            pane.arrange(TreeOptions(sorted_by=_BY_INCLUSIVE_VALUE, search=prefix))

    def _apply_pending_view(self) -> None:
        if self._loader.busy:
            return
        if self._awaits_first_run_of_view:  # none of its runs could be opened
            self._awaits_first_run_of_view = False
            self._pending_view = None
        view = self._pending_view
        if view and self._history.state:
            self._pending_view = None
            self.apply_view(view)
