"""`tracetune cc` runs a compiler with the flags that make `record` see exact calls."""

import os
import signal
from argparse import Namespace

from tracetune.app.cli import arguments
from tracetune.app.cli.parser import Parser
from tracetune.basics.environment import users_environment
from tracetune.basics.errors import UsageError


def add_arguments(parser: Parser) -> None:
    arguments.add_function_filters(parser)
    parser.add_argument("--include-dir", action="store_true", help="print the folder of tracetune.h")
    parser.add_users_command(metavar="COMPILER", help="the compiler and its arguments")


def run(args: Namespace) -> None:
    from tracetune.recorder.building import INCLUDE
    from tracetune.recorder.compiling import instrumented_command

    if args.include_dir:
        print(INCLUDE)
        return
    if not args.command:
        raise UsageError("name a compiler, as in: tracetune cc gcc -O2 app.c")
    command = instrumented_command(args.command, args.include, args.exclude)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores this signal, and the compiler would inherit that.
    os.execvpe(command[0], command, users_environment())
