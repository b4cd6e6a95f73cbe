"""`tracetune predict` picks a version for an input from a profile of the machine, without trying the others."""

from argparse import Namespace

from tracetune.app.cli import experiments, methods
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import print_object
from tracetune.writers import sheets

_VERSIONS_SHOWN = 5


def add_arguments(parser: Parser) -> None:
    methods.add_options(parser)
    parser.add_argument("--calls", metavar="N", type=float, help="that must repay the conversion (default: 100)")
    parser.add_argument("--fresh", action="store_true", help="measure the machine's profile again")
    parser.add_argument("--no-proof", dest="proves", action="store_false", help="only check the choice with one run")


def run(args: Namespace) -> None:
    from tracetune.tuning.predicting.choosing import predict, ranking_sheet

    experiment = experiments.experiment_from(args)
    summary = methods.carry_out(
        lambda control, progress: predict(
            experiment, control, progress, fresh=args.fresh, proves=args.proves, traces=args.record
        )
    )
    table = sheets.as_table(ranking_sheet(summary["ranking"][:_VERSIONS_SHOWN]))
    print_object(summary, args.format, methods.for_people(summary, table))
