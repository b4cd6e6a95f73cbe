"""`tracetune health` checks a trace for faults."""

from argparse import Namespace

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import print_sheet


def add_arguments(parser: Parser) -> None:
    arguments.add_trace(parser)
    arguments.add_format(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    trace = terminal.load(args.trace, args)
    from tracetune.analyses.sheets import diagnoses

    print_sheet(diagnoses.health(trace), args.format)
