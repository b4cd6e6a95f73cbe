"""The colours of regions, as 0xRRGGBB.

A region has the same colour in every open run. Each activity has a family of colours: reds are kept for MPI, and golds
for OpenMP.
"""

import colorsys
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import deepcopy

import numpy as np

from tracetune.analyses.timeline.categories import OTHER
from tracetune.analyses.timeline.processor_states import BLOCKED, DESCHEDULED, IN_KERNEL, STATES
from tracetune.analyses.waits.patterns import Pattern
from tracetune.basics.arrays import Array
from tracetune.traces.codes import Activity

_PROGRAM_FAMILY = (
    0x4C8FE0, 0x3DB58A, 0x9A7BE0, 0x45B8D6, 0x8CC152, 0x5C6BC9, 0x2A8F8F,
    0xB99CEB, 0x86B6EE, 0x4F9A55, 0x7FD3BE, 0x7857B8, 0x2F6FA8, 0xB4CF6B,
)  # fmt: skip
_MPI_ACTIVITIES = (Activity.MPI, Activity.MPI_IO)
_MPI_FAMILIES_BY_NAME = [
    (re.compile("init|finalize", re.IGNORECASE), (0xB98080, 0x9C6464)),
    (re.compile("wait|test|probe", re.IGNORECASE), (0xF2776B, 0xF59386, 0xE8685A)),
    (re.compile("send|recv", re.IGNORECASE), (0xB52B35, 0xFF9E9E, 0x8F2229, 0xF0605F)),
]
_OTHER_MPI_FAMILY = (0xDE3F46, 0xA8323E, 0xEE5C6E, 0xC9504A, 0x86222F)
_FAMILIES = {
    Activity.OPENMP: (0xE9B23C, 0xF2CC6B, 0xCF9526, 0xF5DC96, 0xB8872E),
    Activity.THREADS: (0xC9A66B, 0xDDC08F),
    Activity.ONE_SIDED: (0xD9719F, 0xE79ABD, 0xB85483),
    Activity.ACCELERATOR_API: (0xEE9A4D, 0xF5B97F, 0xD47F30, 0xF8CFA6),
    Activity.IO: (0xA5805F, 0xC2A183, 0x866347),
    Activity.BLOCKED: (0x56617A, 0x707C96, 0x434C61),
    Activity.SPIN: (0xC2B536, 0xD6CB62),
    Activity.OVERHEAD: (0x6B7280,),
    Activity.IDLE: (0xA9B2BF,),
}


PATTERN_COLOURS = tuple(pattern.colour for pattern in Pattern)
_STATE_COLOURS = {BLOCKED: _FAMILIES[Activity.BLOCKED][0], DESCHEDULED: 0xD63FC4, IN_KERNEL: 0xD9631E}


def red_green_blue(colour: int) -> tuple[int, int, int]:
    return colour >> 16 & 0xFF, colour >> 8 & 0xFF, colour & 0xFF


def activity_colour(activity: Activity) -> int:
    """The one colour that stands for a whole activity."""
    if activity in _MPI_ACTIVITIES:
        return _OTHER_MPI_FAMILY[0]
    if activity is Activity.DEVICE:
        return _PROGRAM_FAMILY[1]  # the first is taken by useful time on the host
    return _FAMILIES.get(activity, _PROGRAM_FAMILY)[0]


class RegionColours:
    def __init__(self) -> None:
        self._colours: dict[str, int] = {}
        self._category_colours: dict[str, dict[str, int]] = {}  # by what the timeline is coloured by
        self.chosen: dict[str, int] = {}  # by the user; these come before the assigned ones

    def add(self, names: Sequence[tuple[str, Activity]]) -> None:
        """Assigns colours to the regions of one run.

        The earliest names get the most distinct colours. A name that has a colour from another run keeps it.
        """
        uses = Counter(self._colours[name] for name, _ in names if name in self._colours)
        for name, activity in names:
            if name in self._colours:
                continue
            least_used = min(_family(name, activity), key=lambda colour: uses[colour])
            self._colours[name] = _varied(least_used, name) if uses[least_used] else least_used
            uses[least_used] += 1

    def take_over(self, other: "RegionColours") -> None:
        """A colour depends on what was open before, so a second window must start from the first one's."""
        self._colours = dict(other._colours)
        self._category_colours = deepcopy(other._category_colours)

    def of(self, name: str) -> int:
        return self.chosen.get(name, self._colours[name])

    def channels(self, names: list[str]) -> Array:
        """A row of red, green and blue for each of the names, then for each wait pattern and processor state."""
        return _channels(map(self.of, names))

    def channels_of_categories(self, categories: Sequence[tuple[str, Activity]], by: str) -> Array:
        """Like `channels`, for the category of each name. A category has the same colour in every run."""
        colours = self._category_colours.setdefault(by, {OTHER: _FAMILIES[Activity.IDLE][0]})
        for category, activity in categories:
            if category not in colours and (by == "activity" or activity is not Activity.USEFUL):
                colours[category] = activity_colour(activity)
            elif category not in colours:
                unused = [colour for colour in _PROGRAM_FAMILY if colour not in colours.values()]
                reused = _PROGRAM_FAMILY[len(colours) % len(_PROGRAM_FAMILY)]
                colours[category] = unused[0] if unused else _varied(reused, category)
        return _channels(self.chosen.get(category, colours[category]) for category, _ in categories)


def _channels(colours_of_names: Iterable[int]) -> Array:
    colours = [*colours_of_names, *PATTERN_COLOURS, *(_STATE_COLOURS[state] for state in STATES)]
    return np.array([red_green_blue(colour) for colour in colours])


def _family(name: str, activity: Activity) -> tuple[int, ...]:
    if activity not in _MPI_ACTIVITIES:
        return _FAMILIES.get(activity, _PROGRAM_FAMILY)
    for name_pattern, family in _MPI_FAMILIES_BY_NAME:
        if name_pattern.search(name):
            return family
    return _OTHER_MPI_FAMILY


def _varied(colour: int, name: str) -> int:
    """A lighter or darker shade, for when a family has run out. The name decides which, so it is always the same."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*(channel / 255 for channel in red_green_blue(colour)))
    change_in_percent = zlib.crc32(name.encode()) % 25 - 12
    lightness = min(max(lightness + change_in_percent / 100, 0.3), 0.8)
    red, green, blue = (round(255 * channel) for channel in colorsys.hls_to_rgb(hue, lightness, saturation))
    return red << 16 | green << 8 | blue
