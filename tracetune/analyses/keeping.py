"""Keeps the slowest results for a large trace in the cache, so that opening it again does not compute them again."""

import threading
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import Array
from tracetune.basics.errors import TracetuneError
from tracetune.basics.folders import replacing
from tracetune.readers import cache
from tracetune.traces.schema import Table
from tracetune.traces.trace import Trace

Result = TypeVar("Result")

_WHOLE = "values"  # the name of the one column of a result that is an array
_WRITER = "keeping"


def kept(function: Callable[[Trace], Result]) -> Callable[[Trace], Result]:
    """Like `per_trace`, and from one process to the next. The result is an array, or a table without text."""

    @wraps(function)
    def loaded_or_computed(trace: Trace) -> Result:
        if not trace.fingerprint:
            return function(trace)
        file = cache.result_path(function.__name__.strip("_"), trace.fingerprint)
        if columns := _load(file):
            cache.mark_used(file)
            stored: Any = columns[_WHOLE] if _WHOLE in columns else get_type_hints(function)["return"](**columns)
            return stored  # type: ignore[no-any-return]
        result = function(trace)
        new_columns: dict[str, Any] = vars(result) if isinstance(result, Table) else {_WHOLE: result}
        # The analysis goes on meanwhile. Python lets the thread finish before it exits.
        threading.Thread(target=_save, args=(file, new_columns), name=_WRITER, daemon=False).start()
        return result

    return per_trace(loaded_or_computed)


def wait_until_kept() -> None:
    for thread in threading.enumerate():
        if thread.name == _WRITER:
            thread.join()


def _load(file: Path) -> dict[str, Array]:
    """A missing or damaged file gives nothing. The archive has a checksum for each column."""
    try:
        with file.open("rb") as raw, np.load(raw) as archive:
            return dict(archive)
    except (OSError, ValueError, EOFError, NotImplementedError, zipfile.BadZipFile):
        return {}


def _save(file: Path, columns: dict[str, Any]) -> None:
    """On a full disk the result is just computed again."""
    with suppress(TracetuneError):
        with replacing(file, to_disk=False) as partial, partial.open("wb") as raw:
            np.savez(raw, **columns)
        cache.trim(keep=file)
