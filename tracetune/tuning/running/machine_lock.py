"""Keeps the builds of a user's experiments on one machine away from their timed runs.

A lock is the name of an abstract Unix socket, which only one process can bind and which the kernel frees when that
process ends. Locks on files would not do, as the home folders of many clusters have none.
"""

import errno
import hashlib
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tracetune.basics.folders import cache_folder

_POLL_S = 0.005
_GATE = "gate"
_BUILD_SLOTS = [f"build {number}" for number in range(16)]


@contextmanager
def holding_machine(*, alone: bool, checkpoint: Callable[[], None]) -> Iterator[None]:
    """A build passes through the gate and takes a slot. A timed run keeps the gate, and waits for the slots to empty.

    `checkpoint` is called during each wait, and may raise to give up.
    """
    with _take_one_of([_GATE], checkpoint) as gate:
        if alone:
            for slot in _BUILD_SLOTS:
                _take_one_of([slot], checkpoint).close()
            yield
        else:
            with _take_one_of(_BUILD_SLOTS, checkpoint):
                gate.close()
                yield


def _take_one_of(names: Sequence[str], checkpoint: Callable[[], None]) -> socket.socket:
    user = hashlib.sha256(bytes(cache_folder("locks"))).hexdigest()[:16]
    while True:
        for name in names:
            lock = socket.socket(socket.AF_UNIX)
            try:
                lock.bind(f"\0tracetune {user} {name}")
            except OSError as error:
                lock.close()
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                return lock
        time.sleep(_POLL_S)
        checkpoint()
