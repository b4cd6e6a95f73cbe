"""The lines of the user's own source that some samples or calls come from."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from tracetune.analyses.code.machine_code import frames_of, own_frame
from tracetune.analyses.code.samples import sampled_places
from tracetune.analyses.contents.records import marks_of_kind
from tracetune.analyses.findings.libraries.names import RUNTIME_LIBRARY
from tracetune.analyses.findings.study import Study
from tracetune.basics.arrays import Array
from tracetune.traces.codes import CALL_SITE
from tracetune.traces.trace import Trace

_NOTABLE_FROM = 0.1  # of the weight of all the sites
_MOST_NAMED = 3


class Site(NamedTuple):
    file: str
    line: int
    share: float  # of those samples or calls

    @property
    def short(self) -> str:
        return f"{PurePath(self.file).name}:{self.line}"


def hottest_sites(study: Study, samples: Array) -> list[Site]:
    """`samples` is a mask of the study's samples. One that fell in a library counts for the line that called it."""
    return _ranked(zip(_places_of(study, samples), study.sampled.seconds[samples].tolist(), strict=True))


def samples_at(study: Study, samples: Array, site: Site | None) -> Array:
    """Those of the samples that count for this site, or all of them if there is none."""
    if site is None:
        return samples
    is_there = np.zeros(len(samples), bool)
    is_there[samples] = [place == site[:2] for place in _places_of(study, samples)]
    return is_there


def _places_of(study: Study, samples: Array) -> list[tuple[str, int] | None]:
    trace = study.trace
    if len(trace.samples) == 0:
        places = sampled_places(trace)
        return [places[place] if place >= 0 else None for place in study.sampled.samples.place[samples].tolist()]
    chosen = trace.samples.take(study.sample_ids[samples])
    marks = marks_of_kind(trace, CALL_SITE)
    marks = marks.take(np.isin(marks.row, chosen.row))
    moments = zip(marks.row.tolist(), marks.time.tolist(), strict=True)
    label_at = dict(zip(moments, marks.value_label.tolist(), strict=True))
    # Where the debug files of libc are installed, its samples have lines, but those are not the user's.
    is_runtime = [RUNTIME_LIBRARY.fullmatch(PurePath(path).name) is not None for path in trace.modules.path]
    lines = np.where(np.isin(chosen.module, np.flatnonzero(is_runtime)), -1, chosen.line)
    place_of_line = {line: _own_place(study, line) for line in np.unique(lines).tolist()}
    return [
        _labelled_place(study, label_at.get((row, time), -1)) or place_of_line[line]
        for row, time, line in zip(chosen.row.tolist(), chosen.time.tolist(), lines.tolist(), strict=True)
    ]


def sites_of_rows(study: Study, rows: Array, weights: Array) -> list[Site]:
    """The lines that made the exactly recorded calls in these rows."""
    marks = marks_of_kind(study.trace, CALL_SITE)
    if len(marks) == 0:
        return []
    mark = np.minimum(np.searchsorted(marks.row, rows), len(marks) - 1)
    labels, group = np.unique(np.where(marks.row[mark] == rows, marks.value_label[mark], -1), return_inverse=True)
    places = [_labelled_place(study, label) for label in labels.tolist()]
    return _ranked(zip(places, np.bincount(group, weights).tolist(), strict=True))


def place_of_region(trace: Trace, path: int) -> tuple[str | None, int | None]:
    """The file and the line at which the region of a call path begins."""
    region = int(trace.paths.region[path])
    # Score-P gives a library's calls the library's name as their file, and no line.
    if not trace.regions.file[region] or trace.regions.first_line[region] <= 0:
        return None, None
    # In a recording, only the debug files of the system's libraries have relative paths.
    if len(trace.modules) > 0 and not trace.regions.file[region].startswith("/"):
        return None, None
    return trace.regions.file[region], int(trace.regions.first_line[region])


def other_sites_text(sites: list[Site], chosen: Site | None) -> str:
    """A sentence on the notable sites beside the chosen one, with a space before it, or an empty text."""
    others = [site for site in sites if site.share >= _NOTABLE_FROM and (chosen is None or site[:2] != chosen[:2])]
    if not others:
        return ""
    listed = ", ".join(f"{site.share:.0%} from {site.short}" for site in others[:_MOST_NAMED])
    return f" Other lines share in that: {listed}."


def _own_place(study: Study, line: int) -> tuple[str, int] | None:
    frame = own_frame(frames_of(study.trace, line))
    return (frame.file, frame.line) if frame and not frame.is_in_system_header else None


def _labelled_place(study: Study, label: int) -> tuple[str, int] | None:
    if label < 0:
        return None
    file, _, line = study.trace.labels.text[label].rpartition(":")
    return (file, int(line)) if file and line.isdecimal() and len(line) < 10 else None


def _ranked(weighted_places: Iterable[tuple[tuple[str, int] | None, float]]) -> list[Site]:
    weights: defaultdict[tuple[str, int] | None, float] = defaultdict(float)
    for place, weight in weighted_places:
        weights[place] += weight
    total = sum(weights.values()) or 1.0
    sites = [Site(*place, weight / total) for place, weight in weights.items() if place]
    return sorted(sites, key=lambda site: -site.share)
