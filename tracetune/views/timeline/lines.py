"""Smooth, translucent lines. QPainter takes a tenth of a second for the few hundred that a frame may have."""

import numpy as np

from tracetune.basics.arrays import Array, GridF64, OutGridU32
from tracetune.basics.kernels import helper, kernel


@helper
def _blend(pixels: Array, x: int, y: int, colour: int, weight: int) -> None:
    """`weight` is out of 256. Red and blue share one multiplication."""
    if 0 <= x < pixels.shape[1] and 0 <= y < pixels.shape[0]:
        old = np.int64(pixels[y, x])
        red_blue = ((old & 0xFF00FF) * (256 - weight) + (colour & 0xFF00FF) * weight) >> 8
        green = ((old & 0x00FF00) * (256 - weight) + (colour & 0x00FF00) * weight) >> 8
        pixels[y, x] = 0xFF000000 | (red_blue & 0xFF00FF) | (green & 0x00FF00)


@kernel
def draw_lines(pixels: OutGridU32, lines: GridF64, colour: int, opacity: float, thickness: float) -> None:
    """Each line is (x0, y0, x1, y1), and is walked along its longer axis, within the picture."""
    for line in range(len(lines)):
        steep = abs(lines[line, 3] - lines[line, 1]) > abs(lines[line, 2] - lines[line, 0])
        along, across = (1, 0) if steep else (0, 1)
        start, end, offset = lines[line, along], lines[line, along + 2], lines[line, across]
        slope = (lines[line, across + 2] - offset) / (end - start) if end != start else 0.0
        for step in range(
            max(int(min(start, end)), 0), min(int(max(start, end)) + 1, pixels.shape[0] if steep else pixels.shape[1])
        ):
            low = offset + (step + 0.5 - start) * slope - thickness / 2
            for side in range(max(int(low), 0), int(low + thickness) + 1):
                weight = int(256 * opacity * max(min(side + 1.0, low + thickness) - max(float(side), low), 0.0))
                _blend(pixels, side if steep else step, step if steep else side, colour, weight)
