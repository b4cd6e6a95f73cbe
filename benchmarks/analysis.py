"""The analyses that read all of a trace, against otf2-print reading it and doing nothing."""

import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import tracetune
from benchmarks.figures import Figure
from benchmarks.load import TRACETUNE, first_command, reference_command, seconds
from benchmarks.timing import time_ratio
from tracetune.saved_views import panes
from tracetune.saved_views.binding import bind
from tracetune.saved_views.view import View
from tracetune.traces.trace import Trace

_ROUNDS = 5
_FORMULA = "time / visits where useful and duration > 20us"
_TEN_SECONDS_OF_PYTHON = """
import ast, itertools, pathlib, time
for source in itertools.cycle(pathlib.Path(ast.__file__).parent.glob("*.py")):
    compile(ast.unparse(ast.parse(source.read_bytes())), source, "exec")
    if time.process_time() > 10:
        break
"""


def run(anchor: Path) -> Iterator[Figure]:
    yield first_command("findings", anchor, 2.5)
    yield _analysis("histogram of bursts", anchor, lambda trace: panes.burst_histogram(bind(View(), trace)))
    yield _analysis("scatter of bursts", anchor, lambda trace: panes.burst_scatter(bind(View(), trace)))
    yield _analysis("formula by call path", anchor, lambda trace: tracetune.profile(trace, _FORMULA, "callpath"))
    yield _findings_of_a_recording()


def _analysis(name: str, anchor: Path, analyse: Callable[[Trace], object]) -> Figure:
    # Each round gets the trace newly opened, so that nothing is remembered.
    traces = [tracetune.open_trace(anchor) for _ in range(_ROUNDS)]
    return time_ratio(
        f"{name} / otf2-print --silent",
        lambda: analyse(traces.pop()),
        lambda: seconds(reference_command(anchor)),
        _ROUNDS,
        limit=1,
    )


def _findings_of_a_recording() -> Figure:
    """The whole command, on a recording of a large real program: this Python, compiling its own library."""
    with tempfile.TemporaryDirectory(prefix="tracetune-bench-") as folder:
        trace = Path(folder) / "python.h5"
        seconds([*TRACETUNE, "record", "-o", trace, "--", sys.executable, "-c", _TEN_SECONDS_OF_PYTHON])
        seconds([*TRACETUNE, "findings", trace])  # compiles
        times = [seconds([*TRACETUNE, "findings", trace]) for _ in range(_ROUNDS)]
    return Figure("findings on a ten-second recording", statistics.median(times), " s", 3)
