"""The tuner on Debian's programs, against a checklist, against OpenTuner, and against its own first release."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

from benchmarks.figures import Figure
from benchmarks.real_programs import REAL_PROGRAMS, unpack
from benchmarks.remeasure import speedups
from tracetune.tuning.experiments.experiment import Experiment, save_experiment, with_changes
from tracetune.tuning.results.database import Results
from tracetune.tuning.toolchain.compilers import find_compiler

_BUDGET_S = 120
_ROUNDS = 21
_FIRST_RELEASE = "10fbee3"
_WITH_RIVALS = ("lua", "lz4", "qhull", "bzip2")
_NOTICEABLE_GAIN = 1.02

_PROFILE = "-march=native -flto -fno-math-errno"
_ALLOCATOR = (
    "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=33554432"
    ":glibc.malloc.trim_threshold=4000000000:glibc.malloc.top_pad=67108864"
)


@dataclass
class _Outcome:
    summary: dict  # what `tune` printed
    wall_s: float
    measured: dict[str, float] = field(default_factory=dict)  # speed-ups over -O3, by who made the program
    checklist: float = 0.0
    candidates_of_first_release: int = 0
    opentuner_s: float = 0.0  # until it found its best


def run(sources: Path | None = None, only: Sequence[str] = ()) -> Iterator[Figure]:
    outcomes = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in only or REAL_PROGRAMS:
            program = REAL_PROGRAMS[name]
            folder = unpack(program.package, sources, Path(scratch))
            experiment = with_changes(Experiment(name, str(folder)), program.prepare(folder))
            outcomes[name] = _compare(experiment, Path(scratch))
            yield _figure_of(name, outcomes[name])
    yield from _overall(outcomes)


def _figure_of(name: str, outcome: _Outcome) -> Figure:
    summary = outcome.summary
    others = ", ".join(f"{maker} {speedup:.2f}" for maker, speedup in outcome.measured.items())
    detail = f"claimed {summary['speedup']:.2f}; {summary['candidates']} candidates in {outcome.wall_s:.0f} s; {others}"
    if outcome.opentuner_s:
        detail += f"; first release {outcome.candidates_of_first_release} candidates"
        detail += (
            f"; OpenTuner's best after {outcome.opentuner_s:.0f} s, ours as good after {_matched_s(outcome):.0f} s"
        )
    floor = None if name in _WITH_RIVALS else 1
    ratio = outcome.measured["ours"] / outcome.checklist
    return Figure(f"{name}: our speed-up / the checklist's", ratio, "×", floor, detail, at_least=True)


def _overall(outcomes: dict[str, _Outcome]) -> Iterator[Figure]:
    everything = list(outcomes.values())
    errors = [abs(outcome.summary["speedup"] / outcome.measured["ours"] - 1) for outcome in everything]
    yield Figure("worst error of a claimed speed-up", 100 * max(errors), "%", 10)
    yield Figure("longest wall time / budget", max(outcome.wall_s for outcome in everything) / _BUDGET_S, "×", 1.1)
    right, compared = (sum(each.summary["predictions"][key] for each in everything) for key in ("right", "compared"))
    if compared:
        yield Figure("predictions with the right sign", 100 * right / compared, "%", detail=f"of {compared}")

    rivalled = [outcome for name, outcome in outcomes.items() if name in _WITH_RIVALS]
    if not rivalled:
        return
    ours = geometric_mean(outcome.measured["ours"] for outcome in rivalled)
    checklist = geometric_mean(outcome.checklist for outcome in rivalled)
    detail = f"{ours:.3f}× / {checklist:.3f}×"
    yield Figure("our mean speed-up / the checklist's", ours / checklist, "×", 1, detail, at_least=True)

    judged = sum(outcome.summary["candidates"] for outcome in rivalled)
    judged_then = sum(outcome.candidates_of_first_release for outcome in rivalled)
    detail = f"{judged} / {judged_then}"
    yield Figure("candidates / the first release's", judged / judged_then, "×", 5, detail, at_least=True)

    # Where OpenTuner gained nothing, the baseline has reached its result already.
    gaining = [outcome for outcome in rivalled if outcome.measured["OpenTuner"] > _NOTICEABLE_GAIN]
    if gaining:
        ratio = sum(map(_matched_s, gaining)) / sum(outcome.opentuner_s for outcome in gaining)
        yield Figure("time to OpenTuner's result / its time", ratio, "×", 0.1, f"on {len(gaining)} programs")


def _matched_s(outcome: _Outcome) -> float:
    """When our search had built a version that, by its own runs, is as fast as OpenTuner's best."""
    goal = outcome.measured["OpenTuner"]
    trials = Results.find(outcome.summary["id"]).trials
    return next((trial.at_s for trial in trials if 1 / trial.cost >= goal), float("inf"))


