"""OTF2's ids, which may be sparse, as our indices."""

from collections.abc import Mapping

import numpy as np

from tracetune.basics.arrays import Array

_LARGEST_DENSE_ID = 1 << 22


class IdMap:
    def __init__(self, indices: Mapping[int, int], unknown: int = -1) -> None:
        ids = sorted(indices)
        self._ids = np.array(ids, np.uint64)
        self._indices = np.array([*(indices[each] for each in ids), unknown], np.int64)
        self._dense: Array | None = None
        if not ids or ids[-1] <= _LARGEST_DENSE_ID:
            self._dense = np.full(ids[-1] + 2 if ids else 1, unknown, np.int64)
            self._dense[ids] = self._indices[:-1]

    def __call__(self, ids: Array) -> Array:
        if self._dense is not None and ids.dtype == np.int64:
            return self._dense.take(ids, mode="clip")
        ids = ids.view(np.uint64)
        position = np.searchsorted(self._ids, ids)
        found = np.append(self._ids, np.uint64(0))[position] == ids
        indices: Array = self._indices[np.where(found, position, -1)]
        return indices
