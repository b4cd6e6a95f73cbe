"""Reads a view file of any version, and brings its content up to the present version one step at a time.

A new key needs no step, because a file that lacks a key gets its default. A step is for a key that is renamed or
moved, or whose values change their meaning. tests/data keeps a file of each released version.
"""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tracetune.basics.errors import FileError
from tracetune.basics.toml_files import read_text

Content = dict[str, Any]  # a file's tables and values, before they are checked
_LARGEST_MIB = 4

# The first function turns the content of version 1 into that of version 2, and so on. Append one to raise the version.
UPGRADES: list[Callable[[Content], Content]] = []


def present_version() -> int:
    return len(UPGRADES) + 1


def read_upgraded(path: Path) -> Content:
    """Return a file's content as the present version would have written it, without the key `version`."""
    text = read_text(path, "view", _LARGEST_MIB)
    try:
        content = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise FileError(path, f"this is no view file, or its TOML is broken: {error}") from None

    version = content.pop("version", 1)
    if type(version) is not int or version < 1:
        raise FileError(path, "version must be a whole number from 1")
    if version > present_version():
        versions = f"view version {version}; this one reads up to {present_version()}"
        raise FileError(path, f"written by a newer tracetune ({versions})")

    for upgrade in UPGRADES[version - 1 :]:
        content = upgrade(content)
    return content
