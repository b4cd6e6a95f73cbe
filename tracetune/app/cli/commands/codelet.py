"""`tracetune codelet` tunes one function on calls that it captures, and proves the winner in the whole program."""

from argparse import Namespace

from tracetune.app.cli import experiments, methods
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import print_object
from tracetune.writers import sheets

_VERSIONS_SHOWN = 8


def add_arguments(parser: Parser) -> None:
    methods.add_options(parser)
    parser.add_argument("--function", metavar="NAME", required=True, help="a global function that takes much time")
    parser.add_option_taking_flags(
        "--variant", metavar="FLAGS", action="append", default=[], help="flags to try, in place of the usual ones"
    )


def run(args: Namespace) -> None:
    from tracetune.tuning.codelets.searching import tune_codelet, versions_sheet

    experiment = experiments.experiment_from(args)
    summary = methods.carry_out(
        lambda control, progress: tune_codelet(
            experiment, args.function, args.variant, control, progress, traces=args.record
        )
    )
    table = sheets.as_table(versions_sheet(summary["versions"][:_VERSIONS_SHOWN]))
    print_object(summary, args.format, methods.for_people(summary, table))
