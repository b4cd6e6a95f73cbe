"""`tracetune loops` lists the loops in which the samples fell."""

from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.loading import load_run
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import Format, print_sheet, warn_about
from tracetune.basics.errors import UsageError
from tracetune.basics.names import shortened
from tracetune.basics.units import ABSENT, Unit, counted, show
from tracetune.writers import sheets

if TYPE_CHECKING:
    from tracetune.analyses.code.loops import HotLoop

_ROWS = 15
_MOST_DESCRIBED = 3
_DESCRIBED_FROM = 0.05  # of the time
_LONGEST_NAME = 36


def add_arguments(parser: Parser) -> None:
    arguments.add_trace(parser)
    parser.add_argument("-n", "--top", metavar="N", type=int, help=f"how many (default: {_ROWS} in a table, else all)")
    arguments.add_scope(parser)
    arguments.add_format(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    if args.top is not None and args.top < 1:
        raise UsageError("the number of loops must be at least 1")
    trace, scope = load_run(args)
    from tracetune.analyses.sheets import code_sheets

    loops = code_sheets.loops_in(trace, scope)
    sheet = code_sheets.loops_sheet(trace, loops)
    if args.format is not Format.TABLE:
        print_sheet(sheet.head(args.top), args.format)
        return
    warn_about(sheet)
    shown = loops[: args.top or _ROWS]
    if shown:
        terminal.write(_table(shown))
    if rest := loops[len(shown) :]:
        share = show(sum(loop.share for loop in rest), Unit.FRACTION)
        terminal.write(f"… and {counted(len(rest), 'more loop')}, with {share} of the time\n")
    for loop in shown[:_MOST_DESCRIBED]:
        if loop.share >= _DESCRIBED_FROM:
            terminal.write(f"\n{_description(loop)}")


def _table(loops: Sequence["HotLoop"]) -> str:
    from tracetune.analyses.code import describing

    numbers = {
        "share": [show(loop.share, Unit.FRACTION) for loop in loops],
        "time": [show(loop.time, Unit.SECONDS) for loop in loops],
        "with nested": [show(loop.time_with_nested, Unit.SECONDS) for loop in loops],
    }
    if any(loop.time_in_calls != 0 for loop in loops):
        numbers["in calls"] = [show(loop.time_in_calls, Unit.SECONDS) for loop in loops]
    texts = {
        "loop": [describing.where(loop) for loop in loops],
        "function": [_function(loop, shortened(loop.function)) for loop in loops],
        "depth": [str(loop.depth) for loop in loops],
        "vectors": [describing.vectors_text(loop.vector_bits) for loop in loops],
        "cycles": [ABSENT if loop.cycles_predicted is None else f"{loop.cycles_predicted:.3g}" for loop in loops],
        "bound": [loop.bound or ABSENT for loop in loops],
    }
    columns = [[title, *cells] for title, cells in (numbers | texts).items()]
    return sheets.aligned(columns, [title in texts and title not in ("depth", "cycles") for title, *_ in columns])


def _function(loop: "HotLoop", name: str) -> str:
    if len(name) > _LONGEST_NAME:
        name = f"…{name[1 - _LONGEST_NAME :]}"
    return f"{name} (inlined)" if loop.inlined_at else name


def _description(loop: "HotLoop") -> str:
    from tracetune.analyses.code import describing

    title = f"{describing.where(loop)} in {shortened(loop.function)}"
    lines = [f"  {label:<13} {text}" for label, text in describing.facts(loop)]
    return "".join(f"{sheets.printable(line)}\n" for line in (title, *lines))
