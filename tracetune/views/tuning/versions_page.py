"""The page that builds several versions of a function into one program, and lets a run choose among them."""

import math
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QCheckBox

from tracetune.tuning.experiments.experiment import EXAMPLES, Experiment, file_name
from tracetune.tuning.results.database import new_trace
from tracetune.tuning.versions.cloning import DEFAULT_VARIANTS
from tracetune.tuning.versions.trying import WAIT_S, doubts_about, multiversion
from tracetune.views.tuning.draft import ExperimentDraft
from tracetune.views.tuning.parts import button
from tracetune.views.tuning.run_page import NARROW, WIDE, RunPage
from tracetune.views.widgets.pane import ask_where_to_save


class VersionsPage(RunPage):
    title = "Multiversion"
    invitation = "Let one run try the flags"
    about = (
        "Name a function of the experiment's program that is called again and again. It is built under each set of "
        "flags. The program tries them in turn, keeps the best, and tries again when its work changes."
    )

    def __init__(self, draft: ExperimentDraft) -> None:
        super().__init__(draft)
        self.function = self.add_field("Function", "multiply", NARROW)
        self.flag_sets = self.add_field("Flag sets", " | ".join(DEFAULT_VARIANTS), WIDE)
        self.waits = QCheckBox("Compile all first")
        self.waits.setToolTip("Otherwise versions that are slow to compile join while the program runs")
        self.tools.addWidget(self.waits)
        self.save = self.offer(button("Save the program…", self.guarding(self._save_program)))
        self.refresh()

    def load_example(self) -> Experiment:
        self.function.setText("sweep")
        return Experiment("stencil", str(EXAMPLES), ("stencil.c",), args="256 20000")

    def begin(self, experiment: Experiment) -> None:
        self.summary = {}
        function = self.function.text().strip()
        variants = self._variants()
        trace = new_trace(f"{file_name(experiment.name)}-versions")
        wait_s = math.inf if self.waits.isChecked() else WAIT_S

        def build_and_run() -> dict[str, Any]:
            return multiversion(experiment, function, variants, None, self.task.control, trace=trace, wait_s=wait_s)

        self.task.start("Building and running", build_and_run, self._show_choice)

    def refresh(self) -> None:
        super().refresh()
        self.waits.setEnabled(not self.task.busy)
        self.save.setVisible(bool(self.summary) and not self.task.busy)

    def _variants(self) -> list[str]:
        return [flags.strip() for flags in self.flag_sets.text().split("|") if flags.strip()]

    def _show_choice(self, summary: dict[str, Any]) -> None:
        kept = summary["kept"]
        doubts = doubts_about(summary, how_to_wait=f"tick “{self.waits.text()}” for so short a run")
        self.show_run(summary, f"It keeps {kept}" if kept else "The run ended before it could choose", doubts)

    def _save_program(self) -> None:
        if target := ask_where_to_save(self, "program", "All files (*)"):
            self.with_approval(partial(self._build_into, target))

    def _build_into(self, target: Path, experiment: Experiment) -> None:
        function = self.function.text().strip()
        variants = self._variants()

        def build() -> None:
            multiversion(experiment, function, variants, target, self.task.control, run=False, force=True)

        self.task.start("Building", build)
