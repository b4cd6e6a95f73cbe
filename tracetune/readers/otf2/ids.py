"""Translates OTF2's ids, which may be sparse, into our indices."""

from collections.abc import Mapping

import numpy as np

from tracetune.basics.arrays import Array

_LARGEST_DENSE_ID = 1 << 22


class IdMap:
    """Call it with an array of ids to get their indices. An id that is not in the map gives `unknown`.

    Small ids are looked up in a table, and large ones by binary search.
    """

    def __init__(self, index_of_id: Mapping[int, int], unknown: int = -1) -> None:
        ids = sorted(index_of_id)
        indices = [index_of_id[otf2_id] for otf2_id in ids]
        self._ids = np.array(ids, np.uint64)
        self._indices = np.array([*indices, unknown], np.int64)
        self._table: Array | None = None
        largest_id = ids[-1] if ids else -1
        if largest_id <= _LARGEST_DENSE_ID:
            # The table has one spare entry at its end, to which all larger ids are clipped.
            self._table = np.full(largest_id + 2, unknown, np.int64)
            self._table[ids] = indices

    def __call__(self, ids: Array) -> Array:
        if self._table is not None and ids.dtype == np.int64:
            return self._table.take(ids, mode="clip")
        ids = ids.view(np.uint64)
        position = np.searchsorted(self._ids, ids)
        is_known = np.append(self._ids, np.uint64(0))[position] == ids
        indices: Array = self._indices[np.where(is_known, position, -1)]
        return indices
