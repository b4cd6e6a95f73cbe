"""A loop's facts in words, and the reasons for those that are missing."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from tracetune.analyses.code.loops import HotLoop
from tracetune.analyses.code.machine_code import Access, CompiledFunction, Frame, Instruction, Remark, source_name
from tracetune.analyses.code.samples import all_samples
from tracetune.basics.names import shortened
from tracetune.basics.units import Unit, show
from tracetune.traces.codes import AccessPattern, InstructionKind
from tracetune.traces.trace import Trace

_NOTABLE_SHARE = 0.02  # what is missing of a colder loop is not worth a note
_PATTERN_NAMES = {
    AccessPattern.INDIRECT: "indirect",
    AccessPattern.CHASING: "pointer chase",
    AccessPattern.COMPUTED: "computed",
}
_BOUND_WORDS = {"dependency": "a chain of dependences", "front end": "the front end"}
_OWN_VERDICT = re.compile(r"^(loop )?not vectorized: ")
NO_MODEL = "llvm-mca was missing when this was recorded, or does not know these instructions; it comes with LLVM"


def where(loop: HotLoop) -> str:
    """Such as `hot.c:9-10`, or without debug information `libm.so.6+0x1a40`."""
    if not loop.file:
        module = PurePosixPath(loop.compiled_in.module).name
        return f"{module}+{loop.address:#x}"
    place = f"{PurePosixPath(loop.file).name}:{loop.first_line}"
    return f"{place}-{loop.last_line}" if loop.last_line > loop.first_line else place


def vectors_text(bits: int) -> str:
    return f"{bits}-bit" if bits else "scalar"


def instruction_mix(instructions: Iterable[Instruction]) -> dict[str, int]:
    """How many there are of each kind, the commonest first, and then how many of them load and store."""
    instructions = list(instructions)
    kinds = Counter(instruction.kind.name.lower() for instruction in instructions)
    return dict(kinds.most_common()) | {
        "loads": sum(instruction.loads for instruction in instructions),
        "stores": sum(instruction.stores for instruction in instructions),
    }


def mix_text(instructions: Sequence[Instruction]) -> str:
    mix = instruction_mix(instructions)
    loads = mix.pop("loads")
    stores = mix.pop("stores")
    kinds = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in mix.items())
    return f"{kinds}; {loads} of them load, {stores} store"


def access_text(access: Access) -> str:
    """Empty for an address that stays the same."""
    if access.pattern != AccessPattern.STRIDED:
        return _PATTERN_NAMES.get(access.pattern, "")
    return f"stride {show(access.stride, Unit.BYTES)}" if access.stride else "stride unknown"


def accesses_text(accesses: Iterable[Access]) -> str:
    """Such as `stride 8 B ×2, stride 4.69 KiB, indirect`."""
    texts = Counter(filter(None, map(access_text, accesses)))
    return ", ".join(f"{text} ×{count}" if count > 1 else text for text, count in texts.items())


def prediction_text(loop: HotLoop) -> str:
    if loop.cycles_predicted is None:
        return ""
    return f"{loop.cycles_predicted:.3g} cycles an iteration, bound by {_BOUND_WORDS.get(loop.bound, loop.bound)}"


def measurement_text(loop: HotLoop) -> str:
    """Such as `2.10 ns an iteration, about 600 iterations a run`."""
    parts = []
    if loop.seconds_measured is not None:
        parts.append(f"{show(loop.seconds_measured, Unit.SECONDS)} an iteration")
    if loop.trip_count is not None:
        parts.append(f"about {float(f'{loop.trip_count:.2g}'):,.0f} iterations a run")
    return ", ".join(parts)


def remark_text(remark: Remark) -> str:
    return f"{PurePosixPath(remark.file).name}:{remark.line}: {verdict_text(remark)}"


def verdict_text(remark: Remark) -> str:
    """The compiler's own words often leave out what they are a reason for."""
    if remark.vectorised:
        return remark.text
    reason = f" ({remark.reason})" if remark.reason else ""
    return f"not vectorised{reason}: {_OWN_VERDICT.sub('', remark.text)}"


def frame_text(frame: Frame) -> str:
    return f"{PurePosixPath(frame.file).name}:{frame.line} in {shortened(frame.function)}"


