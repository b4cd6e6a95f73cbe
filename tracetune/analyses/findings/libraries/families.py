"""The sorts of library function, each with what can be done about it."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from tracetune.analyses.findings.remedy import CLANG, GCC, Remedy


class Saving(NamedTuple):
    """The shares of some time that a remedy saves, where it applies.

    The most may exceed 1, because the code around a call gets faster too once the call is gone.
    """

    least: float
    usual: float
    most: float


NEARLY_ALL = Saving(0.5, 0.9, 1.3)
MOST = Saving(0.1, 0.7, 1.3)
HALF = Saving(0.1, 0.5, 1.2)
UNCERTAIN = Saving(0.0, 0.4, 1.2)  # the calls may be just the work that has to be done


@dataclass(frozen=True)
class Family:
    names: str  # a regular expression for plain names
    saving: Saving
    remedies: tuple[Remedy, ...]


def _family(names: str, saving: Saving, *remedies: Remedy | str) -> Family:
    """A remedy that is only a sentence is a change for the programmer to make."""
    listed = tuple(Remedy(sentence=remedy) if isinstance(remedy, str) else remedy for remedy in remedies)
    return Family(names, saving, listed)


def _flags(flags: str, sentence: str, *compilers: str, changes_results: bool = False) -> Remedy:
    return Remedy(sentence=sentence, flags=tuple(flags.split()), compilers=compilers, changes_results=changes_results)


_VECTOR_MATHS = "Lets a simple loop call glibc's vector versions, which compute several values at once."
_VECTOR_MATHS_FLAGS = (
    _flags("-O3 -march=native -ffast-math", _VECTOR_MATHS, GCC, changes_results=True),
    _flags("-O3 -march=native -ffast-math -fveclib=libmvec", _VECTOR_MATHS, CLANG, changes_results=True),
)
MATHS = _family(
    r"(a?(sin|cos|tan)h?|atan2|sincos|exp(2|10|m1)?|log(2|10|1p)?|erfc?|[lt]gamma|cbrt|[jy][01n])[fl]?",
    MOST,
    *_VECTOR_MATHS_FLAGS,
    "If its arguments repeat, compute the values once, before the loop or in a table.",
)
OTHER = _family("", UNCERTAIN, "Call it less often: move it out of the loop, or keep its result.")

# The first family whose names match is taken.
FAMILIES = (
    _family(
        r"c?pow[fl]?|__powi[sd]f2|_gfortran_pow_\w+",
        Saving(0.2, 0.85, 1.3),
        "If the exponent is a small whole number, multiply: x*x for pow(x, 2). For 0.5, use sqrt.",
        _flags("-ffast-math", "Turns constant exponents into multiplications and roots.", changes_results=True),
        *_VECTOR_MATHS_FLAGS,
    ),
    MATHS,
    _family(
        r"sqrt[fl]?|l?lrint[fl]?",
        MOST,
        _flags("-O2 -fno-math-errno", "Makes it one instruction, which need not set errno."),
    ),
    _family(
        r"(floor|ceil|trunc|rint|nearbyint|fma)f?|__popcount[sd]i2",
        MOST,
        _flags("-march=native -fno-trapping-math -ffp-contract=off", "Uses this processor's instruction for it."),
    ),
    _family(
        r"(l{0,2}round|fmin|fmax)f?",
        MOST,
        "Write it out, as a < b ? a : b or floor(x + 0.5), if NaNs and exact halves do not matter.",
        _flags("-march=native -ffast-math", "Lets the compiler write it out.", changes_results=True),
    ),
    _family(r"(fmod|remainder)[fl]?", MOST, "Use integers, or x - y * floor(x / y) if that is exact enough."),
    _family(r"(hypot|cabs)[fl]?", MOST, "Use sqrt(x*x + y*y) if that cannot overflow, or compare squares."),
    _family(
        r"__(mul|div)[sdx]c3",
        UNCERTAIN,
        _flags("-fcx-limited-range", "Does complex arithmetic inline.", GCC, changes_results=True),
        _flags("-ffast-math", "Does complex arithmetic inline.", changes_results=True),
    ),
    _family(
        r"__(add|sub|mul|div)tf3|__u?(div|mod|divmod)ti[34]",
        MOST,
        "Arithmetic on 128 bits is done in software. Use 64 bits where they are enough.",
    ),
    _family(
        r"strn?len|wcslen|_gfortran_string_len_trim",
        NEARLY_ALL,
        "Take the length once and keep it. In a loop's condition, it is measured in every iteration.",
    ),
    _family(
        r"strn?cat",
        NEARLY_ALL,
        "Keep a pointer to the string's end and append there: each call walks the whole string again.",
    ),
    _family(
        r"strn?(case)?cmp|strcoll|(mem|b)cmp|memcmpeq|_gfortran_compare_string|std::(basic_)?string::compare",
        HALF,
        "Compare less often: look keys up in a hash table, or number them once and compare the numbers.",
    ),
    _family(
        r"str(r?chr|(case)?str|c?spn|pbrk|tok(_r)?)|mem(r?chr|mem)|reg(exec|comp)|std::(basic_)?string::r?find\w*",
        UNCERTAIN,
        "Search each text once: go on from the last match, and prepare patterns before the loop.",
    ),
    _family(
        r"mem(p?cpy|move)|st[rp]n?cpy|bcopy",
        UNCERTAIN,
        "Copy less: pass references, swap buffers, and do not insert or erase at an array's front.",
    ),
    _family(r"memset|bzero", UNCERTAIN, "Clear only the part that was used, or nothing that is overwritten."),
    _family(
        r"v?(f|s|sn|as|d)?printf|f?puts|strfrom[df]",
        HALF,
        "Format less: write binary data, print less often, or convert numbers with to_chars or by hand.",
    ),
    _family(
        r"v?[fs]?scanf|strto(d|f|ld|u?ll?)|ato(f|i|ll?)",
        HALF,
        "Parse each text once, with from_chars or strtol in place of scanf, or store the data in binary.",
    ),
    _family(
        r"qsort",
        Saving(0.2, 0.6, 1.0),
        "Sort less often, or with a sort that inlines its comparison, such as std::sort, or a radix sort.",
    ),
    _family(
        r"rand(om)?(_r)?|[dlm]rand48|_gfortran_a?random_\w+",
        MOST,
        Remedy(sentence="Use a small inline generator, such as xoshiro, for each thread.", changes_results=True),
    ),
    _family(
        r"clock(_gettime)?|gettimeofday|times?|getrusage|(local|gm|mk|strf)time(_r)?|std::chrono::.*::now",
        NEARLY_ALL,
        "Ask for the time less often, such as once in a thousand iterations.",
    ),
    _family(r"getenv|getp?pid|sysconf", NEARLY_ALL, "Ask once, and keep the answer."),
    _family(
        r"f?open(at)?|f?close|[fl]?stat|access",
        MOST,
        "Keep the file open, or put the data of many small files into one.",
    ),
    _family(
        r"tls_get_addr",
        NEARLY_ALL,
        _flags("-ftls-model=initial-exec", "Reaches thread-local variables without a call; not for dlopen."),
    ),
    _family(
        r"__cxa_(re)?throw|_Unwind_(RaiseException|Resume)",
        NEARLY_ALL,
        "Throwing takes microseconds. Return a value for an outcome that is common.",
    ),
    _family(r"dynamic_cast", NEARLY_ALL, "Use a virtual function or a tag in place of dynamic_cast."),
    _family(r"std::_Rb_tree_\w+", MOST, "Use a hash table or a sorted vector in place of std::map or std::set."),
    _family(
        r"std::(.*stream|ios|basic_ios|locale|num_(get|put)|operator(<<|>>)|getline).*",
        HALF,
        "Streams are slow: use to_chars, from_chars or binary data, and make no stream inside a loop. "
        "For cin and cout, call std::ios::sync_with_stdio(false).",
    ),
    _family(
        r"std::(basic_)?string::.*",
        HALF,
        "Make fewer strings: pass a string_view or a reference, and append to one that has reserved room.",
    ),
    _family(
        r"_gfortran_(st|transfer)_\w+",
        MOST,
        "Read and write whole arrays in one statement, and unformatted if no person reads them.",
    ),
    _family(
        r"_gfortran_internal_(un)?pack",
        NEARLY_ALL,
        "An array section is copied for each call. Pass a contiguous one, or give the dummy the shape (:).",
    ),
    _family(
        r"_gfortran_matmul_\w+",
        UNCERTAIN,
        "Build with -fexternal-blas and link an optimised BLAS; write out products of very small matrices.",
    ),
    _family(
        r"_gfortran_(c|eo)shift\w+|_gfortran_(spread|reshape|pack|unpack|transpose)\w*",
        MOST,
        "This intrinsic builds a temporary array. Write the loop over the indices instead.",
    ),
)


def outside_loops(family: Family) -> Family:
    """What is left for a call that lies in no loop of its caller, where no compiler can use vector versions."""
    others = tuple(remedy for remedy in family.remedies if remedy not in _VECTOR_MATHS_FLAGS)
    if others == family.remedies:
        return family
    gather = Remedy(
        sentence="Make the calls in one simple loop, or inline their caller into one. "
        "Only there can -O3 -ffast-math use glibc's vector versions."
    )
    saving = UNCERTAIN if family is MATHS else family.saving
    return replace(family, saving=saving, remedies=(*others, gather))


def family_of(plain_name: str) -> Family | None:
    return next((family for family in FAMILIES if re.fullmatch(family.names, plain_name)), None)
