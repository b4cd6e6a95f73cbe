"""The page that tunes one function on captured calls."""

from functools import partial

from PySide6.QtWidgets import QLineEdit

from tracetune.basics.errors import UsageError
from tracetune.tuning.codelets.searching import tune_codelet, versions_sheet
from tracetune.tuning.experiments.experiment import EXAMPLES, Experiment, Search
from tracetune.views.tuning.draft import ExperimentDraft
from tracetune.views.tuning.method_page import MethodPage, Summary, Work
from tracetune.views.tuning.run_page import WIDE
from tracetune.views.tuning.table import SheetTable

_COLUMNS = {
    "speedup": "The function",
    "predicted_gain": "The program, predicted",
    "replay": "Its replay",
    "flags": "Flags",
}


class CodeletPage(MethodPage):
    title = "Codelet"
    invitation = "Time one function, not the whole program"
    about = (
        "Name a global function of the experiment's program. Some of its calls are captured from a real run, and "
        "replayed and checked under each set of flags. The winner is then proved in the whole program."
    )

    def __init__(self, draft: ExperimentDraft) -> None:
        super().__init__(draft)
        self.function = QLineEdit()
        self.function.setPlaceholderText("multiply")
        self.function.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * WIDE))
        self.add_input("Function", self.function)
        self.table = SheetTable(_COLUMNS)
        self.set_content(self.table)

    def load_example(self) -> Experiment:
        self.function.setText("multiply")
        sources = ("power.c", "power_kernel.c")
        return Experiment("power", str(EXAMPLES), sources, args="150", search=Search(budget=20))

    def work_on(self, experiment: Experiment) -> Work:
        function = self.function.text().strip()
        if not function:
            raise UsageError("Name the function.")
        return partial(tune_codelet, experiment, function, (), traces=True)

    def show_details(self, summary: Summary) -> None:
        self.table.show_sheet(versions_sheet(summary["versions"]))
        self.table.scrollToTop()
