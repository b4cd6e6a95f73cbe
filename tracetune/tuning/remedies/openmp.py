"""Runs the kernel's loops on all cores."""

from tracetune.tuning.remedies.remedy import Kernel, Rebuild

_GAIN_OF_A_FURTHER_CORE = 0.9
_STARTS_THREADS = "GOMP_parallel|__kmpc_fork_call"


def propose(kernel: Kernel) -> Rebuild | None:
    """Turns on the kernel's OpenMP pragmas. If it has none, GCC can look for parallel loops by itself."""
    if kernel.cores == 1:
        return None
    speedup = 1 + (kernel.cores - 1) * _GAIN_OF_A_FURTHER_CORE
    if "omp " in kernel.source:
        return Rebuild("-fopenmp", speedup, must_call=_STARTS_THREADS)
    if kernel.compiler_family == "gcc":
        return Rebuild(f"-ftree-parallelize-loops={kernel.cores}", speedup, must_call=_STARTS_THREADS)
    return None
