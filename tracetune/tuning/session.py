"""One experiment from its baseline to its traces. It can be stopped at any moment, and taken up again."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from tracetune.basics.cluster import connected
from tracetune.basics.errors import FileError, UsageError
from tracetune.basics.folders import is_temporary
from tracetune.basics.workers import worker_count
from tracetune.tuning.build.building import source_digest
from tracetune.tuning.experiments.experiment import Experiment, validate
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.knowledge import neighbours
from tracetune.tuning.measure.executors import ClusterCrew, Crew
from tracetune.tuning.measure.runner import Bench
from tracetune.tuning.measure.tracing import record_trial
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import BASELINE, RUNNING
from tracetune.tuning.running.commands import Control
from tracetune.tuning.search.proof import PROOF_BUILDS, PROOF_RUNS, Proof
from tracetune.tuning.search.racing import Lab
from tracetune.tuning.search.strategies.choosing import Chooser

Listener = Callable[[str, float], None]  # the step, and the share of the budget that is spent
_RUN_OVERHEAD_S = 0.004
_MOST_FOR_THE_PROOF = 0.55
_SMALLEST_BATCH = 4


def prepare(experiment: Experiment, resume: bool = True) -> Results:
    try:
        validate(experiment)
        space = Space(experiment)
        if constraint := space.broken({}):
            raise UsageError(f"the baseline, which has the first of each list, breaks the constraint {constraint.text}")
    except UsageError as error:
        raise FileError(experiment.name or "the experiment", str(error)) from None
    return Results.begin(space, resume)


@contextmanager
def bench_for(results: Results, control: Control) -> Iterator[Bench]:
    space = Space(results.experiment)
    if source_digest(space) != results.facts["source_hash"]:
        raise FileError(results.experiment.folder, f"the sources have changed since {results.id} began")
    if space.compiler.version != results.facts["compiler"]:
        raise FileError(
            space.compiler.command, f"{results.id} began with another compiler: {results.facts['compiler']}"
        )
    with results.claimed(), closing(Bench(space, results.folder, control)) as bench:
        yield bench


def carry_out(results: Results, control: Control, listener: Listener, record: bool = True, scheduler: str = "") -> None:
    search, step = results.experiment.search, "Building the baseline"

    def announce(now: str = "") -> None:
        nonlocal step
        listener(step := now or step, min(results.facts["spent_s"] / search.budget, 1))

    announce()
    with bench_for(results, control) as bench, _crew(bench, results, scheduler) as crew:
        lab = Lab(crew, results, announce)
        chooser = Chooser(bench.space, neighbours.suggestions(bench) if search.warm_start else [])
        results.conclude(None)
        # The first candidates build beside the baseline, on cores that would idle.
        bench.build_all([{}, *chooser.likely_first(0 if scheduler else worker_count() - 1)])
        try:
            run_s = sum(seconds + _RUN_OVERHEAD_S for seconds in bench.learn_baseline().values())
        except FileError:
            results.discard_if_empty()
            raise
        lab.enter([({}, "baseline")])
        homeless = "The home folder cannot be written, so the results will not be kept; set TRACETUNE_HOME."
        results.put(notes=[*bench.notes, *[homeless] * is_temporary(results.folder)])
        build_s = bench.build({}).seconds
        run_s += build_s * len(bench.datasets) * (search.objective == "compile_time")
        announce("Searching")
        until = search.budget - min(PROOF_RUNS * run_s + PROOF_BUILDS * build_s, _MOST_FOR_THE_PROOF * search.budget)
        _search(lab, chooser, until, (run_s + build_s / worker_count()) / crew.size)
        deadline = min(search.budget, lab.spent + PROOF_RUNS * run_s / 4) if control.hurried.is_set() else search.budget
        results.conclude(verdict := Proof(lab, deadline, run_s, announce).verdict())
        for number in dict.fromkeys([BASELINE, verdict.winner]) if record else ():
            announce("Recording traces")
            try:
                record_trial(bench, results, number)
            except FileError as error:
                results.put(notes=[*results.facts["notes"], f"Trial {number} has no trace: {error}"])
        try:
            neighbours.remember(bench, results)
        except FileError as error:
            results.put(notes=[*results.facts["notes"], f"The winner was not added to the knowledge: {error}"])


@contextmanager
def _crew(bench: Bench, results: Results, scheduler: str) -> Iterator[Crew]:
    if not scheduler:
        yield Crew(bench)
        return
    with connected(scheduler) as client, closing(ClusterCrew(bench, client, results.folder)) as crew:
        yield crew


def _search(lab: Lab, chooser: Chooser, until: float, trial_s: float) -> None:
    most = lab.bench.experiment.search.trials or float("inf")
    lab.race([each.number for each in lab.trials if each.status == RUNNING], until)
    while (lab.spent < until or len(lab.trials) == 1) and not lab.bench.control.hurried.is_set():
        in_time = max((until - lab.spent) / trial_s, 2)
        room = int(min(max(worker_count(), _SMALLEST_BATCH, 2 * lab.crew.size), most + 1 - len(lab.trials), in_time))
        if not (proposals := chooser.next_batch(lab.trials, lab.ranking(), room)):
            break
        lab.race(lab.enter(proposals), until)
    lab.second_chances(until if most == float("inf") else 0)
