"""`tracetune profile` sums metrics by region, call path, source line or location."""

from argparse import Namespace

from tracetune.app.cli import arguments
from tracetune.app.cli.loading import load_run
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import print_sheet


def add_arguments(parser: Parser) -> None:
    arguments.add_trace(parser)
    parser.add_argument(
        "-m",
        "--metric",
        metavar="M[,M...]",
        action="append",
        help="formulas, or keys that `info` lists (default: time,visits)",
    )
    parser.add_argument(
        "-b",
        "--by",
        metavar="K[,K...]",
        default="region",
        help="region (default), callpath, line, location, process, arg:NAME",
    )
    arguments.add_scope(parser)
    arguments.add_inclusive(parser)
    arguments.add_format(parser)
    arguments.add_outside(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    trace, scope = load_run(args)
    from tracetune.analyses.sheets import reports

    group_keys = [key.strip() for key in args.by.split(",")]
    usual_metrics = ["time"] if "line" in group_keys else ["time", "visits"]
    metrics = reports.split_metrics(trace, args.metric or usual_metrics)
    sheet = reports.profile(trace, scope, metrics, group_keys, inclusive=args.inclusive, outside=args.outside)
    print_sheet(sheet, args.format)
