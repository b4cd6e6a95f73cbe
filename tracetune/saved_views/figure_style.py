"""How a figure looks, apart from what it shows."""

from dataclasses import dataclass
from pathlib import Path

from tracetune.basics.errors import UsageError

WINDOW_SIZE = (1600, 1000)
LEAST_SIZE = (320, 160)
LONGEST_SIDE = 8192
FONT_SIZES = (4, 48)
FIGURE_ENDINGS = (".svg", ".pdf")


@dataclass(frozen=True)
class FigureStyle:
    size: tuple[int, int] = (1280, 560)  # in pixels, of which an inch has 96
    title: str = ""
    font: str = ""  # a family; without one, the window's
    font_size: float | None = None  # in points

    def __post_init__(self) -> None:
        if not all(least <= length <= LONGEST_SIDE for least, length in zip(LEAST_SIZE, self.size, strict=True)):
            least_width, least_height = LEAST_SIZE
            raise UsageError(
                f"the size must lie between {least_width}x{least_height} and {LONGEST_SIDE}x{LONGEST_SIDE}"
            )
        if self.font_size is not None and not FONT_SIZES[0] <= self.font_size <= FONT_SIZES[1]:
            raise UsageError(f"the font's size must lie between {FONT_SIZES[0]} and {FONT_SIZES[1]} points")


def is_figure(target: Path, pane: str | None) -> bool:
    """Whether a snapshot shows one pane without its controls, and not the window."""
    return bool(pane) or target.suffix.lower() in FIGURE_ENDINGS
