"""`tracetune devices` says what the accelerators do, by device, by training step or by kernel."""

from argparse import Namespace

from tracetune.app.cli import arguments
from tracetune.app.cli.loading import load_run
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import print_sheet


def add_arguments(parser: Parser) -> None:
    arguments.add_trace(parser)
    parser.add_argument("-b", "--by", choices=["device", "step", "kernel"], default="device", help="what a row is")
    parser.add_argument("--step", metavar="P", help="the call path of a step, if it is not named like ProfilerStep#1")
    arguments.add_scope(parser)
    arguments.add_format(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    trace, scope = load_run(args)
    from tracetune.analyses.sheets.device_sheets import devices

    print_sheet(devices(trace, scope, args.by, args.step), args.format)
