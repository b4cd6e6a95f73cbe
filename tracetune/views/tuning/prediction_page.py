"""The page that picks a version for an input from a profile of the machine."""

from functools import partial

from PySide6.QtWidgets import QCheckBox

from tracetune.tuning.experiments.experiment import EXAMPLES, Experiment, load_experiment
from tracetune.tuning.predicting.choosing import predict, ranking_sheet
from tracetune.views.tuning.draft import ExperimentDraft
from tracetune.views.tuning.method_page import MethodPage, Summary, Work
from tracetune.views.tuning.table import SheetTable

_COLUMNS = {
    "work": "Work",
    "predicted_speedup": "Predicted speed-up",
    "calls_to_repay": "Calls that repay it",
    "measured_speedup": "In one run",
    "version": "Version",
}


class PredictionPage(MethodPage):
    title = "Prediction"
    invitation = "Pick a version without a search"
    about = (
        "Each version is timed once for this machine, on a reference input. The program estimates each one's work on "
        "your input, and the best speed over work wins, if the expected calls repay its conversion."
    )

    def __init__(self, draft: ExperimentDraft) -> None:
        super().__init__(draft)
        self.fresh = QCheckBox("Measure the machine again")
        self.add_input("", self.fresh)
        self.table = SheetTable(_COLUMNS)
        self.set_content(self.table)

    def load_example(self) -> Experiment:
        return load_experiment(EXAMPLES / "blocked.toml")

    def work_on(self, experiment: Experiment) -> Work:
        return partial(predict, experiment, fresh=self.fresh.isChecked(), proves=True, traces=True)

    def show_details(self, summary: Summary) -> None:
        self.table.show_sheet(ranking_sheet(summary["ranking"]))
        self.table.scrollToTop()
