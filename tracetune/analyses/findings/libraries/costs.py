"""The time of some samples, and what saving a part of it gains."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracetune.analyses.findings.libraries.calls import LibraryCall, library_calls
from tracetune.analyses.findings.libraries.families import Saving
from tracetune.analyses.findings.sites import Site, hottest_sites, other_sites_text, samples_at
from tracetune.analyses.findings.study import Study
from tracetune.basics.arrays import Array, sums
from tracetune.traces.codes import ACTIVITY_MASK, Activity

FEWEST_SAMPLES = 10  # of a cause; fewer could be chance


@dataclass(frozen=True)
class Cost:
    study: Study
    samples: Array  # a mask of the study's samples

    @property
    def seconds(self) -> float:
        return float(self.study.sampled.seconds[self.samples].sum())

    @property
    def share(self) -> float:
        """Of the time that the threads work."""
        return self.seconds / (self.study.working_time or 1.0)

    def reaches(self, share: float) -> bool:
        return int(self.samples.sum()) >= FEWEST_SAMPLES and self.share >= share

    def by_path(self) -> Array:
        time = self.study.sampled
        return sums(time.samples.path[self.samples], time.seconds[self.samples], len(self.study.trace.paths))

    @cached_property
    def sites(self) -> list[Site]:
        return hottest_sites(self.study, self.samples)

    @property
    def site(self) -> Site | None:
        return self.sites[0] if self.sites else None

    @cached_property
    def path(self) -> int:
        """The hottest call path of the hottest line."""
        return int(Cost(self.study, samples_at(self.study, self.samples, self.site)).by_path().argmax())

    def sites_text(self, subject: str) -> str:
        """A sentence or two on the lines that this time comes from. `subject` names the time."""
        if self.site is None:
            return "The lines are not known; a build with -g gives them."
        others = other_sites_text(self.sites, self.site)
        return f"Of {subject}, {self.site.share:.0%} comes from {self.site.short}.{others}"

    def gains(self, saving: Saving) -> tuple[float, tuple[float, float]]:
        """The usual gain, and its range."""
        study = self.study
        time = study.sampled
        paths = self.by_path() > 0
        own = sums(time.samples.location[self.samples], time.seconds[self.samples], len(study.trace.locations))
        on_paths = study.by_location(study.work_by_slot, paths)
        own_share = np.divide(own, on_paths, out=np.zeros(len(own)), where=on_paths > 0).clip(0, 1)
        return gains_of(study, paths, own_share, saving)

    def mark_as_explained(self) -> None:
        self.study.explained_samples[self.study.sample_ids[self.samples]] = True


def gains_of(
    study: Study, paths: Array, share: float | Array, saving: Saving, activities: tuple[int, ...] = (Activity.USEFUL,)
) -> tuple[float, tuple[float, float]]:
    """The usual gain and its range, for a cost that is this share of the time on these paths."""
    least, usual, whole = (
        study.gain_if_saved(paths, share * part, activities) for part in (saving.least, saving.usual, 1.0)
    )
    return usual, (least, min(whole * saving.most, study.runtime))


def open_samples(study: Study) -> Array:
    """A mask of the study's samples that are useful time and that no rule has explained."""
    trace = study.trace
    ids = study.sample_ids
    is_useful = trace.rows.flags[trace.samples.row[ids]] & ACTIVITY_MASK == Activity.USEFUL
    is_open: Array = is_useful & ~study.explained_samples[ids] & study.threads[trace.samples.location[ids]]
    return is_open


def paths_where(study: Study, is_wanted: Callable[[LibraryCall], object]) -> Array:
    """A mask of the call paths that end in such a call of a library."""
    paths = np.zeros(len(study.trace.paths), bool)
    paths[[path for path, call in library_calls(study.trace).items() if is_wanted(call)]] = True
    return paths


def samples_where(study: Study, is_wanted: Callable[[LibraryCall], object]) -> Array:
    """A mask of the open samples that fell in such a call."""
    samples: Array = open_samples(study) & paths_where(study, is_wanted)[study.sampled.samples.path]
    return samples
