"""`tracetune adapt` watches a program run, and swaps in a better build of its kernel where that pays."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.app import terminal
from tracetune.app.cli import arguments, experiments
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import Format, report_run_and_exit_like_it

if TYPE_CHECKING:
    from tracetune.tuning.experiments.experiment import Experiment


def add_arguments(parser: Parser) -> None:
    experiments.add_program_options(parser)
    parser.add_argument("--kernel", metavar="SOURCE", default="", help="the file to rebuild; without it, only watch")
    parser.add_option_taking_flags(
        "--remedy",
        metavar="R",
        action="append",
        default=[],
        help="openmp, vectorise, block, unroll, or flags (default: by its class)",
    )
    parser.add_argument("--reversals", metavar="N", type=int, default=2, help="stop after so many (default: 2)")
    experiments.add_tolerance(parser)
    experiments.add_trace_output(parser)
    arguments.add_force(parser)
    arguments.add_format(parser)


def run(args: Namespace) -> None:
    from tracetune.tuning.live.adapting import Adaptation
    from tracetune.tuning.running.commands import Control

    terminal.treat_sigterm_like_ctrl_c()
    experiment = experiments.experiment_from(args) if args.sources else _experiment_without_sources(args)
    adaptation = Adaptation(experiment, args.kernel, args.remedy, args.reversals)
    passes_through = args.format is Format.TABLE
    result = adaptation.run(Control(), args.trace, passes_through, args.force)
    report_run_and_exit_like_it(result, args.format)


def _experiment_without_sources(args: Namespace) -> "Experiment":
    """Describes a program that is already built, and that --run starts."""
    from tracetune.tuning.experiments.experiment import Experiment, with_changes

    options = vars(args)
    keys = ("compiler", "cflags", "libs", "args", "baseline", "run", "tolerance")
    changes = {key: options[key] for key in keys if options[key]}
    return with_changes(Experiment(folder=str(Path.cwd())), changes)
