"""A metric by source line, and where the source files are today."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.code.lines import SAMPLED_METRICS
from tracetune.analyses.code.samples import sampled_places, samples_in_scope
from tracetune.analyses.selection.selection import Calls
from tracetune.basics.arrays import Array
from tracetune.basics.errors import FileError
from tracetune.basics.sheet import Sheet
from tracetune.traces.codes import ROOT
from tracetune.traces.trace import Trace

_LARGEST_FILE = 8 << 20
_ROUNDING_NOISE_S = 1e-12
_NO_PLACE = -1

Place = tuple[str, int]  # a file and a line
_SampleCounts = Counter[tuple[int, Place | None]]  # by call path and place


@dataclass(frozen=True)
class Lines:
    """A function counts at its first line, unless samples tell more. One without a line counts at its caller's."""

    metric: Metric
    places: list[Place]
    values: Array  # for each place
    place_of_path: Array  # an index into `places`, or -1
    first_paths: Array  # for each place, a call path that counts there

    def place_of(self, trace: Trace, calls: Calls | None) -> Place | None:
        """Where the selected calls are; without any, the line with the largest value."""
        if calls:
            place = self.place_of_path[calls.paths(trace)].max(initial=_NO_PLACE)
            return None if place == _NO_PLACE else self.places[place]
        if not self.places:
            return None
        return self.places[int(np.nan_to_num(self.values).argmax())]

    def sheet(self) -> Sheet:
        sheet = Sheet({"file": [file for file, _ in self.places], "line": [line for _, line in self.places]})
        sheet.add(self.metric.column, self.values.tolist(), self.metric.show)
        return sheet


def by_line(profile: Profile, metric: Metric) -> Lines:
    trace = profile.trace
    region_places = _region_places(trace)
    samples: _SampleCounts = _count_samples(profile) if metric.key in SAMPLED_METRICS else Counter()
    sampled_places = {place for _, place in samples if place}
    places = sorted(sampled_places.union(region_places.values()))
    place_ids = {place: index for index, place in enumerate(places)}

    place_of_path = _place_of_paths(trace, {region: place_ids[place] for region, place in region_places.items()})
    values = profile.values(metric, groups.of_paths(trace, place_of_path, len(places)))
    used_places, first_path = np.unique(place_of_path, return_index=True)
    is_place = used_places != _NO_PLACE
    first_paths = np.zeros(len(places), int)
    first_paths[used_places[is_place]] = first_path[is_place]

    lines = Lines(metric, places, values, place_of_path, first_paths)
    if samples:
        _move_to_sampled_lines(lines, profile, samples, place_ids)
    return lines


def _region_places(trace: Trace) -> dict[int, Place]:
    """The first line of each region that is on a call path and has one."""
    places = {}
    for region in set(trace.paths.region.tolist()):
        file = trace.regions.file[region]
        line = int(trace.regions.first_line[region])
        if file and line > 0:
            places[region] = (file, line)
    return places


def _place_of_paths(trace: Trace, place_of_region: dict[int, int]) -> Array:
    parents = trace.paths.parent.tolist()
    regions = trace.paths.region.tolist()
    places = [_NO_PLACE] * len(trace.paths)
    for path in range(ROOT + 1, len(trace.paths)):
        places[path] = place_of_region.get(regions[path], places[parents[path]])
    return np.array(places)


def _count_samples(profile: Profile) -> _SampleCounts:
    samples = samples_in_scope(profile)
    places = sampled_places(profile.trace)
    distinct, counts = np.unique([samples.path, samples.place], axis=1, return_counts=True)

    by_place: _SampleCounts = Counter()
    for (path, place), count in zip(distinct.T.tolist(), counts.tolist(), strict=True):
        by_place[path, None if place == _NO_PLACE else places[place]] = count
    return by_place


def _move_to_sampled_lines(lines: Lines, profile: Profile, samples: _SampleCounts, place_ids: dict[Place, int]) -> None:
    """Share out each path's value, which so far is all at its first line, in proportion to its samples."""
    value_of_path = profile.values(lines.metric, groups.by_path(profile.trace))
    samples_of_path = Counter[int]()
    for (path, _), count in samples.items():
        samples_of_path[path] += count

    for (path, place), count in samples.items():
        if place is None:
            continue
        share = value_of_path[path] * count / samples_of_path[path]
        sampled_line = place_ids[place]
        first_line = lines.place_of_path[path]
        lines.values[sampled_line] += share
        if first_line != _NO_PLACE:
            lines.values[first_line] -= share
        if lines.first_paths[sampled_line] == ROOT:
            lines.first_paths[sampled_line] = path
    lines.values[np.abs(lines.values) < _ROUNDING_NOISE_S] = 0


def find_source(trace: Trace, name: str, remapped: Mapping[str, str]) -> Path | None:
    """Where the file that the trace calls `name` is now. `remapped` maps recorded prefixes to today's folders."""
    for candidate in _candidates(trace, name, remapped):
        try:
            if candidate.is_file():
                return candidate
        except (OSError, ValueError):
            continue
    return None


def _candidates(trace: Trace, name: str, remapped: Mapping[str, str]) -> Iterator[Path]:
    prefixes = [prefix for prefix in remapped if name.startswith(prefix)]
    for prefix in sorted(prefixes, key=len, reverse=True):
        yield Path(remapped[prefix], name.removeprefix(prefix).lstrip("/")).expanduser()

    parts = PurePosixPath(name).parts
    if name.startswith("/"):
        yield Path(name)
        parts = parts[1:]

    # Sources often travel with the trace. Look around it, dropping ever more of the name's leading folders.
    source = trace.source.absolute()
    roots = [source, source.parent, source.parent.parent, Path.cwd()]
    for dropped in range(len(parts)):
        for root in roots:
            yield Path(root, *parts[dropped:])


def remapping(name: str, file: Path) -> tuple[str, str]:
    """The entry for `remapped`, given where one file is: `/old/src/x.c` at `/new/src/x.c` maps `/old` to `/new`."""
    recorded = PurePosixPath(name).parts[:-1]
    folder = file.absolute().parent
    while recorded and recorded[-1] == folder.name:
        recorded = recorded[:-1]
        folder = folder.parent
    prefix = str(PurePosixPath(*recorded)) if recorded else ""
    return prefix, str(folder)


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
