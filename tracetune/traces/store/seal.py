"""A note that a large store has passed its checks, so that it opens without a pass over all of it until it changes."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from tracetune.basics.folders import cache_folder

SMALLEST_SEALED = 32 << 20
_KEPT_S = 30 * 24 * 3600


class Seal:
    def __init__(self, store: os.stat_result) -> None:
        identity = (store.st_dev, store.st_ino, store.st_size, store.st_mtime_ns, store.st_ctime_ns)
        checks = Path(__file__).with_name("checks.py").read_bytes()
        self._name = hashlib.sha256(repr(identity).encode() + checks).hexdigest()[:32]
        self._is_worthwhile = store.st_size >= SMALLEST_SEALED
        self.is_intact = self._is_worthwhile and (cache_folder("checked") / self._name).exists()

    def apply(self) -> None:
        if not self._is_worthwhile:
            return
        with suppress(OSError):  # without it, the store is checked again
            (cache_folder("checked") / self._name).touch()
            for note in cache_folder("checked").iterdir():
                if time.time() - note.stat().st_mtime > _KEPT_S:
                    note.unlink()
