"""The remedies by compiler flags that several causes share."""

from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.findings.rules.loops.suspect import Suspect

_NATIVE = {"x86_64": "-march=native", "aarch64": "-mcpu=native"}
_REORDERING = ("-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math")


def vectorising(suspect: Suspect) -> tuple[str, ...]:
    """The flags that the loop still needs for the vectoriser to do its best. GCC's is timid below -O3."""
    function = suspect.loop.compiled_in
    if function.optimisation_flag in ("-O3", "-Ofast"):
        return ()
    return ("-O3",)


def native(suspect: Suspect) -> tuple[str, ...]:
    function = suspect.loop.compiled_in
    return (_NATIVE.get(function.architecture, "-march=native"),)


def reordering(suspect: Suspect, *further: str) -> tuple[Remedy, ...]:
    """For a floating-point reduction."""
    return (
        Remedy(
            sentence="Lets the compiler keep several partial results, in vector registers.",
            flags=(*vectorising(suspect), *further, *_REORDERING),
            changes_results=True,
        ),
        Remedy(
            sentence="Also covers minima and maxima, and uses this processor's widest vectors.",
            flags=(*vectorising(suspect), "-ffast-math", *native(suspect)),
            changes_results=True,
        ),
        Remedy(
            sentence="Keep four or more partial results, or mark only this loop with `omp simd reduction`.",
            changes_results=True,
        ),
    )
