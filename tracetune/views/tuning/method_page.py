"""What the pages for libraries share. Each carries out one method on the draft's experiment, and shows its summary."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QWidget

from tracetune.basics.progress import Progress
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.running.commands import Control
from tracetune.views.style.text import plain_label
from tracetune.views.tuning.draft import ExperimentDraft
from tracetune.views.tuning.page import Page
from tracetune.views.tuning.parts import button

Summary = dict[str, Any]  # as the method's command prints it in JSON
Work = Callable[[Control, Progress], Summary]


class MethodPage(Page):
    def __init__(self, draft: ExperimentDraft) -> None:
        super().__init__(draft)
        self.summary: Summary = {}
        self.example = button("Example", self.guarding(lambda: self.begin(self.load_example())))
        self.tools.addWidget(self.example)
        self.compare = self.offer(button("Compare the traces", self._compare, "primary"))
        self._inputs: list[QWidget] = [self.example]
        self.shown_with_results: list[QWidget] = []
        self.show_invitation()

    def load_example(self) -> Experiment:
        """Puts the page's example into its own fields, and returns the experiment. The shared form stays as it is."""
        raise NotImplementedError

    def work_on(self, experiment: Experiment) -> Work:
        """Reads the page's fields, and returns what is to run on another thread."""
        raise NotImplementedError

    def show_details(self, summary: Summary) -> None:
        raise NotImplementedError

    @property
    def proof(self) -> Summary | None:
        return self.summary.get("proof")

    def add_input(self, label: str, widget: QWidget) -> None:
        self.tools.addWidget(plain_label(f"  {label}", "muted"))
        self.tools.addWidget(widget)
        self._inputs.append(widget)

    def set_content(self, content: QWidget) -> None:
        super().set_content(content)
        self.shown_with_results.append(content)
        self.refresh()

    def begin(self, experiment: Experiment) -> None:
        work = self.work_on(experiment)
        self.summary = {}
        self.show_invitation()
        self.task.start("Preparing", lambda: work(self.task.control, self.task.report_progress), self._show_summary)

    def refresh(self) -> None:
        super().refresh()
        self.compare.setVisible(bool(self._traces()))
        for widget in self.shown_with_results:
            widget.setVisible(bool(self.summary))
        for widget in self._inputs:
            widget.setEnabled(not self.task.busy)

    def _show_summary(self, summary: Summary) -> None:
        self.summary = summary
        self.show_headline(summary["headline"], " ".join([summary["explanation"], *summary["notes"]]))
        self.show_details(summary)

    def _traces(self) -> list[Path]:
        """The baseline's and the winner's, or none."""
        proof = self.proof
        if not (proof and proof["improved"] and all(proof["traces"].values())):
            return []
        return [Path(path) for path in proof["traces"].values()]

    def _compare(self) -> None:
        self.traces_wanted.emit(self._traces())
