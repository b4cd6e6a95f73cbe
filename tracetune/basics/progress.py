"""How long work reports on itself."""

from collections.abc import Callable

# (what is being done, the fraction of it that is done). It may raise Cancelled.
Progress = Callable[[str, float], None]


def silent(step: str, fraction: float) -> None:
    """The progress callback for when nobody watches."""
