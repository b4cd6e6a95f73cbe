"""`tracetune instances` lists the single calls with the worst values of a metric."""

from argparse import Namespace

from tracetune.app.cli import arguments
from tracetune.app.cli.loading import load_run
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import print_sheet


def add_arguments(parser: Parser) -> None:
    arguments.add_trace(parser)
    arguments.add_metric(parser)
    arguments.add_callpath(parser)
    parser.add_argument("-n", "--top", metavar="N", type=int, default=10, help="how many to list (default: 10)")
    arguments.add_scope(parser)
    arguments.add_inclusive(parser)
    arguments.add_format(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    trace, scope = load_run(args)
    from tracetune.analyses.sheets import reports

    sheet = reports.instances(trace, scope, args.metric, callpath=args.callpath, top=args.top, inclusive=args.inclusive)
    print_sheet(sheet, args.format)
