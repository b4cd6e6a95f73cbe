"""Unrolls the kernel's loops."""

from tracetune.tuning.remedies.remedy import Kernel, Rebuild


def propose(kernel: Kernel) -> Rebuild | None:
    return Rebuild("-funroll-loops", expected_speedup=1.1)
