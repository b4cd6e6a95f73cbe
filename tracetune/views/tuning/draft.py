"""The model that all pages of the tuning panel share: the experiment that the user is editing."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from tracetune.tuning.experiments.experiment import EXAMPLES, Experiment, load_experiment, validate


class ExperimentDraft(QObject):
    """The experiment in the form, and whether its commands may run.

    Anyone may have written an experiment's file, so the user must approve its commands before they first run.
    """

    replaced = Signal(object)  # the new experiment
    replacement_refused = Signal(str)
    warm_start_wanted = Signal()

    def __init__(self, read_form: Callable[[], Experiment], parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.is_locked = False  # while its search runs
        self._read_form = read_form
        self._is_trusted = True
        self._approved_commands: set[tuple[str, ...]] = set()

    def experiment(self) -> Experiment:
        """Returns the experiment with the user's edits. Raises a `TracetuneError` if it could not be run."""
        experiment = self._read_form()
        validate(experiment)
        return experiment

    def replace(self, experiment: Experiment, is_trusted: bool = True) -> None:
        if self.is_locked:
            self.replacement_refused.emit("An experiment is running; stop it first.")
            return
        self._is_trusted = is_trusted
        self.replaced.emit(experiment)

    def open_file(self, file: Path) -> None:
        self.replace(load_experiment(file), is_trusted=file.parent == EXAMPLES)

    def may_run(self, experiment: Experiment) -> bool:
        return self._is_trusted or tuple(experiment.commands()) in self._approved_commands

    def approve(self, experiment: Experiment) -> None:
        self._approved_commands.add(tuple(experiment.commands()))
