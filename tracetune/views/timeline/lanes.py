"""Where each location's row, and each level of an expanded call stack, lies."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.timeline.frames import INNERMOST, Lane
from tracetune.basics.arrays import Array, offsets_of, ranges

THINNEST_ROW = 2
_TALLEST_ROW = 56


@dataclass(frozen=True, eq=False)
class Lanes:
    """Where locations outnumber the rows, neighbours share one, which shows the oddest of them."""

    location: Array
    depth: Array
    tops: Array  # one more than there are lanes
    own_lane: Array  # by location: of its own row, or the one that it shares
    sharing: int = 1  # locations in a row, at most

    @classmethod
    def arrange(cls, depths: Array, is_metric: Array, room: int, line: int, thinnest: int, order: Array) -> "Lanes":
        """Rows share the room; `depths` are the stack levels to show for each location, `line` a text's height."""
        counts = depths[order] + 1
        location, depth = np.repeat(order, counts), ranges(np.zeros_like(counts), counts)
        rows, curves = max(int(np.count_nonzero(~is_metric)), 1), int(np.count_nonzero(is_metric))
        fitted = min((room - line * int(depths.sum()) - (line + 8) * curves) // rows, _TALLEST_ROW)
        # Beside stacks and curves, which may scroll, rows stay as they would be without them, or at least readable.
        row = max(fitted, min(room // rows, line + 2), thinnest)
        own = np.select([is_metric, depths > 0], [line + 8 if row > line else row, max(row, line + 2)], row)
        heights = np.where(depth == INNERMOST, own[location], line)
        return cls(location, depth, offsets_of(heights), offsets_of(counts)[np.argsort(order)])

    @classmethod
    def shared(cls, order: Array, oddness: Array, room: int) -> "Lanes":
        """All locations within the room."""
        sharing = -(-len(order) // max(room // THINNEST_ROW, 1))
        table = np.pad(order, (0, -len(order) % sharing), "edge").reshape(-1, sharing)
        shown = table[np.arange(len(table)), oddness[table].argmax(axis=1)]
        tops = np.linspace(0, max(room, THINNEST_ROW), len(shown) + 1).astype(np.int64)
        return cls(shown, np.zeros_like(shown), tops, np.argsort(order) // sharing, sharing)

    def members(self, first: int, last: int) -> frozenset[int]:
        """The locations of these lanes and those between."""
        low, high = sorted(self.own_lane[self.location[[first, last]]])
        return frozenset(np.flatnonzero((self.own_lane >= low) & (self.own_lane <= high)).tolist())

    @property
    def height(self) -> int:
        return int(self.tops[-1])

    def lane(self, index: int) -> Lane:
        return Lane(int(self.location[index]), int(self.depth[index]))

    def at(self, y: float) -> int | None:
        return int(np.searchsorted(self.tops, y, "right")) - 1 if 0 <= y < self.height else None

    def between(self, top: int, bottom: int) -> range:
        first = max(int(np.searchsorted(self.tops, top, "right")) - 1, 0)
        return range(first, min(int(np.searchsorted(self.tops, bottom)), len(self.location)))

    def first_of(self, locations: Array | int) -> Array:
        return np.asarray(self.own_lane[locations])

    def middles(self, locations: Array) -> Array:
        """Of these locations' own rows."""
        first = self.first_of(locations)
        middles: Array = (self.tops[first] + self.tops[first + 1]) / 2
        return middles

    def box_span(self, index: int) -> tuple[int, int]:
        """The top and height of the lane's boxes, which leave a gap to the next lane where there is room."""
        top, height = int(self.tops[index]), int(self.tops[index + 1] - self.tops[index])
        gap = 0 if height < 5 else 1 if height < 20 or self.depth[index] != INNERMOST else 3
        return top + (gap + 1) // 2, height - gap
