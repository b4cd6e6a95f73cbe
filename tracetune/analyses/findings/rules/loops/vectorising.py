"""Loops that could use vector instructions, or wider ones: `not_vectorised`."""

import re

import numpy as np

from tracetune.analyses.code.machine_code import Instruction, Remark
from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.findings.rules.loops import flags
from tracetune.analyses.findings.rules.loops.diagnosis import Diagnosis, Saving
from tracetune.analyses.findings.rules.loops.suspect import Suspect
from tracetune.basics.names import shortened
from tracetune.traces.codes import AccessPattern, ChainKind, RemarkReason
from tracetune.traces.codes import InstructionKind as Kind

_FLOAT_KINDS = (Kind.FLOAT_ADD, Kind.FLOAT_MULTIPLY, Kind.FLOAT_MULTIPLY_ADD, Kind.FLOAT_DIVIDE, Kind.SQUARE_ROOT)
_SQUARE_ROOT = re.compile(r"sqrt[fl]?(@.*)?")
_ON_STACK_OR_CONSTANT = re.compile(r"\b(rsp|rip|sp|x29)\b|rbp - ")
_DENSE_FROM = 0.5  # of a cache line
_LONGEST_DENSE_STRIDE = 512  # bytes; unrolled loops come near it
_FEWEST_ITERATIONS = 16
_LARGEST_CALLEE = 60  # instructions
_WORTHWHILE_FROM = 0.25  # of the loop's time
_UNEXPLAINED_FROM = 4  # times the predicted cycles
_LANE_EFFICIENCY = 0.75
# With one of these, the compiler has seen an obstacle that no remedy here removes.
_LASTING = {RemarkReason.DEPENDENCE, RemarkReason.CONTROL_FLOW}


def has_vector_shape(suspect: Suspect) -> bool:
    """A long counted loop of straight code, whose iterations are independent and whose accesses are consecutive."""
    loop = suspect.loop
    fills_vectors = suspect.is_long or (suspect.trip_count or 0) >= _FEWEST_ITERATIONS
    errno_branches = len(_roots_that_set_errno(suspect))  # each may be a further way out of the loop
    if not (loop.is_innermost and (suspect.is_counted or errno_branches) and fills_vectors):
        return False
    if loop.chain.kind in (ChainKind.RECURRENCE, ChainKind.POINTER_CHASE):
        return False
    if suspect.inner_branches > errno_branches or suspect.of_kind(Kind.INTEGER_DIVIDE, Kind.ATOMIC, Kind.PAUSE):
        return False
    are_dense = all(
        stream.line_use >= _DENSE_FROM and abs(stream.stride) <= _LONGEST_DENSE_STRIDE
        for stream in suspect.moving_streams
    )
    return are_dense and bool(suspect.moving_streams or suspect.of_kind(*_FLOAT_KINDS))


def kept_scalar_by_errno(suspect: Suspect) -> Diagnosis | None:
    if not _roots_that_set_errno(suspect) or suspect.of_kind(Kind.CALL) or not has_vector_shape(suspect):
        return None
    no_errno = (*flags.vectorising(suspect), "-fno-math-errno")
    explanation = "The square root of a negative number must set errno, so the loop keeps a branch and a call for that."
    remedies: tuple[Remedy, ...] = (
        Remedy(
            sentence="Lets sqrt be one instruction. Only a program that reads errno after it notices.", flags=no_errno
        ),
        Remedy(sentence="The same, with this processor's widest vectors.", flags=(*no_errno, *flags.native(suspect))),
    )
    if suspect.loop.chain.kind == ChainKind.FLOAT_REDUCTION:
        explanation += " The loop is also a floating-point reduction, which the compiler may not reorder."
        remedies = (*flags.reordering(suspect, "-fno-math-errno")[:2], remedies[0])
    return _diagnosis(suspect, RemarkReason.ERRNO, "because sqrt may have to set errno", explanation, remedies)


