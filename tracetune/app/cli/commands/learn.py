"""`tracetune learn` finds out which version of a program is best for which input, and writes a dispatcher."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.app import terminal
from tracetune.app.cli import arguments, experiments
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import print_object
from tracetune.overwriting import require_replaceable, writing_output

if TYPE_CHECKING:
    from tracetune.tuning.results.database import Results


def add_arguments(parser: Parser) -> None:
    experiments.add_program_options(parser)
    experiments.add_search_options(parser)
    parser.add_argument(
        "--budget", metavar="SECONDS", type=float, help="after which runs are not repeated (default: 60)"
    )
    parser.add_argument(
        "--loss",
        metavar="PERCENT",
        type=arguments.percentage,
        default=0.02,
        help="that fewer versions may cost (default: 2%%)",
    )
    parser.add_argument("--measured", metavar="ID", help="learn from an earlier call's runs")
    parser.add_argument("-o", "--output", metavar="FILE.h", type=Path, help="write the dispatcher")
    arguments.add_force(parser)
    arguments.add_format(parser)


def run(args: Namespace) -> None:
    from tracetune.tuning.dispatch import decision_tree, survey, writing

    results = _measurements(args)
    dispatcher = decision_tree.learn(survey.survey_of(results), args.loss)
    summary = writing.summary(dispatcher, results)
    if args.output:
        with writing_output(args.output) as unfinished:
            unfinished.write_text(summary["c"])
    for note in summary["notes"]:
        terminal.warn(note)

    paragraphs = [
        f"{writing.headline(dispatcher)}.\n{writing.explanation(dispatcher)}",
        summary["tree"],
        f"To learn from these runs again: tracetune learn --measured {results.id}",
    ]
    print_object(summary, args.format, "\n\n".join(paragraphs) + "\n")


def _measurements(args: Namespace) -> "Results":
    """Returns the stored runs that --measured names, or else measures the experiment now.

    Either way, it first checks that --output may be written.
    """
    from tracetune.tuning.dispatch import survey
    from tracetune.tuning.results.database import Results
    from tracetune.tuning.running.commands import Control

    if args.measured:
        results = Results.find(args.measured)
        require_replaceable([args.output], results.experiment.source_files, args.force)
        return results

    experiment = experiments.experiment_from(args)
    require_replaceable([args.output], experiment.source_files, args.force)
    with terminal.ProgressLine() as progress:
        results = survey.begin_survey(experiment)
        survey.measure(results, Control(), progress)
    return results
