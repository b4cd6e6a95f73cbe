"""Remembers that a large store has passed its checks, so that it opens without them for as long as it is unchanged.

A seal is an empty file in the cache, named by a hash of the store's identity and of the code that checked it.
"""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from tracetune.basics.folders import cache_folder

SMALLEST_SEALED = 32 << 20  # bytes; a smaller store is checked in a moment
_KEPT_S = 30 * 24 * 3600
_CHECKING_CODE = ("checks.py", "upgrades.py", "../tables.py")


class Seal:
    def __init__(self, store: os.stat_result) -> None:
        identity = (store.st_dev, store.st_ino, store.st_size, store.st_mtime_ns, store.st_ctime_ns)
        code = b"".join((Path(__file__).parent / file).read_bytes() for file in _CHECKING_CODE)
        self.name = hashlib.sha256(repr(identity).encode() + code).hexdigest()[:32]
        self.is_worthwhile = store.st_size >= SMALLEST_SEALED
        self.is_intact = self.is_worthwhile and (cache_folder("checked") / self.name).exists()

    def apply(self) -> None:
        if not self.is_worthwhile:
            return
        with suppress(OSError):  # without its seal, the store is merely checked again
            (cache_folder("checked") / self.name).touch()
            _remove_old_seals()


def _remove_old_seals() -> None:
    for seal in cache_folder("checked").iterdir():
        if time.time() - seal.stat().st_mtime > _KEPT_S:
            seal.unlink()
