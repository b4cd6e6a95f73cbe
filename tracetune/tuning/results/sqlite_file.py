"""Reads and writes the rows of results.sqlite.

Reading never changes the file: one of an older version is migrated in a copy in memory. So results open on a
read-only disk, and listing them does not disturb an older tracetune that is still writing. The file itself is
migrated by the first write, in the same transaction.
"""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from tracetune.basics.errors import FileError
from tracetune.tuning.experiments.status import TrialStatus
from tracetune.tuning.results import schema
from tracetune.tuning.results.trials import Run, Trial

_LOCK_TIMEOUT_S = 30


def create(file: Path, facts: Mapping[str, Any]) -> None:
    """Makes a database with these facts and no trials. It appears under its name only once it is whole."""
    partial = file.with_name(f"{os.getpid()}.partial")
    try:
        file.parent.mkdir(exist_ok=True)
        partial.unlink(missing_ok=True)
        # No other process knows this name, so it needs no lock.
        with closing(_connect(f"{partial.absolute().as_uri()}?nolock=1")) as database:
            database.execute("BEGIN")
            schema.create_tables(database)
            _write_facts(database, facts)
            database.execute("COMMIT")
        partial.rename(file)
    except (OSError, sqlite3.Error) as error:
        raise FileError(file.parent, f"cannot be written: {error}") from None


def write(file: Path, trials: Sequence[Trial], runs: Sequence[Run], facts: Mapping[str, Any]) -> None:
    """Adds the runs, and adds or replaces the trials and the facts. Either all of it is written or nothing."""
    with _connected(file) as database:
        # IMMEDIATE takes the write lock first, so that two processes cannot both decide to migrate.
        database.execute("BEGIN IMMEDIATE")
        _refuse_if_newer(database, file)
        schema.migrate(database)
        _write_facts(database, facts)
        database.executemany(f"REPLACE {_into('trials', schema.TRIAL_COLUMNS)}", map(_row_of_trial, trials))
        database.executemany(f"INSERT {_into('runs', schema.RUN_COLUMNS)}", map(_row_of_run, runs))
        database.execute("COMMIT")


@contextmanager
def reading(file: Path) -> Iterator[sqlite3.Connection]:
    """Yields the database in the current schema, as it was at one moment, for the `read_` functions below.

    A ValueError, TypeError or KeyError within the block is reported as damage to the file.
    """
    with _connected(file) as database:
        database.execute("BEGIN")
        _refuse_if_newer(database, file)
        try:
            if schema.version_of(database) == schema.current_version():
                yield database
            else:
                with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
                    database.backup(copy)
                    schema.migrate(copy)
                    yield copy
        except (ValueError, TypeError, KeyError) as error:
            raise FileError(file, f"the results are damaged ({error})") from None


def read_facts(database: sqlite3.Connection) -> dict[str, Any]:
    return {key: json.loads(value) for key, value in database.execute("SELECT key, value FROM facts")}


def read_trials(database: sqlite3.Connection) -> list[Trial]:
    trials = []
    for row in _rows(database, "trials", schema.TRIAL_COLUMNS):
        for column in schema.TRIAL_COLUMNS_IN_JSON:
            row[column] = json.loads(row[column])
        row["status"] = TrialStatus(row["status"])
        trials.append(Trial(**row))
    return trials


def read_runs(database: sqlite3.Connection) -> list[Run]:
    return [Run(**row) for row in _rows(database, "runs", schema.RUN_COLUMNS)]


@contextmanager
def _connected(file: Path) -> Iterator[sqlite3.Connection]:
    """Opens an existing file. Whatever is not committed within the block is rolled back."""
    address = f"{file.as_uri()}?mode=rw"  # never creates the file, and falls back to reading if it is write-protected
    try:
        if not _has_locks(address):
            address += "&nolock=1"
        with closing(_connect(address)) as database:
            yield database
    except (sqlite3.Error, UnicodeDecodeError, MemoryError) as error:
        raise FileError(file, str(error)) from None


def _connect(address: str) -> sqlite3.Connection:
    return sqlite3.connect(address, timeout=_LOCK_TIMEOUT_S, isolation_level=None, uri=True)


def _has_locks(address: str) -> bool:
    """The file systems of some clusters have none."""
    try:
        with closing(_connect(address)) as database:
            database.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode not in (sqlite3.SQLITE_IOERR_LOCK, sqlite3.SQLITE_IOERR_RDLOCK)
    return True


def _refuse_if_newer(database: sqlite3.Connection, file: Path) -> None:
    version = schema.version_of(database)
    newest = schema.current_version()
    if version > newest:
        raise FileError(
            file, f"written by a newer tracetune (results version {version}; this one reads up to {newest})"
        )


def _rows(database: sqlite3.Connection, table: str, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Yields each row by the names of its columns. A trial's rowid is its number; runs come as they were added."""
    for values in database.execute(f"SELECT {', '.join(columns)} FROM {table} ORDER BY rowid"):
        yield dict(zip(columns, values, strict=True))


def _into(table: str, columns: Sequence[str]) -> str:
    placeholders = [f":{column}" for column in columns]
    return f"INTO {table} ({', '.join(columns)}) VALUES ({', '.join(placeholders)})"


def _write_facts(database: sqlite3.Connection, facts: Mapping[str, Any]) -> None:
    rows = [(key, json.dumps(value)) for key, value in facts.items()]
    database.executemany("REPLACE INTO facts (key, value) VALUES (?, ?)", rows)


def _row_of_trial(trial: Trial) -> dict[str, Any]:
    row = {}
    for column in schema.TRIAL_COLUMNS:
        value = getattr(trial, column)
        if column in schema.TRIAL_COLUMNS_IN_JSON:
            value = json.dumps(value)
        elif isinstance(value, str):
            # A log may quote a file name that is not valid UTF-8, which SQLite would refuse.
            value = value.encode(errors="replace").decode()
        row[column] = value
    return row


def _row_of_run(run: Run) -> dict[str, Any]:
    return {column: getattr(run, column) for column in schema.RUN_COLUMNS}
