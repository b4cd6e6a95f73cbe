"""`tracetune causes` follows a wait to the work that caused it."""

from argparse import Namespace

from tracetune.app.cli import arguments
from tracetune.app.cli.loading import load_run
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import print_sheet


def add_arguments(parser: Parser) -> None:
    arguments.add_trace(parser)
    parser.add_argument("-m", "--metric", metavar="M", help="a kind of waiting (default: mpi_wait, or else omp_wait)")
    arguments.add_callpath(parser)
    parser.add_argument("--instance", metavar="N", type=int, default=1, help="follow the N-th worst (default: 1)")
    arguments.add_scope(parser)
    arguments.add_format(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    trace, scope = load_run(args)
    from tracetune.analyses.sheets import diagnoses

    print_sheet(diagnoses.causes(trace, scope, args.metric, args.callpath, args.instance), args.format)
