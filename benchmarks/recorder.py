"""What recording costs the program, against uftrace and EZTrace. Each program times its own work."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure
from tracetune.recorder.compiling import instrumented_command
from tracetune.recorder.options import Options
from tracetune.recorder.recording import Recording

PROGRAMS = Path(__file__).with_name("programs")
_CALLS = 2_000_000
_ROUND_TRIPS = 100_000
_AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def run() -> Iterator[Figure]:
    for tool in ("uftrace", "eztrace", "mpicc.openmpi"):
        if not shutil.which(tool):
            sys.exit(f"{tool} is missing; on Debian: sudo apt-get install uftrace eztrace libopenmpi-dev")
    with tempfile.TemporaryDirectory() as scratch:
        yield _sampling(Path(scratch))
        yield _sampling_python()
        yield _exact_calls(Path(scratch))
        yield _probes(Path(scratch))
        yield _messages(Path(scratch))


def _sampling(folder: Path) -> Figure:
    program = _build("gcc", "work.c", folder / "work")
    return _slowdown("slowdown from sampling at 250 Hz", [program], most_percent=3)


def _sampling_python() -> Figure:
    return _slowdown("the same for Python", [sys.executable, str(PROGRAMS / "work.py")], most_percent=5)


def _slowdown(name: str, command: list[str], most_percent: float) -> Figure:
    plain, sampled = _take_turns(41, partial(_time, command), partial(_time, command, Options()))
    ratios = [sampled_s / plain_s for plain_s, sampled_s in zip(plain, sampled, strict=True)]
    percent = 100 * (statistics.median(ratios) - 1)
    return Figure(name, percent, "%", most_percent, f"median of {len(ratios)} pairs")


def _exact_calls(folder: Path) -> Figure:
    plain = _build("gcc", "calls.c", folder / "calls")
    ours = _build("gcc", "calls.c", folder / "calls-exact", exact=True)
    theirs = _build("gcc", "calls.c", folder / "calls-pg", "-pg")
    times = _take_turns(
        9,
        partial(_time, [plain, str(_CALLS)]),
        partial(_time, [ours, str(_CALLS)], Options(throttle=False)),
        partial(_time, ["uftrace", "record", "--no-libcall", theirs, str(_CALLS)]),
    )
    return _cost_ratio("an exact event / uftrace's", times, events=2 * _CALLS)


def _probes(folder: Path) -> Figure:
    command = [_build("gcc", "calls.c", folder / "calls"), str(_CALLS)]
    times = _take_turns(
        9,
        partial(_time, command),
        partial(_time, command, Options(trace=("tiny",))),
        partial(_time, ["uftrace", "record", "--no-libcall", "--patch", "tiny", *command]),
    )
    return _cost_ratio("a probe's event / uftrace's dynamic one", times, events=2 * _CALLS, target=1)


def _messages(folder: Path) -> Figure:
    mpirun = ["mpirun.openmpi", "-n", "2"]
    command = [_build("mpicc.openmpi", "ping_pong.c", folder / "ping_pong"), str(_ROUND_TRIPS)]
    times = _take_turns(
        9,
        partial(_time, [*mpirun, *command]),
        partial(_time, [*mpirun, *command], Options()),
        partial(_time, [*mpirun, "eztrace", "-t", "openmpi", *command]),
    )
    return _cost_ratio("added to a ping-pong / EZTrace's", times, events=_ROUND_TRIPS)


def _take_turns(rounds: int, *runs: Callable[[], float]) -> list[list[float]]:
    """Returns the times of each run. They alternate, so that a change in the machine's speed hits all alike."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(rounds):
        for measure, samples in zip(runs, times, strict=True):
            samples.append(measure())
    return times


def _cost_ratio(name: str, times: list[list[float]], events: int, target: float = 0.6) -> Figure:
    """Compares what we add to an event with what the other tool adds. `times` is of the plain run, ours and theirs."""
    plain_ns, ours_ns, theirs_ns = (statistics.median(samples) / events * 1e9 for samples in times)
    our_cost = ours_ns - plain_ns
    their_cost = theirs_ns - plain_ns
    return Figure(name, our_cost / their_cost, "×", target, f"{our_cost:.0f} ns / {their_cost:.0f} ns")


def _build(compiler: str, source: str, program: Path, *flags: str, exact: bool = False) -> str:
    command = [compiler, "-O2", *flags, str(PROGRAMS / source), "-o", str(program)]
    subprocess.run(instrumented_command(command) if exact else command, check=True)
    return str(program)


def _time(command: list[str], options: Options | None = None) -> float:
    """Runs the command, recorded if there are options, and returns the seconds that it prints."""
    with tempfile.TemporaryDirectory() as folder:
        environment = dict(os.environ)
        if options:
            recording = Recording(command, Path(folder, "trace.h5"), options)
            command = recording.command
            environment = recording.environment
        output = subprocess.run(
            command, cwd=folder, env=environment | _AS_ROOT, check=True, capture_output=True, text=True
        )
    return next(float(line.split()[1]) for line in output.stdout.splitlines() if line.startswith("seconds"))
