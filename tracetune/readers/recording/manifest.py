"""The manifest: what the launcher knows of a run, and the run-time does not."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tracetune.basics.folders import replacing
from tracetune.readers.common.source import Unreadable
from tracetune.readers.recording.upgrades import current_version, upgrades_from
from tracetune.traces.code_tables import Processors


@dataclass(frozen=True)
class Manifest:
    """The fields are the file's keys. One that is added needs a default, which older recordings then get."""

    about: dict[str, str]  # What the trace says of its run, by label.
    counters: list[str]  # The names of perf's counters that were asked for.
    ended_ns: dict[str, int] = field(default_factory=dict)  # When the command ended, by the launcher's host.
    processor: dict[str, Any] = field(default_factory=dict)  # The launcher's, as a record of the table `Processors`.
    cpu_quota: float = 0.0  # In cores, on the launcher's host. 0 is no limit.
    probed: list[str] = field(default_factory=list)  # The patterns of --trace, and those of --exclude.
    unprobed: list[str] = field(default_factory=list)


def write_manifest(manifest: Manifest, file: Path) -> None:
    """The recorders of other ranks may be writing or reading it too, so it appears whole."""
    with replacing(file) as unfinished:
        unfinished.write_text(json.dumps({"version": current_version(), **asdict(manifest)}))


def read_manifest(file: Path) -> Manifest:
    try:
        stored = json.loads(file.read_bytes())
        for upgrade in upgrades_from(stored.get("version", 1), file):
            stored = upgrade.manifest(stored)
        return Manifest(
            about={str(label): str(text) for label, text in stored["about"].items()},
            counters=[str(name) for name in stored["counters"]],
            ended_ns={host: int(moment) for host, moment in stored.get("ended_ns", {}).items()},
            processor=_checked_processor(stored.get("processor", {})),
            cpu_quota=float(stored.get("cpu_quota", 0.0)),
            probed=[str(pattern) for pattern in stored.get("probed", [])],
            unprobed=[str(pattern) for pattern in stored.get("unprobed", [])],
        )
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
        raise Unreadable(f"{file.name} is damaged") from None


def _checked_processor(stored: dict[str, Any]) -> dict[str, Any]:
    if not stored:
        return {}
    processor = {}
    for column in Processors.columns():
        value = stored[column.name]
        processor[column.name] = str(value) if column.dtype is None else int(value)
    Processors.of_records([processor])  # This raises if a number is too large for its column.
    return processor
