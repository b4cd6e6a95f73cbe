"""The environment that a user's programs get: the user's own, without what tracetune set for itself."""

import os

_OURS = "TRACETUNE_OWN_VARIABLES"


def set_for_ourselves(name: str, value: str) -> None:
    if name not in os.environ:
        os.environ[name] = value
        os.environ[_OURS] = f"{os.environ.get(_OURS, '')} {name}"


def users_environment() -> dict[str, str]:
    ours = {_OURS, *os.environ.get(_OURS, "").split()}
    return {name: value for name, value in os.environ.items() if name not in ours}
