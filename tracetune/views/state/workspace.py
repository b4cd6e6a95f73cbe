"""Creates the window's models and connects them. A widget is handed only the models that it needs."""

from typing import TypeVar, get_type_hints

from PySide6.QtCore import QObject

from tracetune.views.state.chart_inputs import ChartInputs
from tracetune.views.state.current_results import CurrentResults
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.diagnosis import Diagnosis
from tracetune.views.state.history import History
from tracetune.views.state.open_runs import OpenRuns
from tracetune.views.state.requests import WindowRequests
from tracetune.views.state.selector import Selector
from tracetune.views.state.stepper import Stepper
from tracetune.views.state.view_editor import ViewEditor
from tracetune.views.state.zoomer import Zoomer

Widget = TypeVar("Widget")


class Workspace:
    def __init__(self, parent: QObject) -> None:
        # Qt calls slots in the order in which they were connected. The models are made before any widget, so they are
        # up to date by the time that a widget hears of a change.

        # What the user has chosen.
        self.history = History(parent)
        self.current_view = CurrentView(parent)
        self.runs = OpenRuns(self.history, self.current_view, parent)

        # What is computed from that.
        self.results = CurrentResults(self.history, self.current_view, parent)
        self.chart_inputs = ChartInputs(self.history, self.runs, self.current_view)
        self.diagnosis = Diagnosis(self.history, self.runs, self.current_view, self._is_computing, parent)

        # The ways to change it.
        self.stepper = Stepper(self.history, self.results, self.runs, parent)
        self.selector = Selector(self.history, self.stepper, self.current_view)
        self.zoomer = Zoomer(self.history, self.stepper)
        self.view_editor = ViewEditor(self.current_view, self.history, self.selector)
        self.requests = WindowRequests(parent)

        self.runs.closed.connect(self.stepper.forget_instances)

    def create(self, widget_class: type[Widget], *extras: object) -> Widget:
        """Create a widget, and pass each argument of its constructor the model or the extra of the annotated class.

        For example, `def __init__(self, kind: PaneKind, selector: Selector)` gets the `PaneKind` among the extras,
        and `self.selector`. This is how the window creates the panes without knowing what each of them needs.
        """
        offered = [*vars(self).values(), *extras]
        parameters = get_type_hints(widget_class.__init__)
        parameters.pop("return", None)
        arguments = {}
        for name, wanted_class in parameters.items():
            matches = [candidate for candidate in offered if isinstance(candidate, wanted_class)]
            if not matches:
                raise TypeError(f"{widget_class.__name__} asks for {name}: {wanted_class}, which is not a model")
            arguments[name] = matches[0]
        return widget_class(**arguments)

    def _is_computing(self) -> bool:
        return self.results.is_computing or self.stepper.is_searching
