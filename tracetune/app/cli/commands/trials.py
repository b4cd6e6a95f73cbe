"""`tracetune trials` lists the stored experiments, or the trials of one."""

from argparse import Namespace

from tracetune.app.cli import arguments
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import print_sheet


def add_arguments(parser: Parser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="of an experiment")
    arguments.add_format(parser)


def run(args: Namespace) -> None:
    from tracetune.tuning.reporting import reports
    from tracetune.tuning.results.database import Results

    sheet = reports.trials_sheet(Results.find(args.id)) if args.id else reports.experiments_sheet()
    print_sheet(sheet, args.format)
