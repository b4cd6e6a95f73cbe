"""What the user has chosen, as frozen values."""

from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.errors import unknown_name
from tracetune.traces.codes import ROOT
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class Window:
    """In ticks, which may be fractional: a user's 1.5 s need not fall on one."""

    start: float
    end: float
    name: str = "range"

    @property
    def length(self) -> float:
        return self.end - self.start

    def bounds(self, trace: Trace) -> tuple[float, float]:
        """An event counts if start <= time < end, so that windows add up; the run's last moment counts too."""
        return self.start, np.inf if self.end >= trace.duration else self.end


def whole(trace: Trace) -> Window:
    return Window(0.0, float(trace.duration), "whole")


@dataclass(frozen=True)
class Scope:
    """The filter: which part of a run the tables sum. None leaves it open."""

    window: Window | None = None
    locations: frozenset[int] | None = None

    def window_in(self, trace: Trace) -> Window:
        return self.window or whole(trace)

    def location_mask(self, trace: Trace) -> Array:
        mask = np.full(len(trace.locations), self.locations is None)
        mask[list(self.locations or ())] = True
        return mask


@dataclass(frozen=True)
class Calls:
    """Call paths, by name so that they carry over to another run: those that end in `names`."""

    names: tuple[str, ...]
    rooted: bool = True  # the names are the whole path
    inclusive: bool = False  # with everything that they call

    @classmethod
    def of_path(cls, trace: Trace, path: int, inclusive: bool = False) -> "Calls":
        return cls(trace.path_names(path), True, inclusive)

    @classmethod
    def parse(cls, trace: Trace, text: str, inclusive: bool = False) -> "Calls":
        """A whole call path, or else, or after `*/`, its end, such as a region. Names may contain a slash."""
        for rooted in (True, False):
            text = text if rooted else text.removeprefix("*/")
            for names in _splits(trace, text):
                calls = cls(names, rooted, inclusive)
                if len(calls.paths(trace)):
                    return calls
        unknown = [part for part in text.split("/") if part not in trace.name_ids]
        if unknown:
            raise unknown_name("region", unknown[0], trace.names)
        raise unknown_name("call path", text, callpath_texts(trace)[1:5000])

    def paths(self, trace: Trace) -> Array:
        if not self.names:
            return np.array([ROOT])
        names = [trace.name_ids.get(name, -1) for name in self.names]
        paths = callers = np.flatnonzero(trace.paths.depth == len(names) if self.rooted else trace.paths.depth > 0)
        for name in reversed(names):
            if self.rooted and len(paths) == 1:  # one path is read faster than it is filtered level by level
                return paths[: trace.path_names(int(paths[0])) == self.names]
            matches = (callers > ROOT) & (trace.name_of_path[callers] == name)
            paths, callers = paths[matches], trace.paths.parent[callers[matches]]
        return paths


@dataclass(frozen=True)
class Selection:
    scope: Scope = Scope()
    metric: str = "time"
    calls: Calls | None = None
    focus: frozenset[int] | None = None  # locations to point at, which unlike the scope's filter nothing

    @property
    def points_at_something(self) -> bool:
        return self.calls is not None or self.focus is not None or self.metric != "time"

    @property
    def focused_scope(self) -> Scope:
        if self.focus is None:
            return self.scope
        within = self.scope.locations
        return Scope(self.scope.window, self.focus if within is None else self.focus & within)


def callpath_texts(trace: Trace) -> list[str]:
    texts = [trace.path_name(ROOT)]
    for parent, region in zip(trace.paths.parent[1:].tolist(), trace.paths.region[1:].tolist(), strict=True):
        name = trace.regions.name[region]
        texts.append(name if parent == ROOT else f"{texts[parent]}/{name}")
    return texts


def _splits(trace: Trace, text: str, most: int = 16) -> list[tuple[str, ...]]:
    """The ways to cut the text at slashes into names that the trace has."""
    parts = text.split("/")
    longest = max(name.count("/") for name in trace.names) + 1
    ways: list[list[tuple[str, ...]]] = [[()]]
    for stop in range(1, len(parts) + 1):
        names = [(first, "/".join(parts[first:stop])) for first in range(max(stop - longest, 0), stop)]
        ways.append([(*way, name) for first, name in names if name in trace.name_ids for way in ways[first]][:most])
    return ways[-1]
