"""`tracetune datasets` groups datasets by how they react to optimisations, and tunes on one of each group."""

from argparse import Namespace

from tracetune.app.cli import experiments, methods
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import print_object
from tracetune.writers import sheets


def add_arguments(parser: Parser) -> None:
    methods.add_options(parser)
    parser.add_argument("--no-tuning", dest="tunes", action="store_false", help="only find the clusters")


def run(args: Namespace) -> None:
    from tracetune.tuning.datasets.clustering import clusters_sheet, features_sheet, tune_by_cluster

    experiment = experiments.experiment_from(args)
    summary = methods.carry_out(
        lambda control, progress: tune_by_cluster(experiment, control, progress, tunes=args.tunes, traces=args.record)
    )
    tables = [sheets.as_table(sheet) for sheet in (clusters_sheet(summary), features_sheet(summary)) if len(sheet)]
    proofs = [cluster["proof"] for cluster in summary["clusters"] if cluster["proof"]]
    rows = [("proof", f"tracetune trials {proof['id']}") for proof in proofs]
    print_object(summary, args.format, methods.for_people(summary, *tables, rows=rows))
