"""`tracetune trial` builds, runs and checks a stored trial again."""

from argparse import Namespace
from pathlib import Path

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import print_object


def add_arguments(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="as `trials` lists it")
    parser.add_argument("-o", "--output", metavar="PROGRAM", type=Path, help="keep the program")
    parser.add_argument("--record", action="store_true", help="also record it as a trace")
    parser.add_argument("--snippet", choices=["make", "cmake", "sh"], help="only print how to build and run it")
    arguments.add_force(parser)
    arguments.add_format(parser)


def run(args: Namespace) -> None:
    from tracetune.tuning.reporting import snippets
    from tracetune.tuning.reporting.reproduce import reproduce
    from tracetune.tuning.results.database import find_trial

    results, trial = find_trial(args.id)
    if args.snippet:
        writers = {"make": snippets.make_snippet, "cmake": snippets.cmake_snippet, "sh": snippets.shell_snippet}
        terminal.write(writers[args.snippet](results, trial))
    else:
        print_object(reproduce(results, trial, record=args.record, program=args.output, force=args.force), args.format)
