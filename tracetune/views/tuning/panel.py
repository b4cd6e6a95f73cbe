"""The tuning panel, a window beside the main one. It knows nothing of that window, and speaks to it by a signal."""

from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QTabWidget, QWidget

from tracetune.tuning.codelets.offering import Offer
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.toolchain.compilers import changes_results
from tracetune.views.tuning.codelet_page import CodeletPage
from tracetune.views.tuning.datasets_page import DatasetsPage
from tracetune.views.tuning.dispatch_page import DispatchPage
from tracetune.views.tuning.draft import ExperimentDraft
from tracetune.views.tuning.experiment_page import ExperimentPage
from tracetune.views.tuning.form import ExperimentForm
from tracetune.views.tuning.knowledge_page import KnowledgePage
from tracetune.views.tuning.live_page import LivePage
from tracetune.views.tuning.page import Page
from tracetune.views.tuning.plan_page import PlanPage
from tracetune.views.tuning.prediction_page import PredictionPage
from tracetune.views.tuning.versions_page import VersionsPage

# The tabs after the first. To add one, write a subclass of `Page` that takes the draft, and name it here.
_FURTHER_PAGES = (
    CodeletPage,
    PlanPage,
    PredictionPage,
    DatasetsPage,
    DispatchPage,
    VersionsPage,
    LivePage,
    KnowledgePage,
)
_NEEDS_FAST_MATH = (
    "These remedies can change the results. To try them, allow fast math, give a tolerance and press Start."
)
_USUAL_SIZE = QSize(1320, 860)
_ROOM_FOR_THE_FRAME = QSize(30, 50)


class TuningPanel(QTabWidget):
    traces_wanted = Signal(object)  # a list of paths; if there are several, the others are compared with the first

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowFlag(Qt.WindowType.Window)
        self.setWindowTitle("Tuning – tracetune")
        self.setDocumentMode(True)
        self.tabBar().setDrawBase(False)
        self.tabBar().setExpanding(False)
        self.resize(_USUAL_SIZE.boundedTo(self.screen().availableSize() - _ROOM_FOR_THE_FRAME))

        form = ExperimentForm()
        self.draft = ExperimentDraft(form.experiment, self)
        self.experiment = ExperimentPage(self.draft, form)
        self.pages: list[Page] = [self.experiment]
        self.pages += [page_class(self.draft) for page_class in _FURTHER_PAGES]
        for page in self.pages:
            self.addTab(page, page.title)
            page.traces_wanted.connect(self.traces_wanted)
        self.draft.warm_start_wanted.connect(partial(self.setCurrentWidget, self.experiment))
        self._codelet = next(page for page in self.pages if isinstance(page, CodeletPage))
        self.experiment.codelet.clicked.connect(partial(self.setCurrentWidget, self._codelet))

    def offer_codelet(self, offer: Offer) -> None:
        """For the experiment that was just put into the form."""
        if not self.draft.is_locked:
            self.experiment.offer_codelet(offer)
            self._codelet.function.setText(offer.symbol)

    def present(self, experiment: Experiment | None = None, *, is_trusted: bool = True) -> None:
        """Brings the panel to the front, with this experiment in its form if one is given."""
        if experiment:
            self.setCurrentWidget(self.experiment)
            self.draft.replace(experiment, is_trusted=is_trusted)
        self.show()
        self.raise_()
        self.activateWindow()

    def try_remedies(self, experiment: Experiment) -> None:
        """Starts an experiment whose commands come from a trace, as soon as the user has approved them."""
        was_busy = self.draft.is_locked
        self.present(experiment, is_trusted=False)
        if was_busy:
            return
        if experiment.space.fast_math or not all(map(changes_results, experiment.space.remedies)):
            self.experiment.start.click()
        else:
            self.experiment.show_problem(_NEEDS_FAST_MATH)

    def shut_down(self) -> None:
        for page in self.pages:
            page.task.shut_down()
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        """Stops all work. An experiment keeps its results, and can be resumed."""
        for page in self.pages:
            page.task.stop()
        super().closeEvent(event)
