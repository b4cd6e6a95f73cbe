"""How long work reports on itself."""

from collections.abc import Callable

# Called with the name of the present step and the fraction of it that is done. It may raise Cancelled to stop the work.
Progress = Callable[[str, float], None]


def silent(step: str, fraction: float) -> None:
    """The progress callback for when nobody watches."""
