"""The environment that a user's programs get: the user's own, without what tracetune set for itself."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_OURS = "TRACETUNE_OWN_VARIABLES"  # it lists their names, so that child processes know them too
_OF_THE_MACHINE = re.compile(r"(SLURM|PBS|LSB|SGE|PMIX?|XDG_RUNTIME)_|(HOST(NAME)?|TMPDIR|\w+_VISIBLE_DEVICES)$")
_callers: list[dict[str, str]] = []  # on a cluster's worker, the environment of the user whom it works for


def set_for_ourselves(name: str, value: str) -> None:
    """Sets a variable for tracetune's own processes alone, unless the user has set it."""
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
    """Keeps the variables that a library sets meanwhile away from the user's programs."""
    before = set(os.environ)
    yield
    for name in os.environ.keys() - before - {_OURS}:
        set_for_ourselves(name, os.environ.pop(name))


@contextmanager
def acting_for(caller: Mapping[str, str]) -> Iterator[None]:
    """On a worker, gives programs the caller's environment, except for what describes this machine and its job."""
    of_caller = {name: value for name, value in caller.items() if not _OF_THE_MACHINE.match(name)}
    of_machine = {name: value for name, value in os.environ.items() if _OF_THE_MACHINE.match(name)}
    _callers.append(of_caller | of_machine)
    try:
        yield
    finally:
        _callers.pop()
