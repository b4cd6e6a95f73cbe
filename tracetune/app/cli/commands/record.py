"""`tracetune record` runs a command under the recorder, writes its trace, and then exits as the command did."""

import os
import resource
import signal
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.parser import Parser
from tracetune.basics.errors import TracetuneError

if TYPE_CHECKING:
    from tracetune.recorder.options import Options


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="OUT.h5", type=Path, default=Path("trace.h5"), help="default: trace.h5"
    )
    parser.add_argument("--rate", metavar="HZ", type=int, default=250, help="of the samples; 0 for none (default: 250)")
    parser.add_argument(
        "--trace", metavar="GLOB", action="append", default=[], help="give such functions probes, for exact calls"
    )
    arguments.add_function_filters(parser)
    parser.add_argument(
        "--no-throttle", dest="throttle", action="store_false", help="keep every call of tiny, hot functions"
    )
    parser.add_argument(
        "--counters", metavar="C[,C...]", help="perf's names, or rHEX (default: the usual hardware ones)"
    )
    parser.add_argument("--buffer", metavar="MB", type=float, default=4, help="for each thread (default: 4)")
    parser.add_argument("--delay", metavar="SECONDS", type=float, default=0, help="before the recording begins")
    parser.add_argument("--duration", metavar="SECONDS", type=float, help="after which it ends; the program goes on")
    parser.add_argument("--paused", action="store_true", help="wait for the program to call tracetune_start()")
    parser.add_argument(
        "--max-size", metavar="MB", type=float, default=4096, help="for each process; 0 for no limit (default: 4096)"
    )
    arguments.add_force(parser)
    parser.add_users_command(metavar="-- COMMAND", help="the command and its arguments")


def run(args: Namespace) -> None:
    from tracetune.recorder.ranks import own_rank
    from tracetune.recorder.recording import Recording

    options = _options_from(args)
    with terminal.ProgressLine(args.output.name) as progress:
        rank = own_rank(os.environ)
        recording = Recording(args.command, args.output, options, progress=progress, rank=rank, force=args.force)
    for problem in recording.problems:
        terminal.warn(problem)
    recording.problems.clear()

    status = recording.run_in_place_of_us()
    try:
        stores = recording.finish(progress)
        progress.clear()
        for problem in recording.problems:
            terminal.warn(problem)
        for store in stores:
            # Opening the new trace prints its warnings.
            terminal.load(store, Namespace(columns=None, align_clocks=False), analyse=False)
            print(f"tracetune: recorded {store}", file=sys.stderr, flush=True)
    except TracetuneError as error:
        terminal.warn(str(error), level="error")
        status = status or 1

    if status < 0:
        _die_of_signal(-status)
    terminal.exit_like_program(status)


def _options_from(args: Namespace) -> "Options":
    from tracetune.recorder.options import Options

    counters = Options.counters
    if args.counters is not None:
        counters = tuple(name for name in args.counters.split(",") if name)
    return Options(
        rate=args.rate,
        include=tuple(args.include),
        exclude=tuple(args.exclude),
        throttle=args.throttle,
        counters=counters,
        buffer_mb=args.buffer,
        trace=tuple(args.trace),
        delay_s=args.delay,
        duration_s=args.duration,
        paused=args.paused,
        max_size_mb=args.max_size,
    )


def _die_of_signal(number: int) -> None:
    """Sends this process the signal that killed the program, so that our parent sees the same ending."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file of ours would overwrite the program's.
    with suppress(OSError):  # SIGKILL's action cannot be set.
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
