"""`record` and `cc`. Both end in a command of the user's, whose words are not ours to parse."""

import os
import resource
import signal
import sys
from argparse import Namespace
from contextlib import suppress

from tracetune.basics.environment import users_environment
from tracetune.basics.errors import TracetuneError, UsageError


def record(given: Namespace) -> None:
    from tracetune.app import terminal
    from tracetune.recorder.options import Options
    from tracetune.recorder.recording import Recording

    counters = Options.counters if given.counters is None else tuple(filter(None, given.counters.split(",")))
    options = Options(given.rate, tuple(given.include), tuple(given.exclude), given.throttle, counters, given.buffer)
    progress = terminal.ProgressLine(given.output.name)
    try:
        recording = Recording(_words(given), given.output, options, progress=progress)
    finally:
        progress.clear()
    for problem in recording.problems:
        terminal.warn(problem)
    status = recording.run_in_place_of_us()
    try:
        recording.finish(progress)
        progress.clear()
        terminal.load(given.output, Namespace(columns=None, align_clocks=False), analyse=False)
        print(f"tracetune: recorded {given.output}", file=sys.stderr, flush=True)
    except TracetuneError as error:
        terminal.warn(str(error), level="error")
        status = status or 1
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core of ours would overwrite the program's
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status if status >= 0 else 128 - status)


def compile_instrumented(given: Namespace) -> None:
    from tracetune.recorder.building import INCLUDE
    from tracetune.recorder.compiling import instrumented_command

    if given.include_dir:
        print(INCLUDE)
        return
    if not (words := _words(given)):
        raise UsageError("name a compiler, as in: tracetune cc gcc -O2 app.c")
    command = instrumented_command(words, given.include, given.exclude)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvpe(command[0], command, users_environment())


def _words(given: Namespace) -> list[str]:
    return list(given.words[1:] if given.words[:1] == ["--"] else given.words)
