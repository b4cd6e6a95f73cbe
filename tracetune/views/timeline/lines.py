"""Draws smooth, translucent lines straight into an array of pixels.

QPainter takes a tenth of a second for the few hundred lines that a frame may have.
"""

import numpy as np

from tracetune.basics.arrays import Array, GridF64, OutGridU32
from tracetune.basics.kernels import helper, kernel

_OPAQUE = 0xFF000000
_RED_AND_BLUE = 0xFF00FF
_GREEN = 0x00FF00
_WEIGHT_BITS = 8
_FULL_WEIGHT = 1 << _WEIGHT_BITS


@helper
def _blend(pixels: Array, x: int, y: int, colour: int, weight: int) -> None:
    """Mixes a colour into a pixel. Red and blue lie far enough apart to share one multiplication."""
    if 0 <= x < pixels.shape[1] and 0 <= y < pixels.shape[0]:
        old = np.int64(pixels[y, x])
        old_weight = _FULL_WEIGHT - weight
        red_and_blue = ((old & _RED_AND_BLUE) * old_weight + (colour & _RED_AND_BLUE) * weight) >> _WEIGHT_BITS
        green = ((old & _GREEN) * old_weight + (colour & _GREEN) * weight) >> _WEIGHT_BITS
        pixels[y, x] = _OPAQUE | (red_and_blue & _RED_AND_BLUE) | (green & _GREEN)


@kernel
def draw_lines(pixels: OutGridU32, lines: GridF64, colour: int, opacity: float, thickness: float) -> None:
    """Draws lines that are each given as (x0, y0, x1, y1), as far as they lie within the picture.

    A line is walked pixel by pixel along its longer axis. At each step, the pixels across it are coloured by how much
    of them it covers.
    """
    for line in range(len(lines)):
        x0, y0 = lines[line, 0], lines[line, 1]
        x1, y1 = lines[line, 2], lines[line, 3]
        is_steep = abs(y1 - y0) > abs(x1 - x0)
        if is_steep:
            start, end = y0, y1
            start_across, end_across = x0, x1
            picture_length = pixels.shape[0]
        else:
            start, end = x0, x1
            start_across, end_across = y0, y1
            picture_length = pixels.shape[1]
        slope = (end_across - start_across) / (end - start) if end != start else 0.0

        first = max(int(min(start, end)), 0)
        stop = min(int(max(start, end)) + 1, picture_length)
        for along in range(first, stop):
            near_edge = start_across + (along + 0.5 - start) * slope - thickness / 2
            far_edge = near_edge + thickness
            for across in range(max(int(near_edge), 0), int(far_edge) + 1):
                coverage = max(min(across + 1.0, far_edge) - max(float(across), near_edge), 0.0)
                weight = int(_FULL_WEIGHT * opacity * coverage)
                if is_steep:
                    _blend(pixels, across, along, colour, weight)
                else:
                    _blend(pixels, along, across, colour, weight)
