"""Hands freed memory back to the system."""

import ctypes


def return_freed_memory() -> None:
    """The GNU allocator would keep what a large trace once needed. Other C libraries have no such call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(ctypes.c_size_t(0))
