"""How long work reports on itself."""

from collections.abc import Callable
from typing import NamedTuple

# Called with the name of the present step and the fraction of it that is done. It may raise Cancelled to stop the work.
Progress = Callable[[str, float], None]


class Preview(NamedTuple):
    """What is known of a trace while it is being converted."""

    facts: dict[str, str]
    regions: list[tuple[str, int, float]]  # those with the most own time so far: name, activity and share of all


def silent(step: str, fraction: float) -> None:
    """The progress callback for when nobody watches."""
