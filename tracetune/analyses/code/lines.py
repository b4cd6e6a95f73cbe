"""Divides what each call path has on each location among source lines."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.groups import Groups
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.code.samples import Place, sampled_places, samples_in_scope
from tracetune.basics.arrays import Array
from tracetune.traces.trace import Trace

# The samples show how these are spread over a function's lines. Of any other metric they say nothing.
SAMPLED_METRICS = ("time", "useful_time", "cpu_time", "spin_time")


@dataclass(frozen=True)
class LineParts:
    """Each array has an entry for each line of each call path on each location."""

    places: list[Place]
    place: Array  # an index into `places`, or -1 for code without a line
    path: Array
    location: Array
    samples: Array  # how many
    values: list[Array]  # for each metric; NaN where it has none


def line_parts(profile: Profile, metrics: list[Metric]) -> LineParts:
    """The metrics must add up. What no sample can place counts at its function's first line."""
    trace = profile.trace
    split = groups.by_path(trace).by_location
    samples = samples_in_scope(profile)
    stride = len(trace.locations)
    whole_of_sample = np.searchsorted(
        split.whole * stride + split.location, samples.path.astype(np.int64) * stride + samples.location
    )
    (sampled_whole, sampled_place), counts = np.unique([whole_of_sample, samples.place], axis=1, return_counts=True)
    samples_of_whole = np.bincount(whole_of_sample, minlength=split.groups.count)

    # A whole is a call path on a location. It has a part for each sampled line, and one for its first line.
    places, first_place_of_path = _with_first_lines(trace)
    whole = np.concatenate([sampled_whole, np.arange(split.groups.count)])
    sampled_fraction = np.concatenate([counts / samples_of_whole[sampled_whole], samples_of_whole == 0])
    unsampled_fraction = np.concatenate([np.zeros(len(counts)), np.ones(split.groups.count)])

    def values_of(metric: Metric, wholes: Groups) -> Array:
        fraction = sampled_fraction if metric.key in SAMPLED_METRICS else unsampled_fraction
        return np.where(fraction > 0, profile.values(metric, wholes)[whole] * fraction, np.nan)

    return LineParts(
        places=places,
        place=np.concatenate([sampled_place, first_place_of_path[split.whole]]),
        path=split.whole[whole],
        location=split.location[whole],
        samples=np.concatenate([counts, np.zeros(split.groups.count, np.int64)]),
        values=[values_of(metric, split.groups) for metric in metrics],
    )


def _with_first_lines(trace: Trace) -> tuple[list[Place], Array]:
    """The sampled places and then the functions' first lines, and for each call path the index of its own."""
    index_of = {place: index for index, place in enumerate(sampled_places(trace))}
    regions = trace.regions
    place_of_region = np.full(len(regions), -1)
    for region in np.unique(trace.paths.region).tolist():
        first_line = Place(regions.file[region], int(regions.first_line[region]))
        if first_line.file and first_line.line > 0:
            place_of_region[region] = index_of.setdefault(first_line, len(index_of))
    return list(index_of), place_of_region[trace.paths.region]
