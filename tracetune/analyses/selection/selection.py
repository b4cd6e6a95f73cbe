"""What the user has chosen, as frozen values."""

from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.errors import unknown_name
from tracetune.traces.codes import ROOT
from tracetune.traces.trace import Trace

_DEEPEST_WHOLE_PATH = 500
_KEPT_STEPS = 12
_MOST_SUGGESTIONS = 5000  # call paths to search for one that resembles a mistyped one
_MOST_READINGS = 16  # of a call path whose names contain slashes


@dataclass(frozen=True)
class Window:
    """A range of time. It is in ticks, which may be fractional: a user's 1.5 s need not fall on one."""

    start: float
    end: float
    name: str = "range"

    @property
    def length(self) -> float:
        return self.end - self.start

    def bounds(self, trace: Trace) -> tuple[float, float]:
        """An event is in the window if start <= time < end, so that adjacent windows add up.

        A window that reaches the end of the run is left open, or it would miss the run's last events.
        """
        if self.end >= trace.duration:
            return self.start, np.inf
        return self.start, self.end


def whole(trace: Trace) -> Window:
    return Window(0.0, float(trace.duration), "whole")


@dataclass(frozen=True)
class Scope:
    """The filter: which part of a run the tables sum. None stands for all of the time, or all locations."""

    window: Window | None = None
    locations: frozenset[int] | None = None

    def window_in(self, trace: Trace) -> Window:
        return self.window or whole(trace)

    def location_mask(self, trace: Trace) -> Array:
        if self.locations is None:
            return np.ones(len(trace.locations), bool)
        mask = np.zeros(len(trace.locations), bool)
        mask[list(self.locations)] = True
        return mask


@dataclass(frozen=True)
class Calls:
    """The call paths that end in `names`. They are chosen by name, so that the choice carries over to another run."""

    names: tuple[str, ...]
    rooted: bool = True  # the names are the whole path
    inclusive: bool = False  # with everything that they call
    is_search: bool = False  # the one name is a text that the regions' names contain, in any case

    @classmethod
    def of_path(cls, trace: Trace, path: int, inclusive: bool = False) -> "Calls":
        return cls(trace.path_names(path), rooted=True, inclusive=inclusive)

    @classmethod
    def parse(cls, trace: Trace, text: str, inclusive: bool = False) -> "Calls":
        """Read `main/solve` as a whole call path, or failing that as the end of one. `*/solve` is always an end."""
        ending = text.removeprefix("*/").removeprefix("…/")
        for candidate, rooted in ((text, True), (ending, False)):
            for names in _readings(trace, candidate):
                calls = cls(names, rooted, inclusive)
                if len(calls.paths(trace)):
                    return calls
        for name in ending.split("/"):
            if name not in trace.name_ids:
                raise unknown_name("region", name, trace.names)
        raise unknown_name("call path", ending, callpath_texts(trace)[1:_MOST_SUGGESTIONS])

    def paths(self, trace: Trace) -> Array:
        """The ids of the matching paths. No names at all stand for the time outside any region."""
        if not self.names:
            return np.array([ROOT])
        if self.is_search:
            text = self.names[0].casefold()
            matches = np.array([text in name.casefold() for name in trace.names])
            return np.flatnonzero(matches[trace.name_of_path] & (trace.paths.depth > 0))
        if self.rooted:
            paths = np.flatnonzero(trace.paths.depth == len(self.names))
        else:
            paths = np.flatnonzero(trace.paths.depth > 0)

        # Walk up from all candidates at once, and drop those whose next ancestor has the wrong name.
        ancestors = paths
        for name in reversed(self.names):
            if self.rooted and len(paths) == 1:
                # Reading the one that is left is faster than filtering it level by level.
                is_match = trace.path_names(int(paths[0])) == self.names
                return paths if is_match else paths[:0]
            matches = (ancestors > ROOT) & (trace.name_of_path[ancestors] == trace.name_ids.get(name, -1))
            paths = paths[matches]
            ancestors = trace.paths.parent[ancestors[matches]]
        return paths


@dataclass(frozen=True)
class Code:
    """A source line or a loop, whose samples the timeline lights. Without debug information it has only an address."""

    file: str = ""
    line: int = 0
    is_loop: bool = False
    function: str = ""  # the compiled function that it was chosen in, since inlined code is in several
    address: int = 0  # of one of its instructions there


@dataclass(frozen=True)
class Selection:
    scope: Scope = Scope()
    metric: str = "time"
    calls: Calls | None = None
    focus: frozenset[int] | None = None  # locations to highlight; unlike the scope's, they filter no table
    code: Code | None = None  # it changes no table, and has no instances

    @property
    def points_at_something(self) -> bool:
        return self.calls is not None or self.focus is not None or self.metric != "time"

    @property
    def focused_scope(self) -> Scope:
        """The scope, narrowed to the locations in focus."""
        if self.focus is None:
            return self.scope
        if self.scope.locations is None:
            return Scope(self.scope.window, self.focus)
        return Scope(self.scope.window, self.focus & self.scope.locations)


def callpath_texts(trace: Trace) -> list[str]:
    """Each path as text, such as `main/solve`."""
    names = [trace.regions.name[region] for region in trace.paths.region.tolist()]
    return joined_names(names, trace.paths.parent.tolist())


def joined_names(names: list[str], parents: list[int]) -> list[str]:
    """For each node of a call tree in which parents come first, the names that lead to it, joined by slashes.

    A very deep path loses its middle, since the texts of a recursion would grow with the square of its depth.
    """
    texts = [names[ROOT]]
    depths = [0]
    outermost = [ROOT]  # the node at which each path's kept beginning ends
    for node in range(1, len(names)):
        parent = parents[node]
        depths.append(depths[parent] + 1)
        outermost.append(node if depths[node] <= _KEPT_STEPS else outermost[parent])
        if depths[node] <= _DEEPEST_WHOLE_PATH:
            texts.append(names[node] if parent == ROOT else f"{texts[parent]}/{names[node]}")
            continue
        innermost = [node]
        while len(innermost) < _KEPT_STEPS:
            innermost.append(parents[innermost[-1]])
        ending = "/".join(names[step] for step in reversed(innermost))
        texts.append(f"{texts[outermost[node]]}/[{depths[node] - 2 * _KEPT_STEPS} more]/{ending}")
    return texts


def _readings(trace: Trace, text: str) -> list[tuple[str, ...]]:
    """The ways to cut the text at slashes into names that the trace has. A name may itself contain slashes."""
    parts = text.split("/")
    whole_names = {short: name for name, short in trace.short_names.items()} | {name: name for name in trace.names}
    most_parts_in_a_name = max(name.count("/") for name in trace.names) + 1
    readings: list[list[tuple[str, ...]]] = [[()]]  # readings[n] are those of the first n parts
    for stop in range(1, len(parts) + 1):
        extended = []
        for first in range(max(stop - most_parts_in_a_name, 0), stop):
            name = "/".join(parts[first:stop])
            if name in whole_names:
                extended += [(*reading, whole_names[name]) for reading in readings[first]]
        readings.append(extended[:_MOST_READINGS])
    return readings[-1]
