"""Tells from a trace which function could be the codelet for a call path, or why none can."""

from pathlib import Path
from typing import NamedTuple

from tracetune.binaries.debug_info import is_readable_file
from tracetune.binaries.symbols import global_functions
from tracetune.binaries.system_code import is_system_code
from tracetune.recorder.building import IS_X86
from tracetune.traces.codes import ROOT, Activity
from tracetune.traces.trace import Trace
from tracetune.tuning.from_traces import recorded_program

_CALLS_THAT_LEAVE_THE_PROCESS = {
    Activity.MPI: "communicates",
    Activity.ONE_SIDED: "communicates",
    Activity.MPI_IO: "reads or writes files",
    Activity.IO: "reads or writes files",
    Activity.OPENMP: "uses other threads",
    Activity.THREADS: "uses other threads",
    Activity.ACCELERATOR_API: "uses an accelerator",
}
_PROGRAMS = ("main", "MAIN__")


class Offer(NamedTuple):
    symbol: str  # empty if there can be no codelet
    text: str  # for the user


def offer_for(trace: Trace, path: int) -> Offer:
    """A loop, or a static or inlined function, is replayed within the nearest global function that calls it."""
    wanted = trace.short_name(trace.path_name(path))
    if not IS_X86:
        return Offer("", "Codelets work only on x86-64.")
    files = {recorded_program(trace), *map(Path, trace.modules.path)}  # a trace without samples has no modules
    own_files = [file for file in files if not is_system_code(file, "", None)]
    symbols = {
        name: symbol for file in own_files if is_readable_file(file) for name, symbol in global_functions(file).items()
    }
    if not symbols:
        return Offer("", f"{wanted} cannot be offered as a codelet, since the program is not where the trace has it.")

    while path != ROOT and trace.path_name(path) not in symbols:
        path = int(trace.paths.parent[path])
    if path == ROOT or trace.path_name(path) in _PROGRAMS:
        return Offer("", f"{wanted} cannot be a codelet: it needs a global function around it, other than main.")
    name = trace.short_name(trace.path_name(path))
    activities = trace.regions.activity[trace.paths.region[path : trace.paths.subtree_end[path]]]
    for activity, doing in _CALLS_THAT_LEAVE_THE_PROCESS.items():
        if activity in activities:
            return Offer("", f"{name} cannot be a codelet: it {doing}, which a replay cannot repeat.")
    within = "" if name == wanted else f", within {name}"
    return Offer(
        symbols[trace.path_name(path)], f"{wanted} can also be tuned as a codelet{within}, with shorter trials."
    )
