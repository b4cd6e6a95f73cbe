"""What recording costs the program, against uftrace and EZTrace. Each program times its own work."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.figures import Figure
from tracetune.recorder.compiling import instrumented_command
from tracetune.recorder.options import Options
from tracetune.recorder.recording import Recording

PROGRAMS = Path(__file__).with_name("programs")
_CALLS, _TRIPS = 2_000_000, 100_000
_AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def run() -> Iterator[Figure]:
    if missing := [tool for tool in ("uftrace", "eztrace", "mpicc.openmpi") if not shutil.which(tool)]:
        sys.exit(f"{missing[0]} is missing; on Debian: sudo apt-get install uftrace eztrace libopenmpi-dev")
    with tempfile.TemporaryDirectory() as scratch:
        bench = _Bench(Path(scratch))

        work = bench.build("gcc", "work.c")
        plain, sampled = _rounds(41, lambda: bench.time([work]), lambda: bench.recorded([work], Options()))
        slower = 100 * (statistics.median(b / a for a, b in zip(plain, sampled, strict=True)) - 1)
        yield Figure("slowdown from sampling at 250 Hz", slower, "%", 3, f"median of {len(plain)} pairs")

        calls, exact, theirs = (bench.build("gcc", "calls.c", *each) for each in ([], ["exact"], ["-pg"]))
        times = _rounds(
            9,
            lambda: bench.time([calls, _CALLS]),
            lambda: bench.recorded([exact, _CALLS], Options(throttle=False)),
            lambda: bench.time(["uftrace", "record", "--no-libcall", theirs, _CALLS]),
        )
        yield _added("an exact event / uftrace's", times, 2 * _CALLS)

        launch, program = ["mpirun.openmpi", "-n", "2"], bench.build("mpicc.openmpi", "ping_pong.c")
        times = _rounds(
            9,
            lambda: bench.time([*launch, program, _TRIPS]),
            lambda: bench.recorded([*launch, program, _TRIPS], Options()),
            lambda: bench.time([*launch, "eztrace", "-t", "openmpi", program, _TRIPS]),
        )
        yield _added("added to a ping-pong / EZTrace's", times, _TRIPS)


def _rounds(count: int, *runs: Callable[[], float]) -> list[tuple[float, ...]]:
    return list(zip(*([each() for each in runs] for _ in range(count)), strict=True))


def _added(name: str, times: list[tuple[float, ...]], count: int) -> Figure:
    plain, ours, theirs = (statistics.median(each) / count * 1e9 for each in times)
    return Figure(name, (ours - plain) / (theirs - plain), "×", 0.6, f"{ours - plain:.0f} ns / {theirs - plain:.0f} ns")


class _Bench:
    def __init__(self, folder: Path) -> None:
        self._folder, self._runs = folder, folder / "runs"

    def build(self, compiler: str, source: str, variant: str = "") -> Path:
        program = self._folder / f"{Path(source).stem}{variant}"
        command = [compiler, "-O2", *[variant] * variant.startswith("-"), str(PROGRAMS / source), "-o", str(program)]
        subprocess.run(instrumented_command(command) if variant == "exact" else command, check=True)
        return program

    def time(self, command: list, environment: dict[str, str] | None = None) -> float:
        self._runs.mkdir(exist_ok=True)
        environment = (environment or dict(os.environ)) | _AS_ROOT
        output = subprocess.run(
            list(map(str, command)), cwd=self._runs, env=environment, check=True, capture_output=True, text=True
        )
        shutil.rmtree(self._runs)
        return next(float(line.split()[1]) for line in output.stdout.splitlines() if line.startswith("seconds"))

    def recorded(self, command: list, options: Options) -> float:
        self._runs.mkdir(exist_ok=True)
        recording = Recording(list(map(str, command)), self._runs / "trace.h5", options)
        return self.time(recording.command, recording.environment)
