"""How the store grows, so that every file that a release has written still opens.

Adding something needs no new version, and nothing in this file:

- A new column gets a `Default`, which fills it where a store lacks it.
- A new table is empty where a store lacks it.
- A new field of the header gets a default in `Header`.

Changing what exists (a name, a type, a unit, a meaning) needs a new version. Append a step to `UPGRADES` that turns
the contents of the version before into it. A store then goes through every step from its own version on. For example:

    def _rename_tag(contents: Contents) -> None:
        contents.replace("sends/label", contents.column("sends/tag", np.dtype("int64")))
"""

from collections.abc import Callable

from tracetune.traces.store.contents import Contents

# The first step upgrades version 1 to version 2, and so on.
UPGRADES: list[Callable[[Contents], None]] = []

# Every store has these, so one that lacks any is damaged. Never add to this list.
TABLES_OF_VERSION_1 = frozenset(
    {
        *("machines", "processes", "locations", "regions", "communicators", "members", "counters", "labels"),
        *("paths", "rows", "sends", "receives", "collectives", "thread_events", "teams", "locks"),
        *("file_transfers", "marks", "series", "reading_moments", "readings"),
        *("slots", "blocks", "cells", "counter_cells", "long_calls", "tiles", "shares"),
    }
)


def current_version() -> int:
    return 1 + len(UPGRADES)


def upgrade(contents: Contents, version: int) -> None:
    """Brings the contents of a store of that version up to the current one."""
    for step in UPGRADES[version - 1 :]:
        step(contents)
