"""The page that watches a running program, and rebuilds its kernel meanwhile."""

import shlex
from typing import Any

from tracetune.basics.errors import UsageError
from tracetune.basics.units import counted
from tracetune.tuning.experiments.experiment import EXAMPLES, Experiment, file_name
from tracetune.tuning.live.adapting import Adaptation
from tracetune.tuning.remedies.table import REMEDY_NAMES
from tracetune.tuning.results.database import new_trace
from tracetune.views.tuning.draft import ExperimentDraft
from tracetune.views.tuning.monitor_plots import MonitorPlots
from tracetune.views.tuning.run_page import NARROW, WIDE, RunPage


class LivePage(RunPage):
    title = "Live"
    invitation = "Rebuild a kernel while it runs"
    about = (
        "The experiment's program is watched as it runs. If it calls its kernel through tracetune_live.h, and a "
        "rebuild would gain more than it costs, the new code is swapped in, and rolled back if it is slower."
    )

    def __init__(self, draft: ExperimentDraft) -> None:
        super().__init__(draft)
        self.adaptation: Adaptation | None = None
        self.kernel = self.add_field("Kernel", "kernel.c; or only watch", NARROW)
        self.remedies = self.add_field("Remedies", f"By its class; or {' '.join(REMEDY_NAMES)}", WIDE)
        self.plots = MonitorPlots()
        self.splitter.insertWidget(0, self.plots)
        self.splitter.setSizes([330, 190, 70])
        self.refresh()

    def load_example(self) -> Experiment:
        self.kernel.setText("power_kernel.c")
        return Experiment("power", str(EXAMPLES), ("power.c",), args="2000")

    def begin(self, experiment: Experiment) -> None:
        try:
            remedies = shlex.split(self.remedies.text())
        except ValueError as error:
            raise UsageError(f"Remedies: {error}") from None
        adaptation = Adaptation(experiment, self.kernel.text().strip(), remedies)
        trace = new_trace(f"{file_name(experiment.name)}-live")
        self.adaptation = adaptation
        self.summary = {}
        self.show_headline(f"{experiment.name} is running")
        self.output.clear()
        self.task.start("Watching", lambda: adaptation.run(self.task.control, trace), self._show_outcome)

    def refresh(self) -> None:
        super().refresh()
        if self.adaptation is None:
            return
        if not self.task.busy and not self.summary:
            was_stopped = bool(self.task.step)  # otherwise it failed, and the page shows the problem
            self.headline.setText("The program was stopped" if was_stopped else self.invitation)
        samples = list(self.adaptation.samples)  # a copy, since the task's thread appends to them
        if len(samples) > 1:
            decisions = self.adaptation.decisions()
            self.show_decisions(decisions)
            self.plots.show_samples(samples, [moment for moment, _ in decisions])

    def _show_outcome(self, summary: dict[str, Any]) -> None:
        bound = summary["class"] or "short"
        outcome = "left alone"
        if summary["swaps"]:
            outcome = f"{counted(summary['swaps'], 'swap')}, ending at {summary['flags']}"
        self.show_run(summary, f"{bound[0].upper()}{bound[1:]}: {outcome}")
