"""`tracetune suggest` lists the flags that won for the known programs most like this one."""

from argparse import Namespace

from tracetune.app import terminal
from tracetune.app.cli import arguments, experiments
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import print_sheet


def add_arguments(parser: Parser) -> None:
    experiments.add_program_options(parser)
    arguments.add_format(parser)


def run(args: Namespace) -> None:
    from tracetune.tuning.knowledge.neighbours import suggest
    from tracetune.tuning.running.commands import Control

    sheet = suggest(experiments.experiment_from(args), Control())
    if len(sheet) == 0:
        terminal.warn("nothing is known for this compiler yet: tune some programs, or import a knowledge file")
    print_sheet(sheet, args.format)
