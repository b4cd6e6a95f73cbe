"""The page that searches a library's marked choices, and shows their graph and the trees that were learnt."""

from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QSplitter, QTreeWidget, QTreeWidgetItem

from tracetune.overwriting import writing_output
from tracetune.tuning.experiments.experiment import EXAMPLES, Experiment, load_experiment
from tracetune.tuning.planning.planner import plan
from tracetune.views.tuning.draft import ExperimentDraft
from tracetune.views.tuning.method_page import MethodPage, Summary, Work
from tracetune.views.tuning.parts import button, text_box, titled
from tracetune.views.widgets.pane import ask_where_to_save

_METHODS = {"Dynamic programming": "dynamic", "Bandit": "bandit"}
_LEADS_TO = Qt.ItemDataRole.UserRole
_FIRST_COLUMN_DIGITS = 52


class GraphView(QTreeWidget):
    """A row is an option, and its children are the options of the choice that it leads to.

    Many ways lead to one choice, so the graph would be huge as a tree. Rows are made only when their parent opens.
    """

    def __init__(self) -> None:
        super().__init__()
        self._nodes: dict[str, list[dict[str, Any]]] = {}  # the options of each choice
        self.setHeaderLabels(["Choice", "Time over the best option's"])
        self.setFrameShape(QTreeWidget.Shape.NoFrame)
        self.setUniformRowHeights(True)
        self.setColumnWidth(0, self.fontMetrics().horizontalAdvance("0" * _FIRST_COLUMN_DIGITS))
        self.itemExpanded.connect(self._add_options)

    def show_graph(self, summary: Summary) -> None:
        """The last dataset, which is the largest, starts open along its best plan."""
        self.clear()
        self._nodes = summary["graph"]
        for dataset, decisions in summary["best"].items():
            self.addTopLevelItem(self._row([dataset], decisions[0]["choice"] if decisions else None))
        row = self.topLevelItem(self.topLevelItemCount() - 1)
        for _ in next(reversed(summary["best"].values())):
            if row:
                row.setExpanded(True)
                row = row.child(0)

    def _row(self, texts: list[str], leads_to: str | None) -> QTreeWidgetItem:
        row = QTreeWidgetItem(texts)
        row.setData(0, _LEADS_TO, leads_to)
        if leads_to in self._nodes:
            row.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
        return row

    def _add_options(self, parent: QTreeWidgetItem) -> None:
        choice = parent.data(0, _LEADS_TO)
        for option in () if parent.childCount() else self._nodes.get(choice, ()):
            cost = f"{option['cost']:.2f}×" if option["cost"] else "failed" if option["failed"] else "not tried"
            row = self._row([f"{choice} = {option['option']}", cost], option["leads_to"])
            font = self.font()
            font.setBold(option["is_chosen"])
            row.setFont(0, font)
            parent.addChild(row)


class PlanPage(MethodPage):
    title = "Plans"
    invitation = "Search the choices that a library makes"
    about = (
        "Mark the library's choices with tracetune_choice.h, and give the experiment a few sizes. The best option of "
        "each choice becomes a plan, and decision trees learn to choose for all other sizes."
    )

    def __init__(self, draft: ExperimentDraft) -> None:
        super().__init__(draft)
        self.method = QComboBox()
        self.method.addItems(list(_METHODS))
        self.add_input("Method", self.method)
        self.shown_with_results += [
            self.offer(button("Save the header…", self.guarding(self._save, "c", "tracetune_choice.h"))),
            self.offer(button("Save the plans…", self.guarding(self._save, "plans", "library.plans"))),
        ]
        self.graph = GraphView()
        self.trees = text_box()
        splitter = QSplitter()
        splitter.addWidget(titled("The graph", self.graph))
        splitter.addWidget(titled("The trees: the valid option that loses least is taken", self.trees))
        splitter.setSizes([600, 700])
        self.set_content(splitter)

    def load_example(self) -> Experiment:
        return load_experiment(EXAMPLES / "fft.toml")

    def work_on(self, experiment: Experiment) -> Work:
        return partial(plan, experiment, _METHODS[self.method.currentText()], traces=True)

    def show_details(self, summary: Summary) -> None:
        self.graph.show_graph(summary)
        self.trees.setPlainText(summary["trees"])

    def _save(self, key: str, name: str) -> None:
        if target := ask_where_to_save(self, name, "All files (*)"):
            with writing_output(target) as unfinished:
                unfinished.write_text(self.summary[key])
