"""Qt runs only on the main thread of the process that started it. From anywhere else, a new process does the work."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from tracetune.basics.errors import TracetuneError
from tracetune.readers.conversion import import_path
from tracetune.traces.store.reading import open_store
from tracetune.traces.trace import Trace

T = TypeVar("T")
_IMPORTING_PID = os.getpid()


def where_qt_works(draw: Callable[..., T], traces: Sequence[Trace], *arguments: Any) -> T:
    """Returns `draw(traces, *arguments)`. `draw` must be a module's function."""
    if _can_use_qt():
        return draw(traces, *arguments)
    with tempfile.TemporaryDirectory(prefix="tracetune-") as folder:
        exchange = Path(folder, "call")
        stores = [(trace.store, trace.source, trace.name) for trace in traces]
        exchange.write_bytes(pickle.dumps((draw, stores, arguments)))
        command = [sys.executable, "-P", "-m", __name__, str(exchange)]
        environment = os.environ | {"PYTHONPATH": import_path()}
        finished = subprocess.run(command, stdin=subprocess.DEVNULL, env=environment, check=False)
        if finished.returncode != 0:
            raise TracetuneError(f"the process that draws the window failed, with status {finished.returncode}")
        result: T | TracetuneError = pickle.loads(exchange.read_bytes())
    if isinstance(result, TracetuneError):
        raise result
    return result


def _can_use_qt() -> bool:
    is_on_main_thread = threading.current_thread() is threading.main_thread()
    # A forked child has its parent's Qt without the threads of that. The parent need not have imported this module.
    is_child = os.getpid() != _IMPORTING_PID or multiprocessing.parent_process() is not None
    return is_on_main_thread and not (is_child and "PySide6.QtCore" in sys.modules)


def _serve(exchange: Path) -> None:
    draw, stores, arguments = pickle.loads(exchange.read_bytes())
    try:
        result = draw([open_store(*store) for store in stores], *arguments)
    except TracetuneError as error:
        result = error
    exchange.write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
