"""Sorts regions into the categories that the timeline can be coloured by."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

import numpy as np

from tracetune.analyses.timeline.whole_run import activity_of_paths
from tracetune.traces.codes import ROOT, Activity
from tracetune.traces.trace import Trace

OTHER = "Other"
_ACTIVITY_LABELS = {
    Activity.MPI: "MPI",
    Activity.MPI_IO: "MPI I/O",
    Activity.OPENMP: "OpenMP",
    Activity.IO: "File I/O",
    Activity.ACCELERATOR_API: "Accelerator API",
    Activity.DEVICE: "On a device",
    Activity.ONE_SIDED: "One-sided",
}
_LIBRARY_ACTIVITIES = (Activity.MPI, Activity.MPI_IO, Activity.OPENMP, Activity.THREADS, Activity.ACCELERATOR_API)
_PYTHON_FILE = re.compile(r"(?P<file>[^\s()]+\.py)[:(][0-9]+")
_PYTHON_PACKAGE = re.compile(r"-packages/(\w+)")
_NAMESPACE = re.compile(r"\w+(?=::)")


def activity_label(activity: Activity) -> str:
    return _ACTIVITY_LABELS.get(activity, activity.name.capitalize())


def categories_of(trace: Trace, by: str, groups: Mapping[str, Sequence[str]]) -> list[tuple[str, Activity]]:
    """For each of the trace's names, its category and its activity. `by` is activity, file, library or groups."""
    path_of_name = np.zeros(len(trace.names), np.int64)
    path_of_name[trace.name_of_path] = np.arange(len(trace.paths))
    modules = [PurePosixPath(trace.modules.path[module]).name for module in trace.functions.module.tolist()]
    module_of_function = dict(zip(trace.functions.name, modules, strict=True))
    categories = []
    for name, path in zip(trace.names, path_of_name.tolist(), strict=True):
        activity = Activity.IDLE if path == ROOT else Activity(activity_of_paths(trace)[path])
        python_file = _PYTHON_FILE.search(name)
        file = trace.regions.file[trace.paths.region[path]] or (python_file["file"] if python_file else "")
        if by == "groups":
            forms = (name, trace.short_name(name))
            matching = (group for group, patterns in groups.items() if _matches(forms, patterns))
            categories.append((next(matching, OTHER), Activity.USEFUL))
        elif by == "activity" or activity in _LIBRARY_ACTIVITIES:
            categories.append((activity_label(activity), activity))
        elif by == "file":
            categories.append((PurePosixPath(file).name or OTHER, Activity.USEFUL))
        else:
            library = module_of_function.get(name) or _library_by_name(trace.short_name(name), file)
            categories.append((library, Activity.USEFUL))
    return categories


def _matches(forms: tuple[str, ...], patterns: Sequence[str]) -> bool:
    return any(form == pattern or fnmatchcase(form, pattern) for form in forms for pattern in patterns)


def _library_by_name(name: str, file: str) -> str:
    """Without a record of the binary, a package or a namespace tells most."""
    if package := _PYTHON_PACKAGE.search(file):
        return package[1]
    if ".so" in PurePosixPath(file).suffixes:
        return PurePosixPath(file).name
    namespace = _NAMESPACE.match(name)
    return namespace[0] if namespace else OTHER
