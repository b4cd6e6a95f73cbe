"""The errors that reach a user as one message."""

import difflib
from collections.abc import Iterable
from os import PathLike


class TracetuneError(Exception):
    """A failure whose text is written for the user."""


class FileError(TracetuneError):
    """A file cannot be used. The command line exits with 1."""

    def __init__(self, path: str | PathLike[str], cause: str | OSError) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause if isinstance(cause, str) else (cause.strerror or str(cause))

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class UsageError(TracetuneError, ValueError):
    """The call itself is wrong. The command line exits with 2."""


class Cancelled(TracetuneError):
    """Raised by a progress callback to stop the work that reports to it."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> UsageError:
    choices = list(known)
    nearest = difflib.get_close_matches(name, choices, n=3)
    if nearest:
        return UsageError(f"no {what} '{name}'; did you mean {' or '.join(map(repr, nearest))}?")
    more = ", …" if len(choices) > 30 else ""
    return UsageError(f"no {what} '{name}'; there are: {', '.join(choices[:30])}{more}")
