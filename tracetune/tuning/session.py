"""One experiment, from its baseline to its traces. It can be stopped at any moment, and resumed."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from tracetune.basics.cluster import connected
from tracetune.basics.errors import FileError, UsageError
from tracetune.basics.folders import is_temporary
from tracetune.basics.progress import Progress
from tracetune.basics.workers import worker_count
from tracetune.tuning.build.source_digest import source_digest
from tracetune.tuning.experiments.experiment import Experiment, validate
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.knowledge import neighbours
from tracetune.tuning.measure.cluster import ClusterExecutor
from tracetune.tuning.measure.executors import Executor, LocalExecutor
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.measure.tracing import record_trial
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import BASELINE
from tracetune.tuning.running.commands import Control
from tracetune.tuning.search.racing import Racer
from tracetune.tuning.search.searching import search_and_prove
from tracetune.tuning.search.strategies.choosing import Chooser
from tracetune.tuning.search.strategies.history import Proposal

_RUN_OVERHEAD_S = 0.004  # for starting a run and checking its output
_NO_HOME = "The home folder cannot be written, so the results will not be kept; set TRACETUNE_HOME."


def prepare(experiment: Experiment, resume: bool = True) -> Results:
    """Checks an experiment, and returns the results to carry it out into: new ones, or those it left unfinished."""
    try:
        validate(experiment)
        space = Space(experiment)
        if constraint := space.broken_constraint({}):
            raise UsageError(f"the baseline, which has the first of each list, breaks the constraint {constraint.text}")
    except UsageError as error:
        raise FileError(experiment.name or "the experiment", str(error)) from None
    return Results.begin(space, resume=resume)


@contextmanager
def runner_for(results: Results, control: Control) -> Iterator[Runner]:
    """Yields a runner for a stored experiment, provided that new runs would be comparable with the stored ones."""
    space = Space(results.experiment)
    if source_digest(space) != results.facts["source_hash"]:
        raise FileError(results.experiment.folder, f"the sources have changed since {results.id} began")
    first_compiler = results.facts["compiler"]
    if space.compiler.version != first_compiler:
        raise FileError(space.compiler.command, f"{results.id} began with another compiler: {first_compiler}")
    with results.claimed(), closing(Runner(space, results.folder, control)) as runner:
        yield runner


def carry_out(results: Results, control: Control, progress: Progress, record: bool = True, scheduler: str = "") -> None:
    """Searches, proves the winner, and stores the verdict. `progress` gets the share of the budget that is spent."""
    announcer = _Announcer(results, progress)
    announcer.begin("Building the baseline")
    with runner_for(results, control) as runner, _executor(runner, results, scheduler) as executor:
        racer = Racer(runner.space, executor, results, on_change=announcer.repeat)
        suggestions = neighbours.suggestions(runner) if results.experiment.search.warm_start else []
        chooser = Chooser(runner.space, suggestions)
        results.conclude(None)

        # The first candidates build beside the baseline, on cores that would be idle.
        idle_cores = 0 if scheduler else worker_count() - 1
        runner.build_all([{}, *chooser.likely_first(idle_cores)])
        run_s = _time_baseline(runner, results)
        racer.enter([Proposal({}, "baseline")])
        results.put(notes=runner.notes.copy())
        if is_temporary(results.folder):
            results.add_note(_NO_HOME)

        build_s = runner.build({}).seconds
        verdict = search_and_prove(racer, chooser, run_s=run_s, build_s=build_s, announce=announcer.begin)
        results.conclude(verdict)

        if record:
            for number in sorted({BASELINE, verdict.winner}):
                announcer.begin("Recording traces")
                _try_to_record(runner, results, number)
        try:
            neighbours.remember(runner, results)
        except FileError as error:
            results.add_note(f"The winner was not added to the knowledge: {error}")


class _Announcer:
    """Reports the present step, with the share of the budget that is spent."""

    def __init__(self, results: Results, progress: Progress) -> None:
        self._results = results
        self._progress = progress
        self._budget_s = results.experiment.search.budget
        self._step = ""

    def begin(self, step: str) -> None:
        self._step = step
        self.repeat()

    def repeat(self) -> None:
        self._progress(self._step, min(self._results.facts["spent_s"] / self._budget_s, 1))


@contextmanager
def _executor(runner: Runner, results: Results, scheduler: str) -> Iterator[Executor]:
    if not scheduler:
        yield LocalExecutor(runner)
        return
    with connected(scheduler) as client, closing(ClusterExecutor(runner, client, results.folder)) as executor:
        yield executor


def _time_baseline(runner: Runner, results: Results) -> float:
    """Has the runner learn the baseline's output, and returns the time of one measurement on all datasets."""
    try:
        seconds_by_dataset = runner.learn_baseline()
    except FileError:
        results.discard_if_empty()
        raise
    overhead_s = _RUN_OVERHEAD_S
    if runner.experiment.search.objective == "compile_time":
        overhead_s += runner.build({}).seconds  # every measurement builds again
    return sum(seconds + overhead_s for seconds in seconds_by_dataset.values())


def _try_to_record(runner: Runner, results: Results, number: int) -> None:
    try:
        record_trial(runner, results, number)
    except FileError as error:
        results.add_note(f"Trial {number} has no trace: {error}")
