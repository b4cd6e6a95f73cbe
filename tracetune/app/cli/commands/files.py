"""`tracetune files` lists what is read and written, by file."""

from argparse import Namespace

from tracetune.app.cli import arguments
from tracetune.app.cli.loading import load_run
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import print_sheet


def add_arguments(parser: Parser) -> None:
    arguments.add_trace(parser)
    arguments.add_scope(parser)
    arguments.add_format(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    trace, scope = load_run(args)
    from tracetune.analyses.sheets.file_sheet import files

    print_sheet(files(trace, scope), args.format)
