"""Brings what an older recorder wrote up to today's format, one version at a time.

A new field or record needs only an empty `Upgrade()`, because `layout.py` has the defaults. A step has work to do
where the meaning of something stored has changed. tests/data has frozen recordings of each released version.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tracetune.readers.common.source import Unreadable
from tracetune.readers.recording.records import Records

_Part = TypeVar("_Part")


def _unchanged(part: _Part) -> _Part:
    return part


@dataclass(frozen=True)
class Upgrade:
    """The step from one version to the next. Each function takes a part of the recording, and returns it upgraded."""

    manifest: Callable[[dict[str, Any]], dict[str, Any]] = _unchanged
    process: Callable[[dict[str, Any]], dict[str, Any]] = _unchanged
    records: Callable[[Records], Records] = _unchanged


# The first row leads from version 1 to version 2. A new row also raises FORMAT_VERSION in recorder/runtime/format.h.
UPGRADES: list[Upgrade] = [Upgrade(), Upgrade(), Upgrade()]


def current_version() -> int:
    return len(UPGRADES) + 1


def upgrades_from(version: int, file: Path) -> list[Upgrade]:
    """Returns the steps that a file of this version needs, in order."""
    if not 1 <= version <= current_version():
        raise Unreadable(f"{file.name} is damaged, or from a newer tracetune (recording version {version})")
    return UPGRADES[version - 1 :]
