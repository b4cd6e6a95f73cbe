"""A metric by source line, and where the source files are today."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.selection.selection import Calls
from tracetune.basics.arrays import Array
from tracetune.basics.errors import FileError
from tracetune.basics.sheet import Sheet
from tracetune.traces.codes import ROOT, SAMPLED_LINE
from tracetune.traces.trace import Trace

_LARGEST_FILE = 8 << 20
_ROUNDING_S = 1e-12


@dataclass(frozen=True)
class Lines:
    """A library call has no line, and counts at that of its nearest caller that has one."""

    metric: Metric
    places: list[tuple[str, int]]
    values: Array
    place_of_path: Array  # or -1
    first_paths: Array  # of each place

    def place_of(self, trace: Trace, calls: Calls | None) -> tuple[str, int] | None:
        """Of the selected calls; without any, the line with the largest value."""
        if calls:
            places = self.place_of_path[calls.paths(trace)]
            return self.places[places.max()] if places.max(initial=-1) >= 0 else None
        return self.places[int(np.nan_to_num(self.values).argmax())] if self.places else None

    def sheet(self) -> Sheet:
        sheet = Sheet({"file": [file for file, _ in self.places], "line": [line for _, line in self.places]})
        sheet.add(self.metric.column, self.values.tolist(), self.metric.show)
        return sheet


def by_line(profile: Profile, metric: Metric) -> Lines:
    trace = profile.trace
    regions = trace.regions
    of_region = [
        (file, line) if file and line > 0 else None
        for file, line in zip(regions.file, regions.first_line.tolist(), strict=True)
    ]
    samples = _samples(profile) if metric.key in ("time", "useful_time") else Counter()
    places = sorted(
        {place for region in set(trace.paths.region.tolist()) if (place := of_region[region])}
        | {place for _, place in samples if place}
    )
    ids, place_of_path = {place: index for index, place in enumerate(places)}, [-1] * len(trace.paths)
    for path, (parent, region) in enumerate(zip(trace.paths.parent.tolist(), trace.paths.region.tolist(), strict=True)):
        if path != ROOT:
            place_of_path[path] = ids[place] if (place := of_region[region]) else place_of_path[parent]
    group = np.array(place_of_path)
    values, first_paths = profile.values(metric, groups.of_paths(trace, group, len(places))), np.zeros(len(places), int)
    first_paths[np.unique(group)[1:]] = np.unique(group, return_index=True)[1][1:]
    if samples:
        of_path, totals = profile.values(metric, groups.by_path(trace)), Counter[int]()
        for (path, _), count in samples.items():
            totals[path] += count
        for (path, place), count in samples.items():
            if place:
                moved = of_path[path] * count / totals[path]
                values[ids[place]] += moved
                values[group[path]] -= moved * (group[path] >= 0)
                first_paths[ids[place]] = first_paths[ids[place]] or path
        values[np.abs(values) < _ROUNDING_S] = 0
    return Lines(metric, places, values, group, first_paths)


def _samples(profile: Profile) -> Counter[tuple[int, tuple[str, int] | None]]:
    """By call path and line. They share out their path's time, which is otherwise all at its first line."""
    trace, marks, window = profile.trace, profile.trace.marks, profile.sums.window
    if SAMPLED_LINE not in trace.labels.text:
        return Counter()
    own = (marks.kind == trace.labels.text.index(SAMPLED_LINE)) & profile.sums.locations[marks.location]
    own &= (marks.time >= window.start) & (marks.time <= window.end)
    found, counts = np.unique(
        [trace.rows.path[marks.row[own]], marks.value_label[own], marks.value[own]], axis=1, return_counts=True
    )
    return Counter(
        {
            (path, (trace.labels.text[label].rpartition(":")[0], line) if label >= 0 else None): count
            for (path, label, line), count in zip(found.T.tolist(), counts.tolist(), strict=True)
        }
    )


def find_source(trace: Trace, name: str, remapped: Mapping[str, str]) -> Path | None:
    """By a remapped prefix, as recorded, or by ever less of its folders under the places where sources may lie."""
    prefixes = sorted((old for old in remapped if name.startswith(old)), key=len, reverse=True)
    candidates = [Path(remapped[old], name[len(old) :].lstrip("/")).expanduser() for old in prefixes]
    parts, home = PurePosixPath(name).parts, trace.source.absolute()
    roots = [home, home.parent, home.parent.parent, Path.cwd()]
    candidates += [Path(name)] * name.startswith("/")
    candidates += [Path(root, *parts[skip:]) for skip in range(name.startswith("/"), len(parts)) for root in roots]
    for candidate in candidates:
        try:
            if candidate.is_file():
                return candidate
        except (OSError, ValueError):
            continue
    return None


def remapping(name: str, found: Path) -> tuple[str, str]:
    """The prefix of a recorded name, and the folder that stands for it, given where that one file is."""
    old, new = list(PurePosixPath(name).parts[:-1]), found.absolute().parent
    while old and old[-1] == new.name:
        old, new = old[:-1], new.parent
    return str(PurePosixPath(*old)) if old else "", str(new)


def read_source(file: Path) -> str:
    try:
        with file.open("rb") as opened:
            content = opened.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise FileError(file, error) from error
    if len(content) > _LARGEST_FILE or b"\0" in content:
        raise FileError(file, "this is no source file: it is binary, or larger than 8 MiB")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("latin-1")
    return text.replace("\r\n", "\n")
