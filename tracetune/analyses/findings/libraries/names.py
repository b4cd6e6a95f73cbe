"""The names of the runtime libraries and of their functions."""

import re

RUNTIME_LIBRARY = re.compile(
    r"(ld-linux[\w-]*|lib(c|m|mvec|pthread|gcc_s|stdc\+\+|c\+\+(abi)?|gfortran|quadmath|(je|mi|tc|tbb)malloc\w*))"
    r"(-[\d.]+)?\.so[\d.]*|linux-vdso\S*|vdso"
)
OTHER_ALLOCATOR = re.compile(r"lib(je|mi|tc|tbb)malloc.*")

# These match plain names.
ALLOCATES = re.compile(r"[mcv]alloc|realloc(array)?|(posix_)?memalign|aligned_alloc|operator new(\[\])?|strn?dup")
RELEASES = re.compile(r"c?free|free_sized|operator delete(\[\])?")
MAPS_MEMORY = re.compile(r"mmap|munmap|mremap|madvise|s?brk")
READS_OR_WRITES = re.compile(r"p?(read|write)v?(_nocancel)?|file_(read|write)|lseek|(send|recv)(to|from|msg)?")
# The time that these take by themselves is that of the call, whatever it moves.
MOVES_ONE_VALUE = re.compile(
    r"f?(get|put)c|(get|put)char|std::[io]stream::(get|read|write)|_gfortran_st_(read|write)(_done)?"
)
USES_STREAM = re.compile(
    r"f(read|write|flush|seeko?|tello?)|u(nder)?flow|overflow|std::(ostream::)?(flush|endl)|_gfortran_transfer_\w+|"
    + MOVES_ONE_VALUE.pattern
)

_COMPILERS_HELPER = re.compile(r"__[a-z]+[sdxt][cfi][234]")
_PREFIX = re.compile(r"^(__GI_)?(_*(libc_|IO_(new_)?|isoc\d\d_|ieee754_)|__(?=[a-z]))")
_SUFFIX = re.compile(
    r"(_(chk|finite|unlocked|fma4?|sse\w+|ssse3\w*|avx\w*|evex\w*|erms|generic|simd|sve)|(?<=[a-z])64)+$"
)
_ARGUMENTS = re.compile(r"<[^<>]*>")


def plain_name(symbol: str) -> str:
    """The name that a programmer would write, such as `memmove` for `__memmove_avx_unaligned_erms`."""
    if "::" in symbol or symbol.startswith("operator"):
        return _without_arguments(symbol)
    name = symbol.partition("@")[0]
    if name.startswith(("_gfortran_", "__cxa_")) or _COMPILERS_HELPER.fullmatch(name):
        return name
    if name.lstrip("_") in ("qsort_r", "GI___qsort_r"):
        return "qsort"  # which jumps to it, and so leaves no frame
    return _SUFFIX.sub("", _PREFIX.sub("", name))


def _without_arguments(symbol: str) -> str:
    """Such as `std::ostream::_M_insert` for `std::ostream& std::ostream::_M_insert<long>(long)`."""
    name = symbol.replace("operator<<", "operator«").replace("operator>>", "operator»")
    while _ARGUMENTS.search(name):
        name = _ARGUMENTS.sub("", name)
    name = name.partition("(")[0].strip()
    if not name.startswith("operator"):
        name = name.rpartition(" ")[2]  # a template's name follows the type of its result
    return name.replace("__cxx11::", "").replace("«", "<<").replace("»", ">>")
