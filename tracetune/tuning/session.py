"""One experiment, from its baseline to its traces. It can be stopped at any moment, and resumed."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from tracetune.basics.cluster import connected
from tracetune.basics.errors import FileError, UsageError
from tracetune.basics.folders import is_temporary
from tracetune.basics.progress import Progress
from tracetune.readers.opening import open_trace
from tracetune.tuning.build.source_digest import source_digest
from tracetune.tuning.diagnosis.advising import TraceAdvisor
from tracetune.tuning.diagnosis.changes import changes_between
from tracetune.tuning.experiments.experiment import Experiment, validate
from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.knowledge import neighbours
from tracetune.tuning.measure.cluster import ClusterExecutor
from tracetune.tuning.measure.executors import Executor, LocalExecutor
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.measure.tracing import Tracer
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.statistics import SAME
from tracetune.tuning.results.trials import BASELINE, Verdict
from tracetune.tuning.running.commands import Control
from tracetune.tuning.search.leads import Lead
from tracetune.tuning.search.racing import Racer
from tracetune.tuning.search.schedule import ROBUST_PAIRS, Schedule
from tracetune.tuning.search.searching import search_and_prove
from tracetune.tuning.search.strategies.history import Proposal

_RUN_OVERHEAD_S = 0.004  # for starting a run and checking its output
_LONGEST_OVERRUN_S = 15.0  # an experiment that needs no more than this beyond its budget says so, and goes on
_SHORT_BUDGET_S = 20.0
_LARGEST_SHARE_FOR_A_TRACE = 0.35  # of the time that is left, if the trace is not kept
_NOT_DIAGNOSED = "The baseline was not diagnosed, so only the usual remedies were candidates."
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


def carry_out(
    results: Results,
    control: Control,
    progress: Progress,
    record: bool = True,
    scheduler: str = "",
    given: Settings | None = None,
) -> None:
    """Diagnoses, searches, proves the winner, and stores the verdict.

    The budget is spent from when `control` was made, and `progress` gets the share of it that is gone. A `given`
    version was found in another way. It gets the time that its proof needs, whatever the budget.
    """
    announcer = _Announcer(results, progress)
    announcer.begin("Building the baseline" if results.experiment.is_built else "Running the baseline")
    with runner_for(results, control) as runner, _executor(runner, results, scheduler) as executor:
        racer = Racer(runner.space, executor, results, on_change=announcer.repeat, began_s=control.began_s)
        results.conclude(None)
        racer.expect_runs_of(_time_baseline(runner, results))
        racer.enter([Proposal({}, "baseline")])
        results.put(notes=runner.verifier.notes, checked=runner.verifier.compared, budget_needed_s=None, why=[])
        if is_temporary(results.folder):
            results.add_note(_NO_HOME)

        tracer = Tracer(runner, results, keeps_traces=record)
        schedule = Schedule(racer, results.experiment.search.budget, closing_s=tracer.seconds if record else 0.0)
        if given:
            racer.enter([Proposal(given, "given")])
            _allow_for_proof(schedule, results)
        if given or _can_go_on(schedule, results, recording_s=schedule.closing_s):
            _search(racer, schedule, runner, tracer, announcer, builds_here=not scheduler)
            if record:
                announcer.begin("Recording the winner")
                _explain(results, tracer)
            _remember(runner, results)
        else:
            results.conclude(Verdict(BASELINE, False, 0, SAME, SAME, None, {}, [], lacked_time=True))
        results.put(spent_s=racer.spent_s)


class _Announcer:
    """Reports the present step, with the share of the budget that is spent."""

    def __init__(self, results: Results, progress: Progress) -> None:
        self.results = results
        self._progress = progress
        self._budget_s = results.experiment.search.budget
        self._step = ""

    def begin(self, step: str) -> None:
        self._step = step
        self.repeat()

    def repeat(self) -> None:
        self._progress(self._step, min(self.results.facts["spent_s"] / self._budget_s, 1))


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
        seconds_by_dataset = runner.learn_baseline(within_s=runner.experiment.search.budget + _LONGEST_OVERRUN_S)
    except FileError:
        results.discard_if_empty()
        raise
    overhead_s = _RUN_OVERHEAD_S
    if runner.experiment.search.objective == "compile_time":
        overhead_s += runner.build({}).seconds  # every measurement builds again
    return sum(seconds + overhead_s for seconds in seconds_by_dataset.values())


def _allow_for_proof(schedule: Schedule, results: Results) -> None:
    needed_s = schedule.racer.spent_s + 2 * schedule.closing_s + 2 * ROBUST_PAIRS * schedule.pair_s(BASELINE)
    if needed_s > schedule.budget_s:
        results.add_note(f"The proof takes about {needed_s - schedule.budget_s:.0f} s more than the budget has left.")
        schedule.budget_s = needed_s


def _can_go_on(schedule: Schedule, results: Results, *, recording_s: float) -> bool:
    """If the budget cannot hold, this notes one that would. It then takes that, unless that is much more."""
    budget_s = schedule.budget_s
    build_s = results.trials[BASELINE].compile_time or 0.0
    least_s, enough_s = (seconds + recording_s for seconds in schedule.needs(build_s))
    if least_s <= budget_s:
        return True

    needed_s = math.ceil(enough_s)
    goes_on = needed_s <= budget_s + _LONGEST_OVERRUN_S
    advice = f"It takes about {needed_s} s." if goes_on else f"Give it --budget {needed_s} or more, or a smaller input."
    results.put(budget_needed_s=needed_s)
    results.add_note(
        f"A budget of {results.experiment.search.budget:g} s is too short to try and prove anything. {advice}"
    )
    schedule.budget_s = needed_s
    return goes_on


def _search(
    racer: Racer, schedule: Schedule, runner: Runner, tracer: Tracer, announcer: _Announcer, *, builds_here: bool
) -> None:
    results = announcer.results
    announcer.begin("Recording the baseline")

    def allow_for_setting_up(seconds: float) -> None:
        if seconds >= 1 and results.experiment.search.budget < _SHORT_BUDGET_S:
            schedule.budget_s += seconds
            results.add_note(f"Setting up the recorder took {seconds:.0f} s, on top of this short budget.")

    tracer.on_setting_up = allow_for_setting_up
    _, enough_s = schedule.needs(results.trials[BASELINE].compile_time or 0.0)
    if tracer.keeps_traces:
        tracer.trace_of(BASELINE)
        schedule.closing_s = tracer.seconds
    else:
        tracer.is_allowed = lambda: tracer.seconds < _LARGEST_SHARE_FOR_A_TRACE * schedule.left_s

    suggestions = neighbours.suggestions(runner) if results.experiment.search.warm_start else []
    advisor = TraceAdvisor(runner, tracer, suggestions, builds_here=builds_here)
    verdict, untried = search_and_prove(racer, schedule, announcer.begin, advisor, suggestions)

    later_notes = [note for note in runner.verifier.notes if note not in results.facts["notes"]]
    if advisor.lacks_diagnosis:
        later_notes.append(_NOT_DIAGNOSED)
    if verdict.lacked_time and schedule.trials_left > 0:
        results.put(budget_needed_s=math.ceil(max(enough_s + 2 * tracer.seconds, 2 * schedule.budget_s)))
    results.put(
        notes=[*results.facts["notes"], *later_notes],
        checked=runner.verifier.compared,
        findings=[{"kind": finding.kind, "title": finding.title} for finding in advisor.findings],
        untried=list({lead.text: _as_record(lead) for lead in untried}.values()),
    )
    if results.experiment.generate:
        folder = runner.build(results.trials[verdict.winner].settings).generated
        results.put(generated={name: f"{folder}/{name}" for name in results.experiment.generate})
    results.conclude(verdict)


def _as_record(lead: Lead) -> dict[str, Any]:
    return {"remedy": lead.text, "reason": lead.obstacle, "might_gain": lead.might_gain, "cause": lead.cause or None}


def _explain(results: Results, tracer: Tracer) -> None:
    verdict = results.verdict
    assert verdict
    traces = [tracer.trace_of(number) for number in (BASELINE, verdict.winner)]
    if verdict.improved and traces[0] and traces[1]:
        first_dataset = next(iter(verdict.datasets.values()))
        before_s = first_dataset["baseline_s"]
        after_s = before_s / first_dataset["speedup"]
        results.put(
            why=changes_between(open_trace(traces[0]), open_trace(traces[1]), before_s=before_s, after_s=after_s)
        )


def _remember(runner: Runner, results: Results) -> None:
    try:
        neighbours.remember(runner, results)
    except FileError as error:
        results.add_note(f"The winner was not added to the knowledge: {error}")
