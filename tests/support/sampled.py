"""A small trace with samples and tables of code, whose numbers can be worked out by hand.

Rank 0 spends 8 s in `scale`, which is inlined, 4 s in `pow` and 2 s in `main`. Rank 1 spends 6 s in `scale`.
"""

import math

import numpy as np

from tests.support.sketch import build
from tracetune.traces import code_tables
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import AccessPattern, Activity, InstructionKind, Op, ThreadClock

SOURCE = """\
static void scale(float *x) {
    for (int i = 0; i < N; i++)
        x[i] *= 2;
}
int main(void) {
    for (int r = 0; r < R; r++) {
        scale(x);
        y += pow(y, r);
    }
}
"""
# The line, the function, and the entry of the call that it was inlined at.
_LINES = [(5, "main", -1), (6, "main", -1), (7, "main", -1), (8, "main", -1), (2, "scale", 2), (3, "scale", 2)]
# The text, the kind, the entry of the line, and the loop: the outer one, then the vector body and its remainder.
_INSTRUCTIONS = [
    ("push rbx", InstructionKind.MOVE, 0, -1),
    ("mulps xmm0, xmmword ptr [rax]", InstructionKind.FLOAT_MULTIPLY, 5, 1),
    ("jne 0x1004", InstructionKind.BRANCH, 4, 1),
    ("mulss xmm0, dword ptr [rax]", InstructionKind.FLOAT_MULTIPLY, 5, 2),
    ("jne 0x100c", InstructionKind.BRANCH, 4, 2),
    ("call 0x900", InstructionKind.CALL, 3, 0),
    ("jne 0x1004", InstructionKind.BRANCH, 1, 0),
]
_CALLS = [
    "0:+main 0:+scale 8:-scale 8:+pow 12:-pow 14:-main",
    "0:+main 0:+scale 6:-scale 6:-main",
]
# By time, the instruction that each sample interrupted.
_SAMPLES = [{1: 1, 3: 1, 5: 1, 7: 3, 9: -1, 13: 6}, {2: 2}]


def sampled_trace(file="/gone/app.c", *, has_lines=True, calls_pow_elsewhere=False, descheduled=0.0):
    """`descheduled` is the share of its time in which rank 0 has no core."""
    definitions = Definitions("sketch", "", 1)
    for rank in range(2):
        definitions.location("Thread 0", definitions.process(f"Rank {rank}"))
    regions = {
        "main": definitions.region("main", Activity.USEFUL, file=file, lines=(5, 0)),
        "scale": definitions.region("scale", Activity.USEFUL, file=file, lines=(1, 0), inlined=True),
        "pow": definitions.region("pow", Activity.USEFUL),
    }
    clock = definitions.thread_clock(ThreadClock.DESCHEDULED) if descheduled else None
    instructions = list(_INSTRUCTIONS)
    if calls_pow_elsewhere:
        instructions.append(("call 0x900", InstructionKind.CALL, 0, -1))
    definitions.code = _code(file, instructions, has_lines)
    line_of_instruction = np.array([line if has_lines else -1 for _, _, line, _ in instructions] + [-1])

    def feed(builder):
        calls = [item.split(":") for item in _CALLS[builder.index].split()]
        events = [(int(time), Op.ENTER if what[0] == "+" else Op.LEAVE, regions[what[1:]]) for time, what in calls]
        samples = _SAMPLES[builder.index]
        events = sorted(events + [(time, Op.NONE, 0) for time in samples], key=lambda event: event[0])
        time, op, subject = np.array(events).T
        rows = builder.feed(time.copy(), op.astype(np.uint8), subject.copy())
        sampled = np.array(list(samples.values()))
        table = code_tables.Samples.of(
            location=builder.index,
            row=rows[op == Op.NONE],
            time=list(samples),
            module=0,
            address=0x1000 + 4 * sampled,
            instruction=sampled,
            line=line_of_instruction[sampled],
        )
        builder.add(table)
        if descheduled and builder.index == 0:
            builder.add_readings((clock,), time[[0, -1]], rows[[0, -1]], [time[[0, -1]] * descheduled])

    return build(definitions, feed)


def _code(file, instructions, has_lines):
    lines, functions, inlined_at = zip(*_LINES, strict=True)
    texts, kinds, line_entries, loops = zip(*instructions, strict=True)
    return [
        _table(code_tables.Modules, path=["/gone/app"], architecture="x86_64", has_lines=has_lines),
        _table(code_tables.Lines, file=file, line=lines, function=functions, inlined_at=inlined_at),
        _table(code_tables.Functions, name=["main"], producer="GNU C17 -O3", optimisation_flag="-O3"),
        _table(
            code_tables.Instructions,
            address=0x1000 + 4 * np.arange(len(texts)),
            text=texts,
            kind=kinds,
            loads=["ptr" in text for text in texts],
            callee=["pow" if kind == InstructionKind.CALL else "" for kind in kinds],
            line=line_entries if has_lines else -1,
            loop=loops,
        ),
        _table(
            code_tables.Loops,
            parent=[-1, 0, 0],
            line=[1, 4, 4] if has_lines else -1,
            last_line=[8, 3, 3] if has_lines else 0,
            vector_bits=[0, 128, 0],
            chain_end=-1,
            trip_count=[math.nan, 64, math.nan],
            bound=["", "loads", ""],
            cycles_predicted=[math.nan, 1.5, math.nan],
        ),
        _table(code_tables.Accesses, instruction=[1], pattern=AccessPattern.STRIDED, bytes=16, stride=16),
        _table(
            code_tables.Remarks,
            file=file,
            line=[2, 6],
            vectorised=[True, False],
            reason=["", "call"],
            text=["loop vectorized", "loop not vectorized: it calls pow"],
        ),
    ]


def _table(table_class, /, **columns):
    """The columns that are not given are 0, NaN or empty."""
    blank = {None: "", "float64": math.nan}
    return table_class.of(**{column.name: blank.get(column.dtype, 0) for column in table_class.columns()} | columns)