def not_vectorised(suspect: Suspect) -> Diagnosis | None:
    if not has_vector_shape(suspect) or any(remark.reason in _LASTING for remark in _refusals(suspect)):
        return None
    if suspect.of_kind(Kind.CALL):
        return _kept_scalar_by_a_call(suspect)
    if (suspect.slowdown or 1) >= _UNEXPLAINED_FROM:
        return None
    on_chain = [instruction for instruction in suspect.body if suspect.trace.instructions.is_on_chain[instruction.id]]
    sums_in_order = any(instruction.kind in _FLOAT_KINDS and not instruction.vector_bits for instruction in on_chain)
    if suspect.loop.chain.kind == ChainKind.FLOAT_REDUCTION and sums_in_order:
        explanation = "Vectors would combine its values in another order, which rounds differently."
        reason = "because it is a floating-point reduction"
        return _diagnosis(suspect, RemarkReason.REDUCTION, reason, explanation, flags.reordering(suspect))
    if suspect.loop.vector_bits:
        return _narrow(suspect)
    return _scalar_without_obstacle(suspect)


def _scalar_without_obstacle(suspect: Suspect) -> Diagnosis | None:
    """Nothing in the machine code forbids vectors, so it was what the compiler did not know, or did not try."""
    level = flags.vectorising(suspect)
    harder = []
    if level:
        harder.append(
            Remedy(sentence="Lets the compiler add checks and a remainder loop in order to vectorise.", flags=level)
        )
    harder.append(
        Remedy(sentence="Gives it this processor's vector instructions.", flags=(*level, *flags.native(suspect)))
    )
    restrict = Remedy(
        sentence="Declare the pointers `restrict`, and copy what the loop only reads into local variables."
    )

    rereads = _rereads(suspect)
    if rereads:
        explanation = (
            f"It reads `{rereads[0].text}` again in every iteration. The compiler must assume that a store changes it."
        )
        return _diagnosis(
            suspect, RemarkReason.ALIASING, "because its data may overlap", explanation, (restrict, *harder)
        )
    if any(remark.reason == RemarkReason.ALIASING for remark in _refusals(suspect)):
        explanation = "The compiler cannot rule out that its arrays overlap."
        return _diagnosis(
            suspect, RemarkReason.ALIASING, "because its arrays may overlap", explanation, (*harder, restrict)
        )

    function = suspect.loop.compiled_in
    if function.producer.startswith("GNU") and function.optimisation_flag and level:
        explanation = (
            f"With {function.optimisation_flag}, GCC vectorises at most the loops that need no check and no remainder."
        )
        reason = f"at {function.optimisation_flag}"
        return _diagnosis(suspect, RemarkReason.COST, reason, explanation, (*harder, restrict))
    explanation = "Its iterations look independent."
    if not _refusals(suspect):
        explanation += (
            " Either its arrays may overlap, or the processor that it was built for lacks an instruction."
            " The compiler's remarks would tell which: -fopt-info-vec-missed for GCC, and"
            " -Rpass-analysis=loop-vectorize for Clang."
        )
    return _diagnosis(suspect, None, "", explanation, (harder[-1], restrict), is_certain=False)


def _narrow(suspect: Suspect) -> Diagnosis | None:
    bits = suspect.loop.vector_bits
    machine = suspect.machine
    widest = max(instruction.vector_bits for instruction in suspect.body)
    if widest >= machine.useful_vector_bits:
        return None
    expected = 0.8 * suspect.saved_by_computing_in(suspect.cached_cycles * bits / machine.useful_vector_bits)
    if expected < _WORTHWHILE_FROM:
        return None
    return Diagnosis(
        kind="not_vectorised",
        claim=f"uses vectors of {bits} bits, where this processor has {machine.vector_bits}",
        explanation="It was built for a processor with narrower vectors than the one that ran it.",
        saving=Saving(0.0, expected, 1 - 0.8 * bits / machine.vector_bits),
        remedies=(
            Remedy(
                sentence="Uses this processor's vectors. The program may then not run on an older one.",
                flags=(*flags.vectorising(suspect), *flags.native(suspect)),
            ),
        ),
        evidence={"reason": "narrow vectors", "vector_bits": bits, "machine_vector_bits": machine.vector_bits},
    )


