"""Ways to need less memory."""

import ctypes
import mmap
import tempfile

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.folders import cache_folder


def mapped_copy(array: Array) -> Array:
    """A copy in a scratch file, which the system can drop from memory and read again. The file goes with the copy.

    On a full disk it returns the array itself.
    """
    try:
        with tempfile.TemporaryFile(dir=cache_folder("traces")) as file:
            file.write(np.ascontiguousarray(array).data)
            file.flush()
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    except OSError:
        return array
    return np.frombuffer(memory, array.dtype).reshape(array.shape)


def return_freed_memory() -> None:
    """The GNU allocator would keep what a large trace once needed. Other C libraries have no such call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(ctypes.c_size_t(0))
