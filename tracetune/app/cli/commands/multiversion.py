"""`tracetune multiversion` builds several versions of a function into a program, which picks one as it runs."""

from argparse import Namespace
from pathlib import Path

from tracetune.app import terminal
from tracetune.app.cli import arguments, experiments
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import Format, report_run_and_exit_like_it
from tracetune.basics.errors import UsageError


def add_arguments(parser: Parser) -> None:
    experiments.add_program_options(parser)
    parser.add_argument(
        "--function", metavar="NAME", required=True, help="a global C function that is called again and again"
    )
    parser.add_option_taking_flags(
        "--variant", metavar="FLAGS", action="append", default=[], help="a version beside the baseline"
    )
    parser.add_argument("-o", "--output", metavar="PROGRAM", type=Path, help="keep the program")
    parser.add_argument("--no-run", action="store_true", help="only build it")
    parser.add_argument(
        "--wait",
        metavar="SECONDS",
        type=float,
        help="for the versions before the start, by default 2; others join later",
    )
    experiments.add_tolerance(parser)
    experiments.add_trace_output(parser)
    arguments.add_force(parser)
    arguments.add_format(parser)


def run(args: Namespace) -> None:
    from tracetune.tuning.running.commands import Control
    from tracetune.tuning.versions.trying import WAIT_S, doubts_about, multiversion

    if args.no_run and not args.output:
        raise UsageError("with --no-run, name the program with -o")
    terminal.treat_sigterm_like_ctrl_c()
    result = multiversion(
        experiments.experiment_from(args),
        args.function,
        args.variant,
        args.output,
        Control(),
        run=not args.no_run,
        trace=args.trace,
        passes_through=args.format is Format.TABLE,
        force=args.force,
        wait_s=WAIT_S if args.wait is None else args.wait,
        on_waiting=lambda text: terminal.warn(text, "note"),
    )
    for name, value in result["environment"].items():
        terminal.warn(f"{args.output} needs {name}={value}")
    if not args.no_run:
        doubts = doubts_about(result, how_to_wait="--wait inf compiles all versions first")
        if not result["kept"] and not doubts:
            doubts.append(f"the run had too few steady calls of {args.function} to settle on a version")
        for doubt in doubts:
            terminal.warn(doubt)
    report_run_and_exit_like_it(result, args.format)
