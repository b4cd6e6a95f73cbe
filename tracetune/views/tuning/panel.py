"""The tuning panel, a window beside the main one."""

from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QTabWidget, QWidget

from tracetune.tuning.experiments.experiment import Experiment
from tracetune.views.tuning.dispatch_page import DispatchPage
from tracetune.views.tuning.experiment_page import ExperimentPage
from tracetune.views.tuning.knowledge_page import KnowledgePage
from tracetune.views.tuning.page import Page
from tracetune.views.tuning.run_pages import LivePage, VersionsPage

_FURTHER_PAGES = (DispatchPage, VersionsPage, LivePage, KnowledgePage)  # each works on the experiment in the form
_USUAL_SIZE = QSize(1320, 860)


class TuningPanel(QTabWidget):
    traces_wanted = Signal(object)  # paths; several are compared with the first

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowFlag(Qt.WindowType.Window)
        self.setWindowTitle("Tuning – tracetune")
        self.setDocumentMode(True)
        self.tabBar().setDrawBase(False)
        self.tabBar().setExpanding(False)
        self.resize(_USUAL_SIZE.boundedTo(self.screen().availableSize() - QSize(30, 50)))
        self.experiment = ExperimentPage()
        self.pages: list[Page] = [self.experiment, *(kind(self.experiment) for kind in _FURTHER_PAGES)]
        for page in self.pages:
            self.addTab(page, page.title)
            page.wanted.connect(partial(self.setCurrentWidget, page))
            page.traces_wanted.connect(self.traces_wanted)

    def present(self, experiment: Experiment | None = None) -> None:
        if experiment:
            self.setCurrentWidget(self.experiment)
            self.experiment.show_experiment(experiment)
        self.show()
        self.raise_()
        self.activateWindow()

    def shut_down(self) -> None:
        for page in self.pages:
            page.task.shut_down()
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        """What was running can be resumed."""
        for page in self.pages:
            page.task.stop()
        super().closeEvent(event)
