"""The tables of what was learnt from a recorded program's binaries, so that a store needs none of them to open.

docs/store.md describes each column. These tables are stored, so read store/upgrades.py before you change one.
"""

from dataclasses import dataclass
from typing import Annotated

from tracetune.basics.arrays import F64, I32, I64, U8, Bools
from tracetune.traces.schema import Default, Into, Table, Text
from tracetune.traces.tables import Events

MaybeLine = Annotated[I32, Into("lines", optional=True)]
MaybeLoop = Annotated[I32, Into("loops", optional=True)]
Function = Annotated[I32, Into("functions")]


@dataclass(frozen=True, eq=False)
class Processors(Table):
    """The processor that ran the program: one entry, or none where that is not known. 0 stands for not known."""

    name: Text
    architecture: Text
    vector_bits: I32
    cores: I32  # that the program was allowed to use
    first_cache_bytes: I64
    second_cache_bytes: I64
    last_cache_bytes: I64


@dataclass(frozen=True, eq=False)
class Modules(Table):
    """The program and the libraries that were sampled."""

    path: Text
    architecture: Text
    has_lines: Bools


@dataclass(frozen=True, eq=False)
class Lines(Table):
    """Places in the source. Inlined code has an entry for each call that it was inlined through."""

    file: Text
    line: I64
    function: Text  # whose source the line is in
    inlined_at: MaybeLine  # always an earlier entry


@dataclass(frozen=True, eq=False)
class Functions(Table):
    """The hot functions, whose machine code is kept."""

    name: Text
    module: Annotated[I32, Into("modules")]
    first_instruction: Annotated[I64, Into("instructions", offset=True)]
    producer: Text  # the compiler and, where it notes them, its flags
    optimisation: U8
    optimisation_flag: Text  # such as -O2; empty where the compiler has not noted one
    is_system: Bools  # in a library or program of the system, which the user did not build
    no_remarks_because: Text  # empty if the compiler's remarks on this function were collected


@dataclass(frozen=True, eq=False)
class Instructions(Table):
    function: Function
    address: I64  # in the module's file
    text: Text
    kind: U8
    vector_bits: I32  # 0 if it works on one value
    loads: Bools
    stores: Bools
    callee: Text
    is_rare: Bools  # on a path through its loop that the samples show to be seldom taken
    line: MaybeLine
    loop: MaybeLoop  # the innermost
    is_on_chain: Bools  # the longest of that loop
    has_fixed_divisor: Bools  # it divides by the same value in every iteration


@dataclass(frozen=True, eq=False)
class Loops(Table):
    """The loops of the machine code, parents first. One loop of the source may have become several."""

    function: Function
    parent: MaybeLoop
    line: MaybeLine  # where the loop's statement begins
    last_line: I64
    vector_bits: I32
    chain_kind: U8
    chain_cycles: F64  # by typical latencies
    chain_end: Annotated[I64, Into("instructions", optional=True)]
    chain_count: I32  # of independent chains that are about as long
    bound: Text  # what limits an iteration whose data are in the cache; empty without a prediction
    cycles_predicted: F64  # for an iteration; NaN without a prediction
    cycles_without_chain: F64  # the same, if no instruction had to wait for another
    model: Text  # the processor that the prediction is for
    is_counted: Bools  # its only way out is a counter that reaches a limit
    trip_count: F64  # its iterations each time that it runs, from the samples' registers; NaN if not known
    iteration_seconds: F64  # measured likewise; NaN if not known


@dataclass(frozen=True, eq=False)
class Accesses(Table):
    """The loads and stores in loops, each as its innermost loop sees it, and other loads that many samples wait for."""

    instruction: Annotated[I64, Into("instructions")]
    pattern: U8
    bytes: I32
    stride: I64  # in bytes an iteration; 0 if it has none, or one that is not known
    span: I64  # in bytes, of the addresses seen in samples; 0 if not known
    element_stride: I64  # the stride that it would have if the loop were not unrolled
    stream: I32  # within a loop, shared by the accesses whose addresses differ by a constant
    line_use: F64  # the share of the fetched cache lines that its stream uses; NaN without a stride
    order: F64  # if it has no stride: near 1 where the addresses rise or fall anyway, near 0 if random, or NaN


@dataclass(frozen=True, eq=False)
class Remarks(Table):
    """What the compiler says about vectorising the code at a line."""

    file: Text
    line: I64
    vectorised: Bools
    reason: Text  # a `RemarkReason`; empty if the loop was vectorised, or the text gives none
    text: Text


@dataclass(frozen=True, eq=False)
class Samples(Events):
    """Where in its code a thread was interrupted."""

    module: Annotated[I32, Into("modules", optional=True)]
    address: I64  # in the module's file
    instruction: Annotated[I64, Into("instructions", optional=True)]  # only in a hot function
    line: MaybeLine
    in_kernel: Annotated[Bools, Default(False)]  # the thread was in a page fault or system call, made at this address
    page_faults: Annotated[I64, Default(0)]  # of the thread's own code, since its previous sample


# A reader gives these whole, in `Definitions.code`.
CODE_TABLES: tuple[type[Table], ...] = (Processors, Modules, Lines, Functions, Instructions, Loops, Accesses, Remarks)
