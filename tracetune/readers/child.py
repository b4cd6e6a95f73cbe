"""The converting process, which `conversion.py` starts as `child MODULE SOURCE.json STORE [preview]`.

It reports to its parent with one JSON object a line: any number of {"step", "fraction"} and {"preview"}, and lastly
either {"done"} or {"error"}. It ends as soon as its standard input closes.
"""

import gc
import importlib
import json
import os
import resource
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

_STDIN, _STDOUT, _STDERR = range(3)
PREVIEW_INTERVAL_S = 0.25
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # nearly all that a reader makes stays in use


def main(module: str, request: str, store: str, preview: str = "") -> None:
    # Whatever a library prints must not land among the reports, so it is sent to the log.
    report_pipe = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    reporting = threading.Lock()

    def report(**fields: object) -> None:
        with reporting, os.fdopen(report_pipe, "wb", closefd=False) as pipe:
            pipe.write(json.dumps(fields).encode() + b"\n")

    def progress(step: str, fraction: float) -> None:
        report(step=step, fraction=float(fraction))

    gc.disable()  # importing makes many objects and no garbage
    from tracetune.basics.errors import TracetuneError
    from tracetune.basics.kernels import load_kernels
    from tracetune.readers.common.limits import memory_limit
    from tracetune.readers.common.source import Source, Unreadable
    from tracetune.traces.building.merge import NoEvents, merge

    store_path = Path(store)
    scratch = store_path.parent
    try:
        reader = importlib.import_module(module)
        load_kernels(progress)
        _limit_memory(memory_limit())
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()
        if preview:
            _start_previews(report)
        source = Source.from_json(Path(request).read_text())
        if hasattr(reader, "write_store"):  # as in unpacking.py, which has finished tables and nothing to merge
            reader.write_store(source, store_path, progress)
        else:
            definitions, groups = reader.read(source, scratch, progress)
            definitions.columns = dict(source.columns)
            merge(definitions, groups, store_path, progress)
    except Unreadable as error:
        report(error=str(error), choices=error.choices)
    except NoEvents as error:
        report(error=f"no events could be read ({error})" if str(error) else "the trace holds no events")
    except OSError as error:
        report(error=f"cannot be converted: {error.strerror or error} ({error.filename or scratch.parent})")
    except MemoryError:
        report(error=f"cannot be converted within {memory_limit() / 1e9:.3g} GB of memory (TRACETUNE_MEMORY_GB)")
    except TracetuneError as error:
        report(error=str(error))
    else:
        report(done=True)
        # This process holds the lock on the scratch folder, which must last until the parent has moved the store.
        _exit_with_parent()


def _start_previews(report: Callable[..., None]) -> None:
    from tracetune.traces.building.builder import WATCHED
    from tracetune.traces.building.preview import preview

    def report_now_and_then() -> None:
        while True:
            time.sleep(PREVIEW_INTERVAL_S)
            if known := preview():
                report(preview=known)

    WATCHED.set()
    threading.Thread(target=report_now_and_then, daemon=True).start()


def _limit_memory(most_bytes: int) -> None:
    _, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, hard_limit))


def _exit_with_parent() -> None:
    """The parent never writes to our input, so this read returns only when the parent closes it or dies."""
    os.read(_STDIN, 1)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)