def summary(loop: HotLoop) -> str:
    """Its time and its nature, on one line."""
    times = [show(loop.time, Unit.SECONDS)]
    if not loop.is_innermost:
        times.append(f"{show(loop.time_with_nested, Unit.SECONDS)} with nested loops")
    if loop.time_in_calls:
        times.append(f"{show(loop.time_in_calls, Unit.SECONDS)} in calls")
    vectors = f"{loop.vector_bits}-bit vectors" if loop.vector_bits else "scalar"
    predicted = f"predicted {loop.cycles_predicted:.3g} cycles ({loop.bound})" if loop.cycles_predicted else ""
    parts = (", ".join(times), vectors, accesses_text(loop.accesses), measurement_text(loop), predicted)
    return " · ".join(filter(None, parts))


def facts(loop: HotLoop) -> list[tuple[str, str]]:
    """Labels and texts, for what a table's row leaves out. An empty label continues the one before."""
    prediction = f"none: {no_prediction_because(loop)}"
    if loop.cycles_predicted is not None:
        prediction = f"{prediction_text(loop)} ({loop.model}, with all data in the cache)"
    texts = {
        "inlined at": [frame_text(frame) for frame in reversed(loop.inlined_at)],
        "instructions": [f"{len(loop.instructions)}: {mix_text(loop.instructions)}"],
        "memory": [accesses_text(loop.accesses)],
        "measured": [measurement_text(loop)],
        "prediction": [prediction],
        "compiler": [loop.compiled_in.producer],
        "remarks": [remark_text(remark) for remark in loop.remarks],
    }
    if len(loop.copies) > 1 and loop.time:
        share = loop.time_in_hottest_copy / loop.time
        texts["copies"] = [f"{len(loop.copies)} in the machine code; this is the one with {share:.0%} of the time"]
    return [
        ("" if index else label, text) for label, lines in texts.items() for index, text in enumerate(lines) if text
    ]


def no_prediction_because(loop: HotLoop) -> str:
    """Empty if it has one."""
    if loop.cycles_predicted is not None:
        return ""
    if not loop.is_innermost:
        return "it has loops inside"
    if any(instruction.kind == InstructionKind.CALL and not instruction.is_rare for instruction in loop.instructions):
        return "it calls a function"
    if not loop.accesses and not loop.chain.cycles:
        return "it was not examined, being too cold or too long"
    return NO_MODEL


def no_lines_because(function: CompiledFunction) -> str:
    module = PurePosixPath(function.module).name
    if function.is_system:
        return f"there is no debug information in {module}; install its debug symbols and record again"
    return f"there is no debug information in {module}; build it with -g, which costs no speed, and record again"


def no_code_because(trace: Trace) -> str:
    """Why a trace has no machine code. Empty if it has some."""
    if len(trace.functions):
        return ""
    if len(trace.samples):
        return "none of the sampled functions could be disassembled; x86-64 and aarch64 are supported"
    if len(all_samples(trace)):
        return "this trace has the lines of its samples, but not their machine code; `tracetune record` keeps that"
    return "this trace has no samples of machine code; `tracetune record` takes them from a plainly built program"


def _no_remarks_text(loop: HotLoop) -> str:
    reason = loop.compiled_in.no_remarks_because
    return f"none for {shortened(source_name(loop.compiled_in.name))}, because {reason}" if reason else ""


def missing_from(trace: Trace, loops: Sequence[HotLoop]) -> dict[str, str]:
    """For each column that the notable loops lack, why, and how to get it."""
    if reason := no_code_because(trace):
        return {"loops": reason}
    if not loops:
        return {"loops": "no sample in this scope fell into a loop"}
    notable = [loop for loop in loops if loop.share >= _NOTABLE_SHARE]
    with_source = [loop for loop in notable if loop.file and loop.is_innermost and not loop.compiled_in.is_system]
    reasons = {
        "file": [no_lines_because(loop.compiled_in) for loop in notable if not loop.file],
        "cycles_predicted": [NO_MODEL for loop in notable if no_prediction_because(loop) == NO_MODEL],
        "remarks": [_no_remarks_text(loop) for loop in with_source],
    }
    joined = {column: "; ".join(dict.fromkeys(filter(None, texts))) for column, texts in reasons.items()}
    return {column: text for column, text in joined.items() if text}
