"""Turns sampled call stacks into calls. They come in the format's own form, or as a profile of V8."""

import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from tracetune.readers.common.classify import activity_of
from tracetune.readers.common.tracks import Track
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import Activity

_LONGEST_GAP_IN_PERIODS = 10  # after a longer one, the thread has not been running
_V8_ROOT = "(root)"
_V8_IDLE = "(idle)"


class _Frame(NamedTuple):
    region: int
    parent: Hashable | None


class Samples:
    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._frames: dict[Hashable, _Frame] = {}
        self.of_thread: dict[tuple[str, str], list[tuple[int, Hashable]]] = defaultdict(list)  # (time, frame)

    def add_frames(self, scope: Hashable, frames: Mapping[str, Any]) -> None:
        """Takes `stackFrames`. A sample then names one as `(scope, id)`."""
        for frame_id, frame in frames.items():
            parent = (scope, str(frame["parent"])) if "parent" in frame else None
            self._frames[scope, frame_id] = _Frame(self._region(str(frame["name"])), parent)

    def add_nodes(self, scope: Hashable, nodes: list[Any]) -> None:
        """Takes V8's nodes, which name either their parent or their children."""
        parents = {child: node["id"] for node in nodes for child in node.get("children", ())}
        for node in nodes:
            call = node["callFrame"]
            if call["functionName"] != _V8_ROOT:
                line = int(call.get("lineNumber", -1)) + 1
                region = self._region(str(call["functionName"]), str(call.get("url", "")), line)
                parent = node.get("parent", parents.get(node["id"]))
                self._frames[scope, str(node["id"])] = _Frame(region, (scope, str(parent)))

    def frame_of_stack(self, names: Iterable[Any]) -> Hashable:
        """Defines a frame for a stack that is given whole, outermost first."""
        key = None
        for name in names:
            parent, key = key, hash((key, str(name)))
            self._frames[key] = _Frame(self._region(str(name)), parent)
        return key

    def add_calls(self, track: Track, samples: list[tuple[int, Hashable]]) -> int:
        """A sample stands for the time until the next one. Returns how many name no known frame."""
        samples.sort(key=lambda sample: sample[0])
        times = [time for time, _ in samples]
        gaps = [later - earlier for earlier, later in pairwise(times)]
        period = round(statistics.median(gaps)) if gaps else 0
        stack_of_frame = {frame: self._stack_of(frame) for frame in {frame for _, frame in samples}}
        open_regions: list[int] = []

        def change_to(stack: list[int], time: int) -> None:
            while open_regions != stack[: len(open_regions)]:
                track.edges.extend((time, False, open_regions.pop()))
            for region in stack[len(open_regions) :]:
                track.edges.extend((time, True, region))
                open_regions.append(region)

        for (time, frame), gap in zip(samples, gaps or [1], strict=False):
            if gap != 0:
                change_to(stack_of_frame[frame], time)
            if gap > _LONGEST_GAP_IN_PERIODS * period > 0:
                change_to([], time + period)
        change_to([], times[-1])
        track.is_sampled = True
        track.records += len(samples)
        return sum(not stack_of_frame[frame] for _, frame in samples)

    def _stack_of(self, key: Hashable) -> list[int]:
        regions: dict[Hashable, int] = {}  # by frame, since damaged frames may form a cycle
        while key in self._frames and key not in regions:
            regions[key], key = self._frames[key].region, self._frames[key].parent
        return list(regions.values())[::-1]

    def _region(self, name: str, url: str = "", line: int = 0) -> int:
        activity = Activity.IDLE if name == _V8_IDLE else activity_of(name, "sampling")
        file = url.removeprefix("file://")
        return self._definitions.region(name or "(anonymous)", activity, file=file, lines=(min(max(line, 0), 2**30), 0))
