"""The arguments that describe a tuning experiment, and the experiment that they amount to."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracetune.app.cli.parser import Parser
from tracetune.basics.errors import UsageError

if TYPE_CHECKING:
    from tracetune.tuning.experiments.experiment import Experiment

# The options that set the experiment file's key of the same name. Not every command has all of them.
_EXPERIMENT_KEYS = (
    "cflags",
    "libs",
    "args",
    "compiler",
    "baseline",
    "run",
    "sizes",
    "flags",
    "fast_math",
    "passes",
    "tolerance",
    "strategy",
    "objective",
    "budget",
    "trials",
    "seed",
    "timeout",
    "warm_start",
    "objective_from",
    "higher_is_better",
    "calls",
)


def add_program_options(parser: Parser) -> None:
    """Adds the arguments that say how to build and run the program."""
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help="source files, or one EXPERIMENT.toml")
    parser.add_argument("--compiler", metavar="CC", help="GCC or Clang (default: gcc)")
    parser.add_option_taking_flags("--cflags", metavar="FLAGS", help="that every build needs, such as -I and -fopenmp")
    parser.add_option_taking_flags("--libs", metavar="FLAGS", help="for the linker; -lm is always there")
    parser.add_option_taking_flags("--args", metavar="ARGS", help="of the program")
    parser.add_option_taking_flags("--baseline", metavar="FLAGS", help="to beat (default: -O3)")
    parser.add_argument("--run", metavar="COMMAND", help="such as 'mpirun -n 4 {program} {args}'")


def add_search_options(parser: Parser) -> None:
    """Adds the options that say which builds to try, on which inputs, and how to check their results."""
    parser.add_argument(
        "-D", "--define", metavar="NAME=A,B", action="append", default=[], help="values to try; A is the baseline's"
    )
    parser.add_argument(
        "--flags", choices=["all", "usual", "none"], help="the compiler's flags to search (default: all)"
    )
    parser.add_argument(
        "--fast-math", action="store_true", default=None, help="allow flags that change results; needs --tolerance"
    )
    add_tolerance(parser)
    parser.add_argument(
        "--ignore", metavar="REGEX", action="append", default=[], help="lines not to compare, such as timings"
    )
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=float, help="of a run (default: 5 times the baseline's, plus 2)"
    )
    parser.add_argument(
        "--sizes", metavar="N,N...", type=_sizes, help="datasets: each is the argument, or replaces {n} in --args"
    )
    parser.add_argument("--seed", metavar="N", type=int, help="of the search (default: 1)")


def add_tolerance(parser: Parser) -> None:
    parser.add_argument("--tolerance", metavar="REL", type=float, help="by which the numbers of a result may differ")


def add_trace_output(parser: Parser) -> None:
    parser.add_argument("--trace", metavar="OUT.h5", type=Path, help="record the run, with the decisions as markers")


def experiment_from(args: Namespace) -> "Experiment":
    """Returns the experiment of the sources or of the experiment file, changed by the options that were given."""
    from tracetune.tuning.experiments.experiment import (
        experiment_of,
        experiment_on_command,
        names_sources,
        with_changes,
    )

    options = vars(args)
    command = options.get("command", [])
    if not command or names_sources(command):
        experiment = experiment_of([*args.sources, *command])
    elif args.sources:
        raise UsageError("name either sources or a command after --; the program's own arguments go in --args")
    else:
        experiment = experiment_on_command(command)
    changes: dict[str, Any] = {key: options[key] for key in _EXPERIMENT_KEYS if options.get(key) is not None}

    if options.get("stdin"):
        changes["stdin"] = str(options["stdin"].absolute())

    # These options add to what the file says. All the others replace it.
    changes["defines"] = experiment.space.defines | _parse_values(options.get("define", []))
    changes["parameters"] = experiment.space.parameters | _parse_values(options.get("parameter", []))
    changes["environment"] = experiment.space.environment | _parse_values(options.get("env", []))
    changes["ignore"] = [*experiment.check.ignore, *options.get("ignore", [])]
    return with_changes(experiment, changes)


def _parse_values(texts: list[str]) -> dict[str, tuple[str, ...]]:
    choices = {}
    for text in texts:
        name, _, values = text.partition("=")
        if not values:
            raise UsageError(f"'{text}' is no NAME=VALUE,VALUE…")
        choices[name] = tuple(values.split(","))
    return choices


def _sizes(text: str) -> list[int]:
    return [int(size) for size in text.split(",")]
