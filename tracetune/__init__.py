"""Profiles and a linked timeline for traces of parallel programs.

Names are imported on first use, so that the command line starts without numpy, pandas or Qt.
"""

import importlib
from typing import TYPE_CHECKING, Any

from tracetune.basics.errors import ColumnsNeeded, FileError, TracetuneError, UsageError
from tracetune.basics.version import __version__ as __version__

if TYPE_CHECKING:
    from tracetune.api import (
        causes,
        compare,
        convert,
        devices,
        extract,
        files,
        findings,
        health,
        info,
        instances,
        loops,
        metrics,
        open_trace,
        profile,
        record,
    )
    from tracetune.app.headless.report import report
    from tracetune.app.headless.snapshot import snapshot
    from tracetune.app.remote.client import control
    from tracetune.marking import region, start_recording, stop_recording
    from tracetune.traces.trace import Trace
    from tracetune.tuning_api import (
        adapt,
        codelet,
        datasets,
        knowledge,
        learn,
        multiversion,
        plan,
        predict,
        suggest,
        trial,
        trials,
        tune,
    )

__all__ = [
    "ColumnsNeeded",
    "FileError",
    "Trace",
    "TracetuneError",
    "UsageError",
    "adapt",
    "causes",
    "codelet",
    "compare",
    "control",
    "convert",
    "datasets",
    "devices",
    "extract",
    "files",
    "findings",
    "health",
    "info",
    "instances",
    "knowledge",
    "learn",
    "loops",
    "metrics",
    "multiversion",
    "open_trace",
    "plan",
    "predict",
    "profile",
    "record",
    "region",
    "report",
    "snapshot",
    "start_recording",
    "stop_recording",
    "suggest",
    "trial",
    "trials",
    "tune",
]
_MODULES = {
    "control": "app.remote.client",
    "report": "app.headless.report",
    "snapshot": "app.headless.snapshot",
    **dict.fromkeys(("region", "start_recording", "stop_recording"), "marking"),
    **dict.fromkeys(("adapt", "knowledge", "learn", "multiversion", "suggest", "trial", "trials"), "tuning_api"),
    **dict.fromkeys(("codelet", "datasets", "plan", "predict", "tune"), "tuning_api"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'tracetune' has no attribute '{name}'")
    module = f"tracetune.{_MODULES.get(name, 'api')}"
    return getattr(importlib.import_module(module), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