def _kept_scalar_by_a_call(suspect: Suspect) -> Diagnosis | None:
    """Calls into a library are another kind of finding."""
    names = {call.callee for call in suspect.of_kind(Kind.CALL)}
    if not suspect.loop.callees or not all(_could_be_inlined(suspect, name) for name in names):
        return None
    name = shortened(min(names))
    return Diagnosis(
        kind="not_vectorised",
        claim=f"is not vectorised, because it calls {name}",
        explanation=f"{name} is a short function of straight code, but it was not inlined.",
        saving=Saving(0.0, 0.6, 0.97),
        remedies=(
            Remedy(
                sentence="Lets the compiler inline a function from another file.",
                flags=(*flags.vectorising(suspect), "-flto"),
            ),
            Remedy(sentence=f"Define {name} where the loop can see it, as an inline function."),
        ),
        evidence={"reason": RemarkReason.CALL.value, "callee": name},
        includes_calls=True,
    )


def _could_be_inlined(suspect: Suspect, name: str) -> bool:
    trace = suspect.trace
    if name not in trace.functions.name:
        return False
    function = list(trace.functions.name).index(name)
    kinds = trace.instructions.kind[trace.instructions.function == function]
    is_straight = (
        np.count_nonzero(kinds == Kind.BRANCH) <= 2 and not np.isin(kinds, [Kind.CALL, Kind.INTEGER_DIVIDE]).any()
    )
    has_loops = function in trace.loops.function
    is_short = len(kinds) <= _LARGEST_CALLEE
    return bool(is_straight and is_short and not has_loops and not trace.functions.is_system[function])


def _diagnosis(
    suspect: Suspect,
    reason: RemarkReason | None,
    because: str,
    explanation: str,
    remedies: tuple[Remedy, ...],
    is_certain: bool = True,
) -> Diagnosis | None:
    element_bytes = _element_bytes(suspect)
    most_lanes = max(suspect.machine.vector_bits // (8 * element_bytes), 2)
    lanes = max(suspect.machine.useful_vector_bits // (8 * element_bytes), 2)
    expected = suspect.saved_by_computing_in(suspect.throughput_cycles / (_LANE_EFFICIENCY * lanes))
    if expected < _WORTHWHILE_FROM:
        return None
    if not is_certain:
        expected *= 0.6
    for remark in _refusals(suspect)[:1]:
        explanation += f" The compiler says: “{remark.text.rstrip('.;')}”."
    is_cached = suspect.footprint <= suspect.machine.second_cache_bytes
    is_sure_to_gain = is_certain and is_cached and reason != RemarkReason.COST
    return Diagnosis(
        kind="not_vectorised",
        claim="is not vectorised" + (f", {because}" if because.startswith("because") else f" {because}".rstrip()),
        explanation=f"{explanation} This processor could work on {most_lanes} of its values at once.",
        saving=Saving(0.2 * expected if is_sure_to_gain else 0.0, 0.9 * expected, 1 - 0.5 / most_lanes),
        remedies=remedies,
        evidence={"reason": reason.value if reason else None, "vector_bits": 0, "lanes": lanes},
    )


def _element_bytes(suspect: Suspect) -> int:
    """The widest of its values decides how many fit into a vector."""
    sizes = [stream.element_bytes for stream in suspect.moving_streams if stream.element_bytes <= 8]
    return max(sizes, default=8)


def _roots_that_set_errno(suspect: Suspect) -> list[Instruction]:
    """The square roots that branch to a call for a negative number. That call may lie outside the loop."""
    table = suspect.trace.instructions
    calls = np.flatnonzero((table.function == suspect.loop.compiled_in.id) & (table.kind == Kind.CALL)).tolist()
    if not suspect.inner_branches or not any(_SQUARE_ROOT.fullmatch(table.callee[call]) for call in calls):
        return []
    return [root for root in suspect.of_kind(Kind.SQUARE_ROOT) if not root.vector_bits]


def _refusals(suspect: Suspect) -> list[Remark]:
    return [remark for remark in suspect.loop.remarks if not remark.vectorised]


def _rereads(suspect: Suspect) -> list[Instruction]:
    """Loads from a place that does not change, which the compiler would have hoisted if no store could reach it."""
    if not any(instruction.stores for stream in suspect.moving_streams for instruction in stream.instructions):
        return []
    return [
        instruction
        for stream in suspect.streams
        if stream.pattern == AccessPattern.INVARIANT
        for instruction in stream.instructions
        if instruction.loads and not _ON_STACK_OR_CONSTANT.search(instruction.text)
    ]
