"""An experiment's results: a folder with an SQLite file, its traces and its profiles. See docs/tuning.md."""

import dataclasses
import fcntl
import hashlib
import json
import os
import platform
import re
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from tracetune.basics.errors import FileError, UsageError, unknown_name
from tracetune.basics.folders import results_folder
from tracetune.basics.toml_files import from_plain, to_plain
from tracetune.tuning.build.building import source_digest
from tracetune.tuning.experiments.experiment import Experiment, file_name
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.results.trials import Run, Trial, Verdict

SCHEMA_VERSION = 1
DATABASE = "results.sqlite"
_TRIAL_COLUMNS = [field.name for field in dataclasses.fields(Trial)]
_AS_JSON = ("settings", "labels", "flags", "costs")
_SCHEMA = f"""
CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE trials (number INTEGER PRIMARY KEY, {", ".join(_TRIAL_COLUMNS[1:])});
CREATE TABLE runs ({", ".join(field.name for field in dataclasses.fields(Run))});
PRAGMA user_version = {SCHEMA_VERSION};
"""


class Results:
    """Held in memory, and written through. One thread writes, and others may read."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.id, self._file = folder, folder.name, folder / DATABASE
        with self._connected() as database:
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > SCHEMA_VERSION:
                raise FileError(
                    self._file,
                    f"written by a newer tracetune (results version {version}; this one reads up to {SCHEMA_VERSION})",
                )
            try:
                self.facts: dict[str, Any] = {
                    key: json.loads(value) for key, value in database.execute("SELECT * FROM facts")
                }
                self.trials = [_trial(row) for row in database.execute("SELECT * FROM trials ORDER BY number")]
                self.runs = [Run(*row) for row in database.execute("SELECT * FROM runs")]
                self.experiment = from_plain(Experiment, self.facts["experiment"])
                self.verdict = Verdict.from_json(fields) if (fields := self.facts["verdict"]) else None
                self._check()
            except (ValueError, TypeError, KeyError) as error:
                raise FileError(self._file, f"the results are damaged ({error})") from None

    @classmethod
    def begin(cls, space: Space, resume: bool = True) -> "Results":
        """Goes on with the same experiment on the same sources, compiler and machine, if that was interrupted."""
        experiment = space.experiment
        facts = {"machine": machine(), "compiler": space.compiler.version, "source_hash": source_digest(space)}
        timeless = replace(experiment, search=replace(experiment.search, budget=1, trials=0))
        stem = file_name(experiment.name) + "-" + hashlib.sha256(repr((timeless, facts)).encode()).hexdigest()[:6]
        repeat = 0
        while (folder := results_folder() / (stem + f"-{repeat + 1}" * bool(repeat))).joinpath(DATABASE).exists():
            repeat += 1
            with suppress(FileError):
                if resume and (earlier := cls(folder)).verdict is None:
                    earlier.revise(experiment)
                    return earlier
        facts |= {"began": datetime.now(UTC).isoformat(timespec="seconds")}
        _create(
            folder,
            facts
            | {
                "experiment": to_plain(experiment),
                "seed": experiment.search.seed,
                "spent_s": 0.0,
                "notes": [],
                "verdict": None,
            },
        )
        return cls(folder)

    @classmethod
    def find(cls, name: str) -> "Results":
        """By id, or by its folder."""
        for folder in (results_folder() / name, Path(name), Path(name).parent):
            if os.path.isfile(folder / DATABASE):  # noqa: PTH113 (never raises)
                return cls(folder.absolute())
        raise FileError(results_folder(), str(unknown_name("experiment", name, stored_ids())))

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """By one process at a time, which first clears away what a killed one left."""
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

    def discard_if_empty(self) -> None:
        if not self.trials:
            shutil.rmtree(self.folder, ignore_errors=True)

    def revise(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.put(experiment=to_plain(experiment))

    def conclude(self, verdict: Verdict | None) -> None:
        self.put(verdict=verdict and asdict(verdict))
        self.verdict = verdict

    def put(self, trials: Sequence[Trial] = (), runs: Sequence[Run] = (), **facts: Any) -> None:
        """All or nothing."""
        with self._connected() as database, database:
            database.executemany(
                "REPLACE INTO facts VALUES (?, ?)", [(key, json.dumps(value)) for key, value in facts.items()]
            )
            for trial in trials:
                row = [
                    json.dumps(value) if key in _AS_JSON else _storable(value) for key, value in asdict(trial).items()
                ]
                database.execute(f"REPLACE INTO trials VALUES ({', '.join('?' * len(row))})", row)
            for run in map(dataclasses.astuple, runs):
                database.execute(f"INSERT INTO runs VALUES ({', '.join('?' * len(run))})", run)
        self.facts = self.facts | facts
        for trial in trials:
            self.trials[trial.number : trial.number + 1] = [trial]
        self.runs += runs

    def trace_of(self, number: int) -> Path:
        return self.folder / f"{file_name(self.experiment.name)}-{f'trial-{number}' if number else 'baseline'}.h5"

    def _check(self) -> None:
        numbers = range(len(self.trials))
        named = [*(run.trial for run in self.runs), *(each.same_as for each in self.trials if each.same_as is not None)]
        named += [self.verdict.finalist] if self.verdict else []
        if [each.number for each in self.trials] != list(numbers) or any(each not in numbers for each in named):
            raise ValueError("a trial is missing")
        if lacking := {"machine", "compiler", "source_hash", "began", "spent_s", "notes"} - self.facts.keys():
            raise KeyError(*lacking)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(f"{self._file.as_uri()}?mode=rw", timeout=30, uri=True)) as database:
                yield database
        except (sqlite3.Error, UnicodeDecodeError, MemoryError) as error:
            raise FileError(self._file, str(error)) from None


def stored_ids() -> list[str]:
    """The latest first."""
    files = sorted(results_folder().glob(f"*/{DATABASE}"), key=lambda file: -file.stat().st_mtime)
    return [file.parent.name for file in files]


def new_trace(name: str) -> Path:
    """A place for a trace that belongs to no experiment."""
    (folder := results_folder() / "runs").mkdir(exist_ok=True)
    return next(path for number in count(1) if not (path := folder / f"{name}-{number}.h5").exists())


def find_trial(trial_id: str) -> tuple[Results, Trial]:
    name, _, number = trial_id.rpartition("/")
    if not (name and number.isdecimal()):
        raise UsageError(f"'{trial_id}' is no trial's id, which is like solver-3fa91c/12")
    results = Results.find(name)
    if int(number) >= len(results.trials):
        raise FileError(results.folder, f"has only {len(results.trials)} trials, counted from 0")
    return results, results.trials[int(number)]


def machine() -> str:
    text = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    model = match[1] if (match := re.search(r"model name\s*: (.*)", text)) else platform.machine()
    return f"{model}, {os.cpu_count()} cores"


def _create(folder: Path, facts: dict[str, Any]) -> None:
    partial = folder / f"{os.getpid()}.partial"
    try:
        folder.mkdir(exist_ok=True)
        partial.unlink(missing_ok=True)
        with closing(sqlite3.connect(partial)) as database, database:
            database.executescript(_SCHEMA)
            database.executemany(
                "INSERT INTO facts VALUES (?, ?)", [(key, json.dumps(value)) for key, value in facts.items()]
            )
        partial.rename(folder / DATABASE)
    except (OSError, sqlite3.Error) as error:
        raise FileError(folder, f"cannot be written: {error}") from None


def _trial(row: Sequence[Any]) -> Trial:
    return Trial(
        *(json.loads(value) if key in _AS_JSON else value for key, value in zip(_TRIAL_COLUMNS, row, strict=True))
    )


def _storable(value: Any) -> Any:
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
