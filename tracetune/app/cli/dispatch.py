"""Finds the command that a command line asks for, parses its arguments, and runs it."""

import argparse
import difflib
import os

from tracetune.app.cli.parser import Parser
from tracetune.app.cli.table import COMMANDS, load_command
from tracetune.basics.errors import UsageError
from tracetune.basics.version import __version__

_DEFAULT_COMMAND = "open"


def run_command_line(words: list[str]) -> None:
    name, arguments = _split_off_command(words)
    command = load_command(name)
    parser = Parser(prog=f"tracetune {name}", description=COMMANDS[name])
    command.add_arguments(parser)
    command.run(parser.parse(arguments))


def _split_off_command(words: list[str]) -> tuple[str, list[str]]:
    """Returns the command's name and its arguments.

    `tracetune TRACE` means `tracetune open TRACE`, unless the word is no file and looks like a mistyped command.
    """
    if not words:
        return _DEFAULT_COMMAND, words
    first = words[0]
    if first in COMMANDS:
        return first, words[1:]
    if first.startswith("-"):
        # This answers --help and --version, and exits. Any other option belongs to the default command.
        _overview_parser().parse_known_args(words)
    elif not os.path.lexists(first):
        similar = difflib.get_close_matches(first, COMMANDS, n=1, cutoff=0.7)
        if similar:
            raise UsageError(f"no command or file '{first}'; did you mean '{similar[0]}'?")
    return _DEFAULT_COMMAND, words


def _overview_parser() -> Parser:
    listing = "\n".join(f"  {name:<14}{summary}" for name, summary in COMMANDS.items())
    parser = Parser(
        prog="tracetune",
        usage="tracetune [TRACE ...] [--view FILE] [--listen]\n       tracetune COMMAND [--help] ...",
        description=f"Profiles and a linked timeline for traces of parallel programs.\n\ncommands:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"tracetune {__version__}")
    return parser
