"""The environment that a user's programs get: the user's own, without what tracetune set for itself."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_OURS = "TRACETUNE_OWN_VARIABLES"
_OF_THE_MACHINE = re.compile(r"(SLURM|PBS|LSB|SGE|PMIX?|XDG_RUNTIME)_|(HOST(NAME)?|TMPDIR|\w+_VISIBLE_DEVICES)$")
_callers: list[dict[str, str]] = []


def set_for_ourselves(name: str, value: str) -> None:
    if name not in os.environ:
        os.environ[name] = value
        os.environ[_OURS] = f"{os.environ.get(_OURS, '')} {name}"


def users_environment() -> dict[str, str]:
    if _callers:
        return dict(_callers[-1])
    ours = {_OURS, *os.environ.get(_OURS, "").split()}
    return {name: value for name, value in os.environ.items() if name not in ours}


@contextmanager
def new_variables_as_ours() -> Iterator[None]:
    before = set(os.environ)
    yield
    for name in os.environ.keys() - before - {_OURS}:
        set_for_ourselves(name, os.environ.pop(name))


@contextmanager
def acting_for(caller: Mapping[str, str]) -> Iterator[None]:
    """On a worker: programs get the caller's environment, but for what describes this machine and its job."""
    own = {name: value for name, value in os.environ.items() if _OF_THE_MACHINE.match(name)}
    _callers.append({name: value for name, value in caller.items() if not _OF_THE_MACHINE.match(name)} | own)
    try:
        yield
    finally:
        _callers.pop()
