"""What the modules that turn records into tables have in common."""

import numpy as np

from tracetune.basics.arrays import Array, latest_before
from tracetune.readers.otf2.event_records import Records


def find_begins(begins: Records, begin_ids: list[Array], ends: Records, end_ids: list[Array]) -> Array:
    """Returns for each end the index of the latest begin before it on its location that has the same ids, or -1.

    It has to be the latest, because programs use the id of a finished request again.
    """
    keys = [np.concatenate(pair) for pair in zip(begin_ids, end_ids, strict=True)]
    if (
        len(ends)
        and len(begins)
        and not begins.location[0] == begins.location[-1] == ends.location[0] == ends.location[-1]
    ):
        keys.append(np.concatenate([begins.location, ends.location]))
    position = np.concatenate([begins.position, ends.position])
    is_begin = np.arange(len(position)) < len(begins)
    return latest_before(keys, position, is_begin)[len(begins) :]


def event_columns(events: Records) -> dict[str, Array]:
    return {"location": events.location, "row": events.row, "time": events.time}
