"""Loops that wait for memory: `random_access` and `strided_access`."""

import math

from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.findings.rules.loops.diagnosis import Diagnosis, Saving
from tracetune.analyses.findings.rules.loops.suspect import Stream, Suspect
from tracetune.basics.units import Unit, show
from tracetune.traces.codes import AccessPattern

_LINE_BYTES = 64
RANDOM_CLAIM = "waits for memory that it accesses in no order"
CACHE_FACTOR = 2  # data of so many times the second cache's size mostly miss it
_STALLED_FROM = 0.35  # of the loop's samples
_NEARLY_ALL = 0.75
ORDERED_FROM = 0.55
_FEWEST_FOR_UNKNOWN_ORDER = 40  # samples of a loop
_SLOW_FROM = 4  # times the predicted cycles
_MISSING_GATHER_CYCLES = 10  # for each element
_AS_PREDICTED_UP_TO = 1.7
_BEYOND_PAGE_TABLES = 16 << 20  # the processor remembers the translations of about 8 MB of small pages
_LONGEST_QUICK_LIST = 100 << 20  # bytes that can be run through between two samples
_SPARSE_UP_TO = 0.25  # of a cache line
_TILE_LINES = 160  # a loop that touches fewer still has them in the cache when it runs again
_LIGHT_UP_TO = 16  # instructions for each sparse access
_LONGER_IF_UNOPTIMISED = 5
_LONGEST_STRUCTURE = 1024  # bytes; a longer stride is taken to be a row

_HUGE_PAGES = Remedy(
    sentence="Gives allocated memory huge pages. That saves the part of each wait that translates the address.",
    environment=(("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"),),
)
_WAYS = {
    AccessPattern.CHASING: "Each address comes from the load before, so the waits cannot overlap.",
    AccessPattern.INDIRECT: "The addresses come from other data, so the processor cannot fetch them ahead.",
    AccessPattern.COMPUTED: "The addresses are computed and follow no stride, so they cannot be fetched ahead.",
}


def random_access(suspect: Suspect) -> Diagnosis | None:
    irregular = [stream for stream in suspect.streams if stream.pattern in _WAYS and not stream.order >= ORDERED_FROM]
    if suspect.loop.samples < _FEWEST_FOR_UNKNOWN_ORDER:
        # So few addresses leave the order unknown, and sorted indices would look alike.
        irregular = [stream for stream in irregular if not (stream.span and math.isnan(stream.order))]
    streams = [stream for stream in irregular if stream.span >= CACHE_FACTOR * suspect.machine.second_cache_bytes]
    # A load that overwrites its own index leaves no address in a sample.
    unseen = [stream for stream in irregular if not stream.span]
    if streams or _seem_to_miss(suspect, unseen):
        streams += unseen
    stall_share = sum(stream.stall_share for stream in streams)
    slowdown = suspect.slowdown
    if stall_share < _STALLED_FROM or (slowdown is not None and slowdown <= _AS_PREDICTED_UP_TO):
        return None
    worst = max(streams, key=lambda stream: stream.stall_share)
    span = max(stream.span for stream in streams)

    explanation = f"{stall_share:.0%} of its samples wait for accesses such as `{worst.instructions[0].text}`"
    explanation += f", which range over about {show(span, Unit.BYTES)}. " if span else ". "
    explanation += _WAYS[worst.pattern]
    if not span:
        explanation += (
            " The samples do not show how far apart they lie, so mispredicted branches could be the cause instead."
            " A smaller input that fits into the cache would tell: only cache misses go away with it."
        )
    elif worst.pattern == AccessPattern.CHASING and slowdown is None and span < _LONGEST_QUICK_LIST:
        explanation += (
            " A list that lies in order, and is run through many times between two samples, would look alike."
            " Its nodes would then take a few nanoseconds each, and not tens."
        )

    remedies, saving = against_random_access(span, is_chasing=worst.pattern == AccessPattern.CHASING)
    return Diagnosis(
        kind="random_access",
        claim=RANDOM_CLAIM,
        explanation=explanation,
        saving=saving.times(stall_share),
        remedies=remedies,
        evidence={"stall_share": stall_share, "span_bytes": span or None, "pattern": worst.pattern.name.lower()},
    )


def against_random_access(span: int, is_chasing: bool) -> tuple[tuple[Remedy, ...], Saving]:
    """The remedies, and what the first saves of the waiting. `span` is 0 if it is not known."""
    if is_chasing:
        locality = "Keep the nodes in an array, in the order of their visits, or follow several lists at once."
    else:
        locality = "Sort or bucket the accesses, make the data smaller, or prefetch some iterations ahead."
    if 0 < span < _BEYOND_PAGE_TABLES:
        return (Remedy(sentence=locality),), Saving(0.0, 0.6, 1.0)
    return (_HUGE_PAGES, Remedy(sentence=locality)), Saving(0.0, 0.45, 1.0)


