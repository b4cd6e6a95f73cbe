"""`tracetune plan` searches the choices that a library has marked, and writes its plans or its decision trees."""

from argparse import Namespace
from pathlib import Path

from tracetune.app.cli import arguments, experiments, methods
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import labelled_lines, print_object
from tracetune.overwriting import require_replaceable, writing_output


def add_arguments(parser: Parser) -> None:
    methods.add_options(parser)
    parser.add_argument(
        "--method", choices=["dynamic", "bandit"], default="dynamic", help="of the search (default: dynamic)"
    )
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help="write the plans, for TRACETUNE_PLANS")
    parser.add_argument("--header", metavar="FILE.h", type=Path, help="write the decision trees as C")
    arguments.add_force(parser)


def run(args: Namespace) -> None:
    from tracetune.tuning.planning.planner import plan

    experiment = experiments.experiment_from(args)
    inputs = [*experiment.source_files, *map(Path, args.sources)]
    require_replaceable([args.output, args.header], inputs, args.force)
    summary = methods.carry_out(
        lambda control, progress: plan(experiment, args.method, control, progress, traces=args.record)
    )
    rows = []
    for label, target, key in (("plans", args.output, "plans"), ("header", args.header, "c")):
        if target:
            with writing_output(target) as unfinished:
                unfinished.write_text(summary[key])
            rows.append((label, str(target)))

    best = [
        (dataset, ", ".join(f"{decision['choice']} = {decision['option']}" for decision in decisions))
        for dataset, decisions in summary["best"].items()
    ]
    rows += [("tree", tree.partition("\n")[0]) for tree in summary["trees"].split("\n\n")]
    print_object(summary, args.format, methods.for_people(summary, labelled_lines(best), rows=rows))
