"""The limits that keep a damaged or hostile file from exhausting the machine. docs/limits.md lists them for users."""

import os
import resource

from tracetune.basics.errors import UsageError
from tracetune.readers.common.source import Unreadable

MOST_LOCATIONS = 1 << 20
MOST_LABEL_FILE_BYTES = 1 << 28
MOST_EXPANSION = 500  # compression shrinks real traces 5 to 50 times
ALWAYS_UNPACKED_BYTES = 64 << 20  # up to this size, data may expand by any factor
_UNLIMITED_BYTES = 2**62


def require_at_most(count: int, most: int, what: str) -> None:
    """Refuses the trace if it has too many of something. `what` is a plural, such as "threads"."""
    if count > most:
        raise Unreadable(f"it has {count:,} {what}, and the limit is {most:,}")


def check_expansion(unpacked: int, packed: int, subject: str = "it") -> None:
    """Refuses data that unpacks to far more bytes than a real trace of its size would."""
    if unpacked > max(ALWAYS_UNPACKED_BYTES, MOST_EXPANSION * packed):
        raise Unreadable(f"{subject} unpacks to over {MOST_EXPANSION} times its size, which no real trace does")


def memory_limit() -> int:
    """Returns how many bytes a conversion may allocate, not counting mapped files.

    That is TRACETUNE_MEMORY_GB or else the machine's memory, but never more than the limit of this process.
    """
    gigabytes = os.environ.get("TRACETUNE_MEMORY_GB")
    if gigabytes:
        try:
            wanted = max(int(float(gigabytes) * 1e9), 0)
        except (ValueError, OverflowError):
            raise UsageError(f"TRACETUNE_MEMORY_GB must be a number, not '{gigabytes}'") from None
    else:
        wanted = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    process_limit, _ = resource.getrlimit(resource.RLIMIT_DATA)
    if process_limit == resource.RLIM_INFINITY:
        process_limit = _UNLIMITED_BYTES
    return min(wanted, process_limit)
