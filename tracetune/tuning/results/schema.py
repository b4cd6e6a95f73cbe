"""The tables of results.sqlite, and the steps that bring an older file up to date.

To add a column:

1. Give `Trial` or `Run` the field, and name it in `TRIAL_COLUMNS` or `RUN_COLUMNS`.
2. Append a step to `MIGRATIONS` that adds the column, with the value that the existing rows should get:

       def _add_remedy(database: sqlite3.Connection) -> None:
           database.execute("ALTER TABLE trials ADD COLUMN remedy DEFAULT ''")

A new `TrialStatus` needs a step too, even an empty one. An older tracetune then says that the file is newer, where it
would otherwise call it damaged.
"""

import sqlite3
from collections.abc import Callable

TRIAL_COLUMNS = (
    "number",
    "settings",
    "labels",
    "strategy",
    "status",
    "at_s",
    "log",
    "compiler",
    "flags",
    "identity",
    "same_as",
    "size",
    "compile_time",
    "costs",
    "parent",
    "predicted",
)
TRIAL_COLUMNS_IN_JSON = ("settings", "labels", "flags", "costs")
RUN_COLUMNS = (
    "trial",
    "round",
    "phase",
    "dataset",
    "time",
    "memory",
    "energy",
    "size",
    "compile_time",
    "worker",
    "printed",
)

# Never edit these. A new file starts as version 1 too and goes through every step, so that it cannot differ from a
# migrated one.
_TABLES_OF_VERSION_1 = (
    "CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT)",
    "CREATE TABLE trials (number INTEGER PRIMARY KEY, settings, labels, strategy, status, at_s, log, compiler, flags,"
    " identity, same_as, size, compile_time, costs)",
    "CREATE TABLE runs (trial, round, phase, dataset, time, memory, energy, size, compile_time, worker)",
)


def _add_predictions_and_printed_objective(database: sqlite3.Connection) -> None:
    database.execute("ALTER TABLE trials ADD COLUMN parent")
    database.execute("ALTER TABLE trials ADD COLUMN predicted")
    database.execute("ALTER TABLE runs ADD COLUMN printed")


# The first step leads from version 1 to 2, the second from 2 to 3, and so on. All steps of a migration share one
# transaction, so a step must not commit, nor call `executescript`, which does.
MIGRATIONS: list[Callable[[sqlite3.Connection], None]] = [_add_predictions_and_printed_objective]


def current_version() -> int:
    return 1 + len(MIGRATIONS)


def version_of(database: sqlite3.Connection) -> int:
    """Returns the file's version. One that lacks it, such as a file restored from an SQL dump, is of the first."""
    (version,) = database.execute("PRAGMA user_version").fetchone()
    return max(int(version), 1)


def create_tables(database: sqlite3.Connection) -> None:
    for statement in _TABLES_OF_VERSION_1:
        database.execute(statement)
    database.execute("PRAGMA user_version = 1")
    migrate(database)


def migrate(database: sqlite3.Connection) -> None:
    """Applies the steps that the database has not had yet, within the caller's transaction."""
    for version in range(version_of(database), current_version()):
        step = MIGRATIONS[version - 1]
        step(database)
        database.execute(f"PRAGMA user_version = {version + 1}")
