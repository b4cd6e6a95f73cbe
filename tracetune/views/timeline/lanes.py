"""The vertical layout of the timeline.

A lane is one horizontal strip. Each location has a lane that shows whatever it is running, which is called its row.
An expanded location has a further lane below that for each level of its call stack.
"""

import math
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.timeline.frames import INNERMOST, Lane
from tracetune.basics.arrays import Array, offsets_of, ranges

THINNEST_ROW = 2
_TALLEST_ROW = 56


@dataclass(frozen=True, eq=False)
class Lanes:
    """The lanes from top to bottom. If there are more locations than rows, neighbours share a row."""

    location: Array  # by lane
    depth: Array  # by lane
    tops: Array  # by lane, followed by the bottom of the last lane
    own_lane: Array  # by location: its row, or the row that it shares
    sharing: int = 1  # the most locations in one row

    @classmethod
    def arrange(
        cls, depths: Array, is_metric: Array, order: Array, *, room: int, line_height: int, thinnest_row: int
    ) -> "Lanes":
        """Gives each location a row, and divides the `room` among the rows.

        `depths` are the stack levels to show for each location, and `is_metric` marks those that show a counter's
        curve. `order` lists the locations from top to bottom.
        """
        readable_height = line_height + 2
        curve_height = line_height + 8
        row_count = max(int(np.count_nonzero(~is_metric)), 1)
        curve_count = int(np.count_nonzero(is_metric))

        room_for_rows = room - line_height * int(depths.sum()) - curve_height * curve_count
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
        return cls(location, depth, tops=offsets_of(heights), own_lane=offsets_of(lane_counts)[np.argsort(order)])

    @classmethod
    def shared(cls, order: Array, oddness: Array, room: int) -> "Lanes":
        """Fits all locations into the room by letting neighbours share a row, which shows the oddest of them."""
        most_rows = max(room // THINNEST_ROW, 1)
        sharing = math.ceil(len(order) / most_rows)
        missing_in_last_row = -len(order) % sharing
        members = np.pad(order, (0, missing_in_last_row), "edge").reshape(-1, sharing)
        oddest = members[np.arange(len(members)), oddness[members].argmax(axis=1)]
        return cls(
            location=oddest,
            depth=np.zeros_like(oddest),
            tops=np.linspace(0, max(room, THINNEST_ROW), len(oddest) + 1).astype(np.int64),
            own_lane=np.argsort(order) // sharing,
            sharing=sharing,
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
