"""What tracetune does on a terminal: output, warnings, the progress bar and exit statuses."""

import signal
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, Self

from tracetune.basics.cluster import scheduler_for
from tracetune.writers import sheets

if TYPE_CHECKING:
    from tracetune.traces.trace import Trace

_BAR_DELAY_S = 0.4  # Work that ends sooner than this shows no bar.
_BAR_WIDTH = 24
_SUBJECT_WIDTH = 30
_LINE_WIDTH = 79
_ERASE_LINE = "\r\033[K"


Transcript = list[tuple[bool, str]]  # whether each text was a warning, and the text
_transcripts: list[Transcript] = []


@contextmanager
def transcript() -> Iterator[Transcript]:
    """Notes all output and all warnings meanwhile."""
    _transcripts.append([])
    try:
        yield _transcripts[-1]
    finally:
        _transcripts.pop()


def write(text: str) -> None:
    """Writes to standard output.

    Files and pipes get UTF-8 whatever the locale. A terminal gets question marks for what it cannot show.
    """
    with suppress(AttributeError):  # A stream that stands in for sys.stdout may lack `reconfigure`.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="replace")  # type: ignore[union-attr]
    sys.stdout.write(text)
    sys.stdout.flush()
    for printed in _transcripts:
        printed.append((False, text))


def warn(message: str, level: str = "warning") -> None:
    print(f"tracetune: {level}: {sheets.printable(message)}", file=sys.stderr)
    for printed in _transcripts:
        printed.append((True, message))


def treat_sigterm_like_ctrl_c() -> None:
    """A batch system ends a job with SIGTERM. We then clean up after the user's program before we exit."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def status_after_signal(number: int) -> int:
    """Returns the exit status that shells report for a process that this signal killed."""
    return 128 + number


def exit_like_program(status: int) -> NoReturn:
    """Exits with the status of a user's program, which is -N if signal N killed it."""
    sys.exit(status if status >= 0 else status_after_signal(-status))


class ProgressLine:
    """A progress callback that draws a bar on standard error. As a context manager, it erases the bar at the end.

    If standard error is no terminal, it only announces the one-off compiling, which would otherwise look like a hang.
    """

    def __init__(self, subject: str = "") -> None:
        self._subject = sheets.printable(subject)[-_SUBJECT_WIDTH:]
        self._began = time.monotonic()
        self._has_drawn = False
        self._has_announced = False

    def __call__(self, step: str, fraction: float) -> None:
        if not sys.stderr.isatty():
            if step.startswith("Compiling") and not self._has_announced:
                print(f"tracetune: {step}…", file=sys.stderr, flush=True)
                self._has_announced = True
        elif time.monotonic() - self._began > _BAR_DELAY_S:
            bar = ("━" * round(fraction * _BAR_WIDTH)).ljust(_BAR_WIDTH, "·")
            line = f"{bar} {step}: {self._subject}"
            print(_ERASE_LINE + line[:_LINE_WIDTH], end="", file=sys.stderr, flush=True)
            self._has_drawn = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()

    def clear(self) -> None:
        if self._has_drawn:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)


def load(path: Path, args: Namespace, analyse: bool = True, warnings: bool = True) -> "Trace":
    """Opens a trace behind a progress bar, and prints its warnings unless `warnings` is false.

    `args` must have `columns` and `align_clocks`, and may have `scheduler` and `workers`. The time spent waiting for a
    conversion is used to import the analyses, and with `analyse` to load their kernels too.
    """
    from tracetune.readers.opening import open_trace

    progress = ProgressLine(path.name)

    def prepare_analyses() -> None:
        import tracetune.analyses.sheets.reports
        import tracetune.traces.store.reading  # noqa: F401
        from tracetune.basics.kernels import load_kernels

        if analyse:
            load_kernels(progress)

    with progress, scheduler_for(getattr(args, "scheduler", None), getattr(args, "workers", None)) as scheduler:
        trace = open_trace(path, progress, prepare_analyses, args.columns, scheduler)
        prepare_analyses()  # A trace that needed no conversion has not called it yet.
        if args.align_clocks:
            from tracetune.analyses.replay.clocks import aligned

            trace = aligned(trace, progress)
        if scheduler and analyse:
            from tracetune.analyses.waits.on_cluster import find_waits_on

            progress("Finding waits", 0.0)
            find_waits_on(scheduler, trace)

    if warnings:
        for warning in trace.header.warnings:
            warn(f"{path}: {warning}")
    return trace
