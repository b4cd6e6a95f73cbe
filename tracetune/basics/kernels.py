"""Hot loops, compiled by numba on first use and kept in the cache folder.

numba takes half a second to import, so nothing here touches it before a kernel is called. Kernels
allocate nothing: callers pass the outputs, which spares them numba's reference counting.
"""

import enum
import hashlib
import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar, get_type_hints

from tracetune.basics.folders import cache_folder
from tracetune.basics.progress import Progress

P = ParamSpec("P")
R = TypeVar("R")

_kernels: list["Kernel[..., Any]"] = []
_unregistered_helpers: list[Callable[..., Any]] = []
_loading = threading.RLock()


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call this function."""
    _unregistered_helpers.append(function)
    return function


class Kernel(Generic[P, R]):
    """A function that is compiled for the one signature that its annotations give."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self._compiled: Callable[P, R] | None = None
        _kernels.append(self)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return (self._compiled or self.load())(*args, **kwargs)

    def needs_compiling(self) -> bool:
        return self._compiled is None and not any(self._folder().rglob("*.nbc"))

    def load(self) -> Callable[P, R]:
        with _loading:
            if self._compiled is None:
                self._compiled = self._compile()
            return self._compiled

    def _compile(self) -> Callable[P, R]:
        import numba
        from numba.extending import register_jitable

        options = {"_nrt": False, "error_model": "numpy"}
        while _unregistered_helpers:
            register_jitable(forceinline=True, **options)(_unregistered_helpers.pop())
        hints = get_type_hints(self._function, include_extras=True)
        signature = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
        # The setting is global, and a notebook's own numba functions must not end up in our cache.
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(self._folder())
        try:
            compiled: Callable[P, R] = numba.njit([signature], cache=True, nogil=True, **options)(
                self._function
            )
        finally:
            numba.config.CACHE_DIR = users_folder
        return compiled

    def _folder(self) -> Path:
        """numba notices neither a changed helper or constant nor a change of bounds checking."""
        source = Path(self._function.__code__.co_filename)
        llvmlite_and_numba = [_installed_at(name) for name in ("llvmlite", "numba")]
        facts = [source, source.stat().st_mtime_ns, sys.version, *llvmlite_and_numba]
        facts += [os.environ.get("NUMBA_BOUNDSCHECK"), *_globals_used(self._function)]
        digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
        return cache_folder("kernels") / f"{self._function.__name__.strip('_')}-{digest}"


kernel = Kernel


def load_kernels(progress: Progress) -> None:
    """Load the kernels of every module imported so far, reporting on those that must be compiled."""
    missing = [each for each in _kernels if each.needs_compiling()]
    for done, each in enumerate(missing):
        progress("Compiling for this machine (once)", done / len(missing))
        each.load()
    for each in list(_kernels):
        each.load()


def _installed_at(package: str) -> int:
    from importlib.util import find_spec

    spec = find_spec(package)
    return Path(spec.origin).stat().st_mtime_ns if spec and spec.origin else 0


def _globals_used(function: Callable[..., Any]) -> Iterator[object]:
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if inspect.isfunction(value):
            yield Path(value.__code__.co_filename).stat().st_mtime_ns
            yield from _globals_used(value)
        elif isinstance(value, enum.EnumType):
            yield list(value)
        elif isinstance(value, int | float):
            yield value


def _numba_type(hint: Any) -> Any:
    import numba

    if hint in (int, float):
        return numba.int64 if hint is int else numba.float64
    layout = hint.__metadata__[0]
    element = getattr(numba.types, layout.dtype.replace("bool", "boolean"))
    return numba.types.Array(element, layout.dimensions, "C", readonly=not layout.writable)