def _compare(experiment: Experiment, scratch: Path) -> _Outcome:
    work = scratch / f"work-{experiment.name}"
    work.mkdir()
    file = work / "experiment.toml"
    save_experiment(experiment, file)

    began = time.monotonic()
    summary = _tracetune("tune", file, "--budget", _BUDGET_S)
    outcome = _Outcome(summary, wall_s=time.monotonic() - began)
    _tracetune("trial", summary["best"], "-o", work / "ours")
    environment = " ".join(f"{name}={shlex.quote(value)}" for name, value in summary["environment"].items())

    checklist = _checklist(experiment, work)
    programs = {"-O3": f"{work}/O3", **checklist, "ours": f"{environment} {work}/ours"}
    if experiment.name in _WITH_RIVALS:
        outcome.candidates_of_first_release = _candidates_of_first_release(file, scratch)
        script = Path(__file__).with_name("with_opentuner.py")
        subprocess.run([sys.executable, "-P", script, file, str(_BUDGET_S), "1", work], cwd=work, check=True)
        outcome.opentuner_s = json.loads((work / "best.json").read_text())["found_s"]
        programs["OpenTuner"] = f"{work}/opentuner"

    folder = shlex.quote(experiment.folder)
    commands = {
        maker: ["sh", "-c", f"cd {folder} && {program} {experiment.args} 2>/dev/null"]
        for maker, program in programs.items()
    }
    outcome.measured = speedups(commands, "-O3", _ROUNDS)
    del outcome.measured["-O3"]
    outcome.checklist = max(outcome.measured[column] for column in checklist)
    return outcome


def _tracetune(*arguments: object, **options) -> dict:
    command = [sys.executable, "-m", "tracetune", *map(str, arguments), "--format", "json"]
    return json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL, **options))


def _candidates_of_first_release(file: Path, scratch: Path) -> int:
    """Takes the release from this repository's history. Its count includes the baseline and a reference."""
    release = scratch / "first-release"
    if not release.exists():
        release.mkdir()
        archive = subprocess.check_output(["git", "archive", _FIRST_RELEASE], cwd=Path(__file__).parents[1])
        subprocess.run(["tar", "-x"], input=archive, cwd=release, check=True)
    environment = os.environ | {"TRACETUNE_HOME": str(release / "home")}
    return _tracetune("tune", file, "--budget", _BUDGET_S, "--no-traces", cwd=release, env=environment)["trials"] - 2


def _checklist(experiment: Experiment, work: Path) -> dict[str, str]:
    """Builds what an expert would try first, with nothing of tracetune's. Returns how to start each, and makes O3."""
    folder = Path(experiment.folder)
    sources = experiment.sources or [file.name for file in folder.glob("*.cxx") if "main" not in file.name]
    gcc = find_compiler("gcc", sources).command

    def build(name: str, compiler: str, flags: str) -> str:
        modules = work / f"modules-{name}"
        modules.mkdir(exist_ok=True)
        for_fortran = f"-J{modules}" if compiler == "gfortran" else ""
        command = f"{compiler} {experiment.cflags} -O3 -ffp-contract=off {flags} {for_fortran} {shlex.join(sources)}"
        subprocess.run(f"{command} -o {work / name} -lm", shell=True, cwd=folder, check=True, capture_output=True)
        return str(work / name)

    def with_profile() -> str:
        training = build("profile", gcc, f"{_PROFILE} -fprofile-generate")
        subprocess.run(f"{training} {experiment.args}", shell=True, cwd=folder, check=True, capture_output=True)
        return build("profile", gcc, f"{_PROFILE} -fprofile-use")

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        builds = {
            "profile": pool.submit(with_profile),
            "O3": pool.submit(build, "O3", gcc, ""),
            "native": pool.submit(build, "native", gcc, "-march=native -funroll-loops"),
        }
        if gcc != "gfortran":
            builds["Clang"] = pool.submit(build, "clang", find_compiler("clang", sources).command, "-march=native")
    programs = {name: future.result() for name, future in builds.items()}
    programs["allocator"] = f"{_ALLOCATOR} {programs.pop('O3')}"
    programs["both"] = f"{_ALLOCATOR} {programs['profile']}"
    return programs
