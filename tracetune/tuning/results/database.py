"""Stored experiments. Each is a folder with an SQLite file, its traces and its profiles; see docs/tuning.md."""

import fcntl
import os
import platform
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tracetune.basics.errors import FileError, UsageError, unknown_name
from tracetune.basics.folders import results_folder
from tracetune.basics.toml_files import from_plain, to_plain
from tracetune.tuning.build.source_digest import source_digest
from tracetune.tuning.experiments.experiment import Experiment, file_name
from tracetune.tuning.experiments.identity import ID_DIGITS, Setup, canonical_form, experiment_id
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.results import sqlite_file
from tracetune.tuning.results.trial_log import TrialLog
from tracetune.tuning.results.trials import BASELINE, Run, Trial, Verdict

DATABASE = "results.sqlite"
_REQUIRED_FACTS = {"machine", "compiler", "source_hash", "began", "spent_s", "notes"}


class Results(TrialLog):
    """A stored experiment. It is held in memory, and every change is written to its database at once."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.id = folder.name
        self._file = folder / DATABASE
        with sqlite_file.reading(self._file) as database:
            self.facts = sqlite_file.read_facts(database)
            self.trials = sqlite_file.read_trials(database)
            self.runs = sqlite_file.read_runs(database)
            self.experiment = from_plain(Experiment, self.facts["experiment"])
            self.verdict = Verdict.from_json(self.facts["verdict"]) if self.facts["verdict"] else None
            self._check_consistency()

    @classmethod
    def begin(cls, space: Space, *, resume: bool = True) -> "Results":
        """Returns new, empty results for an experiment.

        With `resume`, it returns the earlier results instead if the same experiment was interrupted, on the same
        sources, compiler and machine.
        """
        experiment = space.experiment
        setup = Setup(machine=machine(), compiler=space.compiler.version, source_hash=source_digest(space))
        if resume and (interrupted := _resume(experiment, setup)):
            return interrupted

        folder = _unused_folder(experiment_id(experiment, setup))
        facts = {
            "machine": setup.machine,
            "compiler": setup.compiler,
            "source_hash": setup.source_hash,
            "began": datetime.now(UTC).isoformat(timespec="seconds"),
            "experiment": to_plain(experiment),
            "seed": experiment.search.seed,
            "spent_s": 0.0,
            "notes": [],
            "verdict": None,
        }
        sqlite_file.create(folder / DATABASE, facts)
        return cls(folder)

    @classmethod
    def find(cls, name: str) -> "Results":
        """Opens results by their id, or by the path of their folder or of a file in it."""
        for folder in (results_folder() / name, Path(name), Path(name).parent):
            if os.path.isfile(folder / DATABASE):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
                return cls(folder.absolute())
        raise FileError(results_folder(), str(unknown_name("experiment", name, stored_ids())))

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other processes from running this experiment, and clears away what a killed one left behind."""
        with (self.folder / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise FileError(self.folder, "this experiment is running already") from None
            except OSError:  # a file system without locks
                pass
            for leftover in self.folder.glob("work-*"):
                shutil.rmtree(leftover, ignore_errors=True)
            yield

    def put(self, trials: Sequence[Trial] = (), runs: Sequence[Run] = (), **facts: Any) -> None:
        """Stores the trials, runs and facts in one transaction. If that fails, nothing changes in memory either."""
        sqlite_file.write(self._file, trials, runs, facts)
        super().put(trials, runs, **facts)

    def revise(self, experiment: Experiment) -> None:
        """Replaces the stored experiment, as when it is resumed with a larger budget."""
        self.experiment = experiment
        self.put(experiment=to_plain(experiment))

    def conclude(self, verdict: Verdict | None) -> None:
        """Stores the verdict. None marks the experiment as unfinished again."""
        self.put(verdict=asdict(verdict) if verdict else None)
        self.verdict = verdict

    def add_note(self, note: str) -> None:
        self.put(notes=[*self.facts["notes"], note])

    def discard_if_empty(self) -> None:
        if not self.trials:
            shutil.rmtree(self.folder, ignore_errors=True)

    def trial_id(self, number: int) -> str:
        """Returns the name by which a user refers to a trial, such as `solver-3fa91c/12`."""
        return f"{self.id}/{number}"

    def trace_of(self, number: int) -> Path:
        """Returns where a trial's trace is kept, whether or not it has been recorded."""
        suffix = "baseline" if number == BASELINE else f"trial-{number}"
        return self.folder / f"{file_name(self.experiment.name)}-{suffix}.h5"

    def _check_consistency(self) -> None:
        numbers = range(len(self.trials))
        referred_to = [run.trial for run in self.runs]
        referred_to += [trial.measured_as for trial in self.trials]
        if self.verdict:
            referred_to.append(self.verdict.finalist)

        is_numbered_in_order = [trial.number for trial in self.trials] == list(numbers)
        if not is_numbered_in_order or any(number not in numbers for number in referred_to):
            raise ValueError("a trial is missing")
        if missing_facts := _REQUIRED_FACTS - self.facts.keys():
            raise KeyError(*missing_facts)


def stored_ids() -> list[str]:
    """Returns the ids of all stored experiments, the one that was written last first."""
    files = sorted(results_folder().glob(f"*/{DATABASE}"), key=lambda file: -file.stat().st_mtime)
    return [file.parent.name for file in files]


def new_trace(name: str) -> Path:
    """Returns an unused path for a trace that belongs to no experiment."""
    folder = results_folder() / "runs"
    folder.mkdir(exist_ok=True)
    number = 1
    while (folder / f"{name}-{number}.h5").exists():
        number += 1
    return folder / f"{name}-{number}.h5"


def find_trial(trial_id: str) -> tuple[Results, Trial]:
    """Returns the trial with an id such as `solver-3fa91c/12`, and the results that it is part of."""
    name, _, number = trial_id.rpartition("/")
    if not (name and number.isdecimal()):
        raise UsageError(f"'{trial_id}' is no trial's id, which is like solver-3fa91c/12")
    results = Results.find(name)
    if int(number) >= len(results.trials):
        raise FileError(results.folder, f"has only {len(results.trials)} trials, counted from 0")
    return results, results.trials[int(number)]


def machine() -> str:
    """Describes this machine by its processor, such as "AMD EPYC, 2 cores"."""
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    match = re.search(r"model name\s*: (.*)", text)
    model = match[1] if match else platform.machine()
    return f"{model}, {os.cpu_count()} cores"


def _unused_folder(plain_id: str) -> Path:
    """Returns the folder for an id. Repeats of an experiment get `solver-3fa91c-2`, `solver-3fa91c-3` and so on."""
    folder = results_folder() / plain_id
    repeat = 1
    while (folder / DATABASE).exists():
        repeat += 1
        folder = results_folder() / f"{plain_id}-{repeat}"
    return folder


def _resume(experiment: Experiment, setup: Setup) -> Results | None:
    """Returns the unfinished results of the same experiment, if there are any, revised to its present budget.

    It compares the stored experiments and not their ids, because older versions derived the ids in another way.
    """
    wanted = canonical_form(experiment, setup)
    for folder in _folders_named(experiment.name):
        with suppress(FileError):  # results that are damaged, newer or read-only cannot be continued
            if _form_if_unfinished(folder) == wanted:
                results = Results(folder)
                results.revise(experiment)
                return results
    return None


def _folders_named(name: str) -> list[Path]:
    """Returns the folders of all experiments with this name, with the repeats of each in their order."""
    pattern = re.compile(rf"{re.escape(file_name(name))}-[0-9a-f]{{{ID_DIGITS}}}(-\d+)?")
    folders = [folder for folder in results_folder().iterdir() if pattern.fullmatch(folder.name)]
    return sorted(folders, key=lambda folder: (len(folder.name), folder.name))  # so that -10 comes after -9


def _form_if_unfinished(folder: Path) -> str | None:
    """Returns the canonical form of a stored experiment that has no verdict yet. It reads no trials and no runs."""
    with sqlite_file.reading(folder / DATABASE) as database:
        facts = sqlite_file.read_facts(database)
        if facts["verdict"]:
            return None
        setup = Setup(machine=facts["machine"], compiler=facts["compiler"], source_hash=facts["source_hash"])
        return canonical_form(from_plain(Experiment, facts["experiment"]), setup)