def _seem_to_miss(suspect: Suspect, streams: list[Stream]) -> bool:
    """For accesses whose addresses are not known. The loop's pace tells, or else that little else gets samples."""
    if suspect.machine.resident_bytes < 8 * suspect.machine.second_cache_bytes:
        return False
    gathers = [instruction for stream in streams for instruction in stream.instructions if "gather" in instruction.text]
    if gathers:  # slow even on consecutive addresses
        elements = sum(instruction.vector_bits // 32 for instruction in gathers)
        return (suspect.measured_cycles or 0) >= _MISSING_GATHER_CYCLES * elements
    if suspect.slowdown is not None:
        return suspect.slowdown >= _SLOW_FROM
    return suspect.is_long and sum(stream.stall_share for stream in streams) >= _NEARLY_ALL


def strided_access(suspect: Suspect) -> Diagnosis | None:
    streams = [stream for stream in suspect.streams if _is_sparse(suspect, stream)]
    if not streams or _is_a_tile(suspect, streams):
        return None
    stall_share = sum(stream.stall_share for stream in streams)
    worst = max(streams, key=lambda stream: (stream.stall_share, abs(stream.stride)))
    span = max(stream.span for stream in streams)
    # Such a stride also keeps a light loop from being vectorised, so it counts even where little stalls.
    most_instructions = _LIGHT_UP_TO * sum(len(stream.instructions) for stream in streams)
    if suspect.is_unoptimised:
        most_instructions *= _LONGER_IF_UNOPTIMISED
    is_light = len(suspect.body) <= most_instructions
    leaves_cache = span >= suspect.machine.second_cache_bytes
    if stall_share < _STALLED_FROM and not (is_light and leaves_cache):
        return None

    expected = 0.85 * stall_share
    if is_light and leaves_cache:
        expected = max(expected, 0.55)
    stride = abs(worst.element_stride)
    return Diagnosis(
        kind="strided_access",
        claim=f"walks through memory with a stride of {stride:,} bytes"
        if stride
        else "walks across the rows of an array",
        explanation=_stride_explanation(worst, span, stall_share),
        saving=Saving(0.25 * expected, expected, 0.97 if is_light else min(stall_share + 0.2, 0.97)),
        remedies=_stride_remedies(suspect, stride),
        evidence={"stride_bytes": stride or None, "span_bytes": span, "stall_share": stall_share},
    )


def _is_sparse(suspect: Suspect, stream: Stream) -> bool:
    if stream.pattern == AccessPattern.COLUMN and not stream.span:  # its load may have overwritten the pointer
        return stream.stall_share >= _STALLED_FROM
    if stream.span < suspect.machine.second_cache_bytes / 4:
        return False
    if stream.pattern != AccessPattern.STRIDED:
        return stream.pattern == AccessPattern.COLUMN and stream.element_bytes <= _SPARSE_UP_TO * _LINE_BYTES
    if stream.stride:
        return stream.line_use <= _SPARSE_UP_TO and abs(stream.stride) >= _LINE_BYTES / 2
    # The stride is a variable on the stack, which no sample shows. It may be 1, and then the load would not stall.
    return stream.stall_share >= 0.5 and len(suspect.body) >= 10


def _is_a_tile(suspect: Suspect, streams: list[Stream]) -> bool:
    if suspect.trip_count is None:
        return False
    lines_an_iteration = max(stream.fetched_bytes for stream in streams) / _LINE_BYTES
    return suspect.trip_count * max(lines_an_iteration, 1) < _TILE_LINES


def _stride_explanation(worst: Stream, span: int, stall_share: float) -> str:
    access = f"`{worst.instructions[0].text}`"
    if worst.pattern == AccessPattern.COLUMN:
        text = f"{access} takes one element from another row in each iteration"
    elif math.isnan(worst.line_use):
        text = f"{access} moves by a variable number of elements in each iteration"
    else:
        text = f"{access} uses {worst.line_use:.0%} of each cache line that it fetches"
    text += f", and ranges over about {show(span, Unit.BYTES)}." if span else "."
    if stall_share >= _STALLED_FROM:
        return f"{text} {stall_share:.0%} of the loop's samples wait for such accesses."
    return f"{text} The caches hide much of that here, but it also keeps the loop from using whole vectors."


def _stride_remedies(suspect: Suspect, stride: int) -> tuple[Remedy, ...]:
    """Compilers seldom reorder loops, so these are the programmer's."""
    own_array = Remedy(sentence="Keep the fields that this loop needs in arrays of their own.")
    if suspect.enclosing_line:
        loops = f"the loops at lines {suspect.enclosing_line} and {suspect.loop.first_line}"
    else:
        loops = "this loop and the one around it"
    reorder = (
        Remedy(sentence=f"Interchange {loops}, so that the inner one follows the array's order in memory."),
        Remedy(sentence="If that only moves the stride to another array, transpose one first, or work in tiles."),
    )
    if 0 < stride <= _LONGEST_STRUCTURE:
        return (own_array, reorder[0])
    return reorder
