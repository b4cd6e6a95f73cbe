"""Makes the kernel's loops work on blocks that fit into the cache."""

from tracetune.tuning.remedies.remedy import Kernel, Rebuild

_EXPECTED_SPEEDUP = 1.5


def propose(kernel: Kernel) -> Rebuild | None:
    """Sets the block size of a kernel that has one. Otherwise GCC can try to reorder and tile the loops by itself."""
    if "TRACETUNE_BLOCK" in kernel.source:
        return Rebuild("-DTRACETUNE_BLOCK=64", _EXPECTED_SPEEDUP)
    if kernel.compiler_family == "gcc":
        return Rebuild("-floop-interchange -floop-nest-optimize", _EXPECTED_SPEEDUP)
    return None
