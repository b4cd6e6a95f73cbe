"""The converting process: `child MODULE SOURCE.json STORE`. It reports in JSON lines on its output."""

import gc
import importlib
import json
import os
import resource
import sys
import threading
from pathlib import Path


def main(module: str, request: str, store: str) -> None:
    # Whatever a library prints must not land among the reports.
    reports = os.dup(1)
    os.dup2(2, 1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    def report(**fields: object) -> None:
        os.write(reports, json.dumps(fields).encode() + b"\n")

    def progress(step: str, fraction: float) -> None:
        report(step=step, fraction=float(fraction))

    gc.disable()  # importing makes many objects and no garbage
    from tracetune.basics.errors import TracetuneError
    from tracetune.basics.kernels import load_kernels
    from tracetune.readers.common.limits import memory_limit
    from tracetune.readers.common.source import Source, Unreadable
    from tracetune.traces.building.merge import NoEvents, merge

    try:
        reader = importlib.import_module(module)
        load_kernels(progress)
        resource.setrlimit(resource.RLIMIT_DATA, (memory_limit(), resource.getrlimit(resource.RLIMIT_DATA)[1]))
        gc.freeze()
        gc.enable()
        fields = json.loads(Path(request).read_text())
        source = Source(
            Path(fields["path"]),
            fields["name"],
            tuple(map(Path, fields["files"])),
            fields["columns"],
            fields["scheduler"],
        )
        if hasattr(reader, "write_store"):
            reader.write_store(source, Path(store), progress)
        else:
            definitions, groups = reader.read(source, Path(store).parent, progress)
            merge(definitions, groups, Path(store), progress)
    except Unreadable as error:
        report(error=str(error), choices=error.choices)
    except NoEvents as error:
        report(error=f"no events could be read ({error})" if str(error) else "the trace holds no events")
    except OSError as error:
        report(error=f"cannot be converted: {error.strerror or error} ({error.filename or Path(store).parents[1]})")
    except MemoryError:
        report(error=f"cannot be converted within {memory_limit() / 1e9:.3g} GB of memory (TRACETUNE_MEMORY_GB)")
    except TracetuneError as error:
        report(error=str(error))
    else:
        report(done=True)
        _exit_with_parent()  # the lock on the scratch folder must hold until the store is moved


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)
