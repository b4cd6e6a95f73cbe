"""`tracetune convert` writes a trace, or a part of it, in another format."""

from argparse import Namespace
from pathlib import Path

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.parser import Parser
from tracetune.writers.formats import endings_in_words, format_for


def add_arguments(parser: Parser) -> None:
    arguments.add_trace(parser)
    parser.add_argument("target", metavar="OUT", type=Path, help=f"ends in {endings_in_words()}")
    arguments.add_scope(parser)
    parser.add_argument("--compress", action="store_true", help="compress an HDF5 store")
    parser.add_argument("--waits", action="store_true", help="write only the wait states, each as a region")
    arguments.add_force(parser)
    arguments.add_cluster(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    from tracetune.writers.export import export

    format_for(args.target, args.compress)  # Refuses a wrong target now, and not after the trace has been read.
    trace = terminal.load(args.trace, args, analyse=False)
    from tracetune.analyses.selection.scopes import part_of, scope_of
    from tracetune.analyses.waits.as_trace import waits_as_trace

    with terminal.ProgressLine(args.target.name) as progress:
        part = part_of(trace, scope_of(trace, args.window, args.locations))
        transform = waits_as_trace if args.waits else None
        export(trace, args.target, progress, args.compress, part, transform, args.force)
