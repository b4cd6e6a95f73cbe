"""What a Python program can tell the recorder that it runs under. Outside `tracetune record`, these do nothing."""

import ctypes
from contextlib import ContextDecorator

_RECORDER = ctypes.PyDLL(None)  # It keeps the interpreter's lock, so no other thread runs between a mark and its code.
_mark = getattr(_RECORDER, "tracetune_python_region", lambda _: None)
_set_recording = getattr(_RECORDER, "tracetune_set_recording", lambda _: None)


class region(ContextDecorator):
    """Marks a region of the trace, as `with tracetune.region("solve"):` or as a decorator."""

    def __init__(self, name: str) -> None:
        self._name = name.encode(errors="replace")

    def __enter__(self) -> None:
        _mark(self._name)

    def __exit__(self, *exception: object) -> None:
        _mark(None)


def start_recording() -> None:
    """Resumes the recording of this process, after `stop_recording` or `tracetune record --paused`."""
    _set_recording(1)


def stop_recording() -> None:
    """Pauses the recording of this process."""
    _set_recording(0)
