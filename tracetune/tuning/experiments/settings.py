"""Settings: one version of a program, as a choice by name, such as {"BLOCK": "64"}. The baseline is {}.

Most names are dimensions of the experiment's space. A diagnosis adds settings that no experiment lists. Their names
say what they mean, so a stored trial can be built again without that diagnosis:

| Name                    | Choice                                                              |
| ----------------------- | ------------------------------------------------------------------- |
| `-fno-trapping-math`    | Flags for the compiler                                              |
| `lvm.c: -funroll-loops` | Flags for that file alone                                           |
| `$LD_PRELOAD`           | A variable of the run                                               |
| `compiler`              | Another compiler                                                    |
| `post-link`             | `bolt`                                                              |
| `hot files`             | The only files that the compiler and its flags change for, quoted   |
"""

import shlex
from collections.abc import Mapping

Settings = Mapping[str, str]
SettingsKey = frozenset[tuple[str, str]]

COMPILER = "compiler"
POST_LINK = "post-link"
HOT_FILES = "hot files"
REFERENCE = "reference"  # its flags replace the baseline's

_AFTER_FILE = ": "
_LISTS = ("GLIBC_TUNABLES", "LD_PRELOAD")  # variables that hold several entries, with colons between them


def key_of(settings: Settings) -> SettingsKey:
    """Returns the settings in a form that can be a member of a set or the key of a dict."""
    return frozenset(settings.items())


def variable_setting(variable: str) -> str:
    return f"${variable}"


def variable_of(name: str) -> str:
    """Returns the variable that a setting is for, or "" if it is of another kind."""
    return name[1:] if name.startswith("$") else ""


def file_setting(file: str, flag: str) -> str:
    return f"{file}{_AFTER_FILE}{flag}"


def file_of(name: str) -> str:
    """Returns the file whose own flags a setting holds, or "" if it is of another kind."""
    return name.rpartition(f"{_AFTER_FILE}-")[0]


def hot_files_in(settings: Settings) -> tuple[str, ...]:
    return tuple(shlex.split(settings.get(HOT_FILES, "")))


def merged(lower: Settings, upper: Settings) -> dict[str, str]:
    """Returns both together. Where they disagree `upper` wins, but glibc's tunables and the hot files add up."""
    if _allocator_of(lower) and _allocator_of(upper) and _allocator_of(lower) != _allocator_of(upper):
        lower = {name: choice for name, choice in lower.items() if name != _allocator_of(lower)}
    settings = {**lower, **upper}
    tunables = variable_setting("GLIBC_TUNABLES")
    if tunables in lower and tunables in upper:
        by_name = {entry.partition("=")[0]: entry for entry in f"{lower[tunables]}:{upper[tunables]}".split(":")}
        settings[tunables] = ":".join(sorted(by_name.values()))
    if HOT_FILES in lower and HOT_FILES in upper:
        settings[HOT_FILES] = shlex.join(sorted({*hot_files_in(lower), *hot_files_in(upper)}))
    return settings


def _allocator_of(settings: Settings) -> str:
    """Returns the setting that replaces glibc's allocator or else that tunes it. The two would be no use together."""
    names = map(variable_setting, ("LD_PRELOAD", "GLIBC_TUNABLES"))
    return next((name for name in names if "malloc" in settings.get(name, "")), "")


def added_to(environment: Mapping[str, str], variable: str, value: str) -> str:
    """Returns the value that a variable gets. One that holds a list keeps the entries that it has."""
    if variable in _LISTS and environment.get(variable):
        return f"{environment[variable]}:{value}"
    return value
