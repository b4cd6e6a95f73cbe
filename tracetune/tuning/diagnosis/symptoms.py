"""A few numbers of a trace that say which of the usual remedies may apply, where no finding names one."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.code.loops import hot_loops
from tracetune.analyses.code.samples import SampledTime
from tracetune.analyses.findings.libraries import names
from tracetune.analyses.findings.libraries.calls import library_calls
from tracetune.analyses.selection.selection import Scope
from tracetune.basics.arrays import Array


@dataclass(frozen=True)
class Symptoms:
    """Shares are of the time of all threads. The defaults stand for a program that could not be recorded."""

    own_code: float = 1.0  # which a rebuild can change
    allocator: float = 0.02
    kernel: float = 0.02
    vector_loops: float = 0.1
    openmp_threads: int = 0  # of one process
    processes: int = 1


def symptoms_of(time: SampledTime) -> Symptoms:
    trace = time.trace
    whole = max(time.total, trace.seconds(Scope().window_in(trace).length)) or 1.0
    in_kernel = trace.samples.in_kernel
    in_library = np.isin(time.samples.path, list(library_calls(trace)))
    threads = np.bincount(trace.locations.process[trace.is_thread]).max()
    return Symptoms(
        own_code=float(time.seconds[~in_kernel & ~in_library].sum()) / whole,
        allocator=float(time.seconds[in_allocator(time)].sum()) / whole,
        kernel=float(time.seconds[in_kernel].sum()) / whole,
        vector_loops=sum(loop.time for loop in hot_loops(time, least_share=0.01) if loop.vector_bits) / whole,
        openmp_threads=int(threads) if len(trace.teams) else 0,
        processes=len(trace.processes),
    )


def in_allocator(time: SampledTime) -> Array:
    """Returns a mask of the samples."""
    paths = [
        path
        for path, call in library_calls(time.trace).items()
        if call.reaches(names.ALLOCATES, names.RELEASES) or names.OTHER_ALLOCATOR.fullmatch(call.library)
    ]
    return np.isin(time.samples.path, paths)
