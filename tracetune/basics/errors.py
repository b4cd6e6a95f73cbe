"""The errors that reach a user as one message."""

import difflib
from collections.abc import Iterable
from os import PathLike
from typing import Any

_MOST_LISTED = 30


class TracetuneError(Exception):
    """A failure whose text is written for the user."""


class FileError(TracetuneError):
    """A file cannot be used. The command line exits with 1."""

    def __init__(self, path: str | PathLike[str], cause: str | OSError) -> None:
        super().__init__(path, cause)
        self.path = path
        if isinstance(cause, OSError):
            cause = cause.strerror or str(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class ColumnsNeeded(FileError):
    """A file has tables, but which columns make a trace is unclear.

    `choices["doubt"]` says in words what is unclear. `choices["tables"]` has, for each table's path, its `columns`,
    the guessed `roles` and its `first_rows`.
    """

    def __init__(self, path: str | PathLike[str], cause: str, choices: dict[str, Any]) -> None:
        super().__init__(path, cause)
        self.args = (path, cause, choices)
        self.choices = choices


class UsageError(TracetuneError, ValueError):
    """The call itself is wrong. The command line exits with 2."""


class FormulaError(UsageError):
    def __init__(self, formula: str, position: int, problem: str) -> None:
        super().__init__(formula, position, problem)
        self.formula = formula
        self.position = position
        self.problem = problem

    def __str__(self) -> str:
        return f"in '{self.formula}', at column {self.position + 1}: {self.problem}"


class Cancelled(TracetuneError):
    """Raised by a progress callback to stop the work that reports to it."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> UsageError:
    """Returns the error for a name that does not exist. It suggests the nearest names, or else lists them."""
    choices = list(known)
    nearest = difflib.get_close_matches(name, choices, n=3)
    if nearest:
        return UsageError(f"no {what} '{name}'; did you mean {' or '.join(map(repr, nearest))}?")
    more = ", …" if len(choices) > _MOST_LISTED else ""
    return UsageError(f"no {what} '{name}'; there are: {', '.join(choices[:_MOST_LISTED])}{more}")
