"""The pages that improve a program within one run: multiversioning and live recompilation."""

import shlex
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QSplitter

from tracetune.basics.errors import UsageError
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, counted, show
from tracetune.tuning.experiments.experiment import EXAMPLES, Experiment, file_name
from tracetune.tuning.live.adapting import Adaptation
from tracetune.tuning.results.database import new_trace
from tracetune.tuning.versions.cloning import DEFAULT_VARIANTS
from tracetune.tuning.versions.trying import multiversion
from tracetune.views.style.text import plain_label
from tracetune.views.tuning.experiment_page import ExperimentPage
from tracetune.views.tuning.monitor_plots import MonitorPlots
from tracetune.views.tuning.page import Page, button, text_box, titled
from tracetune.views.tuning.table import SheetTable
from tracetune.views.widgets.pane import ask_where_to_save


class _RunPage(Page):
    def __init__(self, source: ExperimentPage, fields: dict[str, str]) -> None:
        """`fields` are labels, with a hint for each."""
        super().__init__()
        self.source, self.found = source, dict[str, Any]()
        self.example = button("Example", lambda: self.guarded(self._try_example))
        self.tools.addWidget(self.example)
        self.fields = [QLineEdit() for _ in fields]
        for field, (label, hint), digits in zip(self.fields, fields.items(), (20, 52), strict=True):
            field.setPlaceholderText(hint)
            field.setToolTip(hint)
            field.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * digits))
            self.tools.addWidget(plain_label(f"  {label}", "muted"))
            self.tools.addWidget(field)
        self.decisions, self.output = SheetTable({"at_s": "At", "text": "Decision"}), text_box()
        self.parts = QSplitter(Qt.Orientation.Vertical)
        self.parts.addWidget(self.decisions)
        self.parts.addWidget(titled("The program's output", self.output))
        self.parts.setSizes([400, 100])
        self.parts.hide()
        self.set_content(self.parts)
        self.open_trace = self.offer(
            button("Open the trace", lambda: self.traces_wanted.emit([Path(self.found["trace"])]), "primary")
        )
        self.say()

    def example_of(self) -> tuple[Experiment, str]:
        raise NotImplementedError

    def refresh(self) -> None:
        super().refresh()
        self.open_trace.setVisible(bool(self.found))
        for widget in (self.example, *self.fields):
            widget.setEnabled(not self.task.busy)

    def show_decisions(self, decisions: list[tuple[float, str]]) -> None:
        sheet = Sheet({"text": [text for _, text in decisions]})
        sheet.add("at_s", [moment for moment, _ in decisions], "{:.3f} s".format)
        self.decisions.show_sheet(sheet)
        self.parts.show()

    def show_run(self, found: dict[str, Any], headline: str) -> None:
        self.found = found
        self.show_decisions([(each["at_s"], each["text"]) for each in found["decisions"]])
        self.output.setPlainText(found["output"])
        self.say(
            headline, f"The program ran for {show(found['seconds'], Unit.SECONDS)}, and exited with {found['status']}."
        )

    def _try_example(self) -> None:
        experiment, subject = self.example_of()
        self.source.show_experiment(experiment)
        self.fields[0].setText(subject)
        self.begin()


class VersionsPage(_RunPage):
    title, invitation = "Multiversion", "Let one run try the flags"
    about = (
        "Name a function of the experiment's program that is called again and again. It is built under each set of "
        "flags into one binary, which tries them in turn, keeps the best, and tries again when its work changes."
    )

    def __init__(self, source: ExperimentPage) -> None:
        super().__init__(source, {"Function": "multiply", "Flag sets": " | ".join(DEFAULT_VARIANTS)})
        self.keep = self.offer(button("Save the program…", lambda: self.guarded(self._save)))
        self.refresh()

    def example_of(self) -> tuple[Experiment, str]:
        return Experiment("stencil", str(EXAMPLES), ("stencil.c",), args="256 20000"), "sweep"

    def begin(self) -> None:
        def start(experiment: Experiment) -> None:
            self.found, trace = {}, new_trace(f"{file_name(experiment.name)}-versions")
            self.task.start("Building and running", partial(self._work(experiment, None), trace=trace), done)

        def done(found: dict[str, Any]) -> None:
            self.show_run(found, f"It keeps {found['kept']}" if found["kept"] else "Too few steady calls to choose")

        self.source.with_approval(start)

    def refresh(self) -> None:
        super().refresh()
        self.keep.setVisible(bool(self.found) and not self.task.busy)

    def _work(self, experiment: Experiment, program: Path | None) -> Any:
        function, variants = (
            self.fields[0].text().strip(),
            [each.strip() for each in self.fields[1].text().split("|") if each.strip()],
        )
        return lambda **options: multiversion(experiment, function, variants, program, self.task.control, **options)

    def _save(self) -> None:
        if target := ask_where_to_save(self, "program", "All files (*)"):
            self.source.with_approval(
                lambda experiment: self.task.start("Building", partial(self._work(experiment, target), run=False))
            )


class LivePage(_RunPage):
    title, invitation = "Live", "Rebuild a kernel while it runs"
    about = (
        "The experiment's program is watched as it runs. If it calls its kernel through tracetune_live.h, and a "
        "rebuild would gain more than it costs, the new code is swapped in, and rolled back if it is slower."
    )

    def __init__(self, source: ExperimentPage) -> None:
        super().__init__(
            source, {"Kernel": "kernel.c; or only watch", "Remedies": "By its class; or openmp vectorise block unroll"}
        )
        self.adaptation: Adaptation | None = None
        self.plots = MonitorPlots()
        self.parts.insertWidget(0, self.plots)
        self.parts.setSizes([330, 190, 70])
        self.refresh()

    def example_of(self) -> tuple[Experiment, str]:
        return Experiment("power", str(EXAMPLES), ("power.c",), args="2000"), "power_kernel.c"

    def begin(self) -> None:
        def start(experiment: Experiment) -> None:
            try:
                chosen = shlex.split(self.fields[1].text())
            except ValueError as error:
                raise UsageError(f"Remedies: {error}") from None
            self.adaptation = own = Adaptation(experiment, self.fields[0].text().strip(), chosen)
            self.found, trace = {}, new_trace(f"{file_name(experiment.name)}-live")
            self.say(f"{experiment.name} is running")
            self.output.clear()
            self.task.start("Watching", lambda: own.run(self.task.control, trace), done)

        def done(found: dict[str, Any]) -> None:
            outcome = (
                f"{counted(found['swaps'], 'swap')}, ending at {found['flags']}" if found["swaps"] else "left alone"
            )
            self.show_run(found, f"{(found['class'] or 'Short').capitalize().replace('I/o', 'I/O')}: {outcome}")

        self.source.with_approval(start)

    def refresh(self) -> None:
        super().refresh()
        if self.adaptation and not (self.task.busy or self.found):
            self.headline.setText("The program was stopped" if self.task.step else self.invitation)
        if self.adaptation and len(self.adaptation.samples) > 1:
            self.show_decisions(decisions := self.adaptation.decisions())
            self.plots.show_samples(list(self.adaptation.samples), [moment for moment, _ in decisions])
