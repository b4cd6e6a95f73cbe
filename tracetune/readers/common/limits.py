"""What a trace may have at most. docs/limits.md lists these for users."""

import os
import resource

from tracetune.basics.errors import UsageError
from tracetune.readers.common.source import Unreadable

MOST_LOCATIONS = 1 << 20
LARGEST_LABELS = 1 << 28
MOST_EXPANSION = 500  # real traces shrink 5 to 50 times
ALWAYS_UNPACKED_BYTES = 64 << 20


def require_at_most(count: int, most: int, what: str) -> None:
    if count > most:
        raise Unreadable(f"it has {count:,} {what}, and the limit is {most:,}")


def check_expansion(unpacked: int, packed: int, subject: str = "it") -> None:
    if unpacked > max(ALWAYS_UNPACKED_BYTES, MOST_EXPANSION * packed):
        raise Unreadable(f"{subject} unpacks to over {MOST_EXPANSION} times its size, which no real trace does")


def memory_limit() -> int:
    """For a conversion, apart from mapped files."""
    text, (own, _) = os.environ.get("TRACETUNE_MEMORY_GB"), resource.getrlimit(resource.RLIMIT_DATA)
    try:
        wanted = int(float(text) * 1e9) if text else os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (ValueError, OverflowError):
        raise UsageError(f"TRACETUNE_MEMORY_GB must be a number, not '{text}'") from None
    return min(max(wanted, 0), 2**62 if own == resource.RLIM_INFINITY else own)
