"""Lets the compiler use this machine's widest vector instructions."""

from tracetune.tuning.remedies.remedy import Kernel, Rebuild


def propose(kernel: Kernel) -> Rebuild | None:
    """Native instructions bring fused multiply-add, which rounds differently, so that is turned off."""
    from tracetune.tuning.toolchain.compilers import NATIVE, NO_FMA  # too slow to import for the help

    if NATIVE in kernel.flags:
        return None
    return Rebuild(f"-O3 {NATIVE} {NO_FMA}", expected_speedup=1.5)
