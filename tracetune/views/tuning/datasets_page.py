"""The page that clusters an experiment's datasets, and tunes on one of each cluster."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter

from tracetune.tuning.datasets.clustering import clusters_sheet, features_sheet, tune_by_cluster
from tracetune.tuning.experiments.experiment import EXAMPLES, Experiment, load_experiment
from tracetune.views.tuning.draft import ExperimentDraft
from tracetune.views.tuning.method_page import MethodPage, Summary, Work
from tracetune.views.tuning.parts import titled
from tracetune.views.tuning.table import SheetTable

_CLUSTER_COLUMNS = {
    "representative": "Tuned on",
    "version": "Version",
    "proved": "Proved gain",
    "least_of_others": "Least on the others",
    "datasets": "Datasets",
}


class DatasetsPage(MethodPage):
    title = "Datasets"
    invitation = "Many datasets, few versions"
    about = (
        "Give the experiment several sizes or datasets. Those that react alike to a few unlike versions form a "
        "cluster, and only one of each cluster is tuned."
    )

    def __init__(self, draft: ExperimentDraft) -> None:
        super().__init__(draft)
        self.clusters = SheetTable(_CLUSTER_COLUMNS)
        self.clusters.selection_changed.connect(self.refresh)
        self.features = SheetTable({"bits": "Bits", "feature": "Feature or counter"})
        splitter = QSplitter(Qt.Orientation.Vertical)
        splitter.addWidget(titled("Clusters", self.clusters))
        splitter.addWidget(titled("What tells the best version", self.features))
        self.set_content(splitter)

    @property
    def proof(self) -> Summary | None:
        """That of the selected cluster."""
        clusters = self.summary.get("clusters")
        return clusters[self.clusters.selected_row or 0]["proof"] if clusters else None

    def load_example(self) -> Experiment:
        return load_experiment(EXAMPLES / "dft.toml")

    def work_on(self, experiment: Experiment) -> Work:
        return partial(tune_by_cluster, experiment, tunes=True, traces=True)

    def show_details(self, summary: Summary) -> None:
        self.clusters.show_sheet(clusters_sheet(summary))
        self.clusters.select_row(0)
        self.features.show_sheet(features_sheet(summary))
