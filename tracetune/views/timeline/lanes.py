"""The vertical layout of the timeline.

A lane is one horizontal strip. Each location has a lane that shows whatever it is running, which is called its row.
An expanded location has a further lane below that for each level of its call stack. Other lanes hold
the heading of a group of rows, or a track.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from tracetune.analyses.timeline.frames import INNERMOST, Lane
from tracetune.basics.arrays import Array, offsets_of, ranges

THINNEST_ROW = 2
_TALLEST_ROW = 110
NO_LANE = -1
# In place of a depth. No stack is this deep, so such a lane shows no calls.
HEADING = 1 << 24
TRACK = HEADING + 1


@dataclass(frozen=True)
class Caption:
    """What stands left of a lane, where that is not simply its location's name."""

    text: str = ""
    level: int = 0  # of indentation
    group: frozenset[int] = frozenset()  # the locations that its arrow folds or unfolds
    track: int = -1  # an index into the view's tracks
    is_for_all: bool = False  # the track is of all locations, and not of the lane's


def track_height(line_height: int) -> int:
    """It has room for a name and a scale."""
    return 2 * line_height - 2


@dataclass(frozen=True, eq=False)
class Lanes:
    """The lanes from top to bottom. If there are more locations than rows, neighbours share a row."""

    location: Array  # by lane
    depth: Array  # by lane
    tops: Array  # by lane, followed by the bottom of the last lane
    own_lane: Array  # by location: its row, the row that it shares, or NO_LANE
    sharing: int = 1  # the most locations in one row
    captions: dict[int, Caption] = field(default_factory=dict)  # by lane
    pinned_count: int = 0  # so many of the first lanes stay in sight while the others scroll

    @classmethod
    def arrange(
        cls, depths: Array, is_metric: Array, order: Array, *, room: int, line_height: int, thinnest_row: int
    ) -> "Lanes":
        """Gives each location a row, and divides the `room` among the rows.

        `depths` are the stack levels to show for each location, and `is_metric` marks those that show a counter's
        curve. `order` lists the locations from top to bottom.
        """
        readable_height = line_height + 2
        curve_height = track_height(line_height)
        row_count = max(int(np.count_nonzero(~is_metric[order])), 1)
        curve_count = int(np.count_nonzero(is_metric[order]))

        room_for_rows = room - line_height * int(depths[order].sum()) - curve_height * curve_count
        fitting_height = min(room_for_rows // row_count, _TALLEST_ROW)
        # Stacks and curves can scroll, so they need not squeeze the rows. A row stays readable, or if it would be
        # thinner than that even without them, as tall as it would be then.
        unsqueezed_height = min(room // row_count, readable_height)
        row_height = max(fitting_height, unsqueezed_height, thinnest_row)

        row_heights = np.full(len(depths), row_height)
        row_heights[depths > 0] = max(row_height, readable_height)
        row_heights[is_metric] = curve_height if row_height > line_height else row_height

        lane_counts = depths[order] + 1
        location = np.repeat(order, lane_counts)
        depth = ranges(np.zeros_like(lane_counts), lane_counts)
        heights = np.where(depth == INNERMOST, row_heights[location], line_height)
        own_lane = np.full(len(depths), NO_LANE)
        own_lane[order] = offsets_of(lane_counts)[:-1]
        return cls(location, depth, offsets_of(heights), own_lane)

    @classmethod
    def shared(cls, order: Array, oddness: Array, room: int) -> "Lanes":
        """Fits all locations into the room by letting neighbours share a row, which shows the oddest of them."""
        most_rows = max(room // THINNEST_ROW, 1)
        sharing = math.ceil(len(order) / most_rows)
        missing_in_last_row = -len(order) % sharing
        members = np.pad(order, (0, missing_in_last_row), "edge").reshape(-1, sharing)
        oddest = members[np.arange(len(members)), oddness[members].argmax(axis=1)]
        own_lane = np.full(len(oddness), NO_LANE)
        own_lane[order] = np.arange(len(order)) // sharing
        return cls(
            location=oddest,
            depth=np.zeros_like(oddest),
            tops=np.linspace(0, max(room, THINNEST_ROW), len(oddest) + 1).astype(np.int64),
            own_lane=own_lane,
            sharing=sharing,
        )

    def with_inserted(self, extras: list[tuple[int, int, int, Caption]]) -> "Lanes":
        """Each extra lane comes as the lane before which it goes, its location, its height and its caption."""
        if not extras:
            return self
        extras = sorted(extras, key=lambda extra: extra[0])
        before, location, height = np.array([extra[:3] for extra in extras]).T
        depth = [HEADING if caption.track < 0 else TRACK for *_, caption in extras]
        new_index = np.arange(len(self.location)) + np.searchsorted(before, np.arange(len(self.location)), "right")
        captions = {int(new_index[lane]): caption for lane, caption in self.captions.items()}
        captions |= {lane + number: caption for number, (lane, _, _, caption) in enumerate(extras)}
        return replace(
            self,
            location=np.insert(self.location, before, location),
            depth=np.insert(self.depth, before, depth),
            tops=offsets_of(np.insert(np.diff(self.tops), before, height)),
            own_lane=np.where(self.own_lane == NO_LANE, NO_LANE, new_index[self.own_lane]),
            captions=captions,
        )

    def with_pinned_before(self, first: int) -> "Lanes":
        """Moves the pinned lanes down to stand above this one, which is how they stay in sight."""
        order = np.r_[self.pinned_count : first, : self.pinned_count, first : len(self.location)]
        new_index = np.argsort(order)
        return replace(
            self,
            location=self.location[order],
            depth=self.depth[order],
            tops=offsets_of(np.diff(self.tops)[order]),
            own_lane=np.where(self.own_lane == NO_LANE, NO_LANE, new_index[self.own_lane]),
            captions={int(new_index[lane]): caption for lane, caption in self.captions.items()},
        )

    @property
    def height(self) -> int:
        return int(self.tops[-1])

    def lane(self, index: int) -> Lane:
        return Lane(int(self.location[index]), int(self.depth[index]))

    def at(self, y: float) -> int | None:
        """The lane at this distance from the top of the first, if there is one."""
        if not 0 <= y < self.height:
            return None
        return int(np.searchsorted(self.tops, y, "right")) - 1

    def between(self, top: int, bottom: int) -> range:
        """The lanes that lie wholly or partly between two heights."""
        first = max(int(np.searchsorted(self.tops, top, "right")) - 1, 0)
        stop = min(int(np.searchsorted(self.tops, bottom)), len(self.location))
        return range(first, stop)

    def members(self, first: int, last: int) -> frozenset[int]:
        """The locations of these two lanes and of all between, including those that a shared row does not show."""
        top_row, bottom_row = sorted(self.own_lane[self.location[[first, last]]])
        is_between = (self.own_lane >= top_row) & (self.own_lane <= bottom_row)
        return frozenset(np.flatnonzero(is_between).tolist())

    def first_of(self, locations: Array | int) -> Array:
        """The first lane of each location, which is its row."""
        return np.asarray(self.own_lane[locations])

    def middles(self, locations: Array) -> Array:
        """The y of the middle of each location's row."""
        rows = self.first_of(locations)
        middles: Array = (self.tops[rows] + self.tops[rows + 1]) / 2
        return middles

    def box_span(self, index: int) -> tuple[int, int]:
        """The top and height of the lane's boxes, which leave a gap to the next lane where there is room."""
        top = int(self.tops[index])
        height = int(self.tops[index + 1] - self.tops[index])
        if height < 5:
            gap = 0
        elif height < 20 or self.depth[index] != INNERMOST:
            gap = 1
        else:
            gap = 3
        return top + (gap + 1) // 2, height - gap
