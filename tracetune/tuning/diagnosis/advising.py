"""The advisor of a real search. It records a version, and takes its advice from the findings and the hot code."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.code.samples import sampled_time
from tracetune.analyses.findings import search
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.selection.selection import Scope
from tracetune.basics.errors import FileError
from tracetune.readers.opening import open_trace
from tracetune.tuning.diagnosis import usual_remedies
from tracetune.tuning.diagnosis.hot_code import HotCode, hot_code
from tracetune.tuning.diagnosis.predicting import CodeReading, Predictor
from tracetune.tuning.diagnosis.symptoms import Symptoms, symptoms_of
from tracetune.tuning.diagnosis.translating import lead_for, on_hot_files, remedy_from_text
from tracetune.tuning.experiments.settings import COMPILER, HOT_FILES, Settings, file_of, hot_files_in
from tracetune.tuning.experiments.strategy_table import AUTO
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.measure.tracing import Tracer
from tracetune.tuning.results.trials import BASELINE, Trial
from tracetune.tuning.search.leads import FINDING, SUGGESTED, VERSION, Advisor, Lead, Screening
from tracetune.tuning.toolchain.compilers import PGO

_LEAST_FILE_SHARE = 0.004  # of the time, for a file to be hot
_LEAST_KNOWN_SHARE = 0.95  # of the time that the hot files or functions must hold, before the others are ignored
_LARGEST_SHARE_OF_BUILD = 0.75  # for the hot files; above it, rebuilding only those saves too little
_LEAST_SHARE_FOR_OWN_FLAGS = 0.1
_MOST_FILES_WITH_OWN_FLAGS = 4
_PROMISE_OF_USERS_IDEA = 0.2
_PROMISE_OF_SUGGESTION = 0.15
_LARGEST_GAIN_SHARE = 0.99


@dataclass
class _Diagnosis:
    """The defaults stand for a version that was not recorded."""

    findings: list[Finding] = field(default_factory=list)
    symptoms: Symptoms = field(default_factory=Symptoms)
    hot: HotCode | None = None
    has_trace: bool = False


class TraceAdvisor(Advisor):
    def __init__(self, runner: Runner, tracer: Tracer, suggestions: list[Settings], *, builds_here: bool) -> None:
        """On a cluster the candidates are not built here, and so their code cannot be read."""
        self._runner = runner
        self._space = runner.space
        self._tracer = tracer
        self._suggestions = suggestions
        self._builds_here = builds_here
        self._diagnoses: dict[int, _Diagnosis] = {}  # by trial
        self._predictor: Predictor | None = None
        self._readings: dict[int, CodeReading | None] = {}  # by trial
        self._known_code: set[tuple[str, str]] = set()

        experiment = runner.experiment
        has_versions = any(map(self._space.is_version, self._space.dimensions)) or bool(experiment.space.more_flags)
        is_only_versions = experiment.space.flags == "none" and (has_versions or bool(experiment.space.remedies))
        has_own_search = experiment.space.passes or experiment.space.groups or experiment.space.model
        self._is_steering = experiment.search.strategy == AUTO and not has_own_search
        self._seeks_remedies = self._is_steering and experiment.is_about_speed and not is_only_versions
        self._varies_flags = experiment.is_built and experiment.space.flags != "none"

    @property
    def findings(self) -> list[Finding]:
        """Those of the baseline, if it was diagnosed."""
        return self._diagnoses[BASELINE].findings if BASELINE in self._diagnoses else []

    @property
    def lacks_diagnosis(self) -> bool:
        return BASELINE in self._diagnoses and not self._diagnoses[BASELINE].has_trace and self._seeks_remedies

    def leads(self, trial: Trial) -> list[Lead]:
        leads = self._asked_for() if trial.number == BASELINE else []
        if trial.number == BASELINE and self._is_steering:
            leads += self._users_versions()
        if not self._seeks_remedies:
            return leads
        diagnosis = self._diagnose(trial)
        hot_files = self._hot_files(trial)
        found = [lead for finding in diagnosis.findings for lead in self._leads_of(finding)]
        if trial.number == BASELINE:
            for place, settings in enumerate(self._suggestions, 1):
                found.append(
                    self._lead(self._space.normal(settings), SUGGESTED, _PROMISE_OF_SUGGESTION / math.sqrt(place))
                )
            found += usual_remedies.for_the_run(self._space, diagnosis.symptoms)
            if self._varies_flags:
                has_one = len(hot_files) == 1
                found += usual_remedies.for_the_build(self._space, diagnosis.symptoms, has_one_hot_file=has_one)
        leads += [on_hot_files(lead, self._space, hot_files) for lead in found]
        return [lead for lead in leads if lead.settings or lead.obstacle]

    def files_to_vary(self, trial: Trial) -> list[str]:
        if not (self._seeks_remedies and self._varies_flags) or not self._hot_files_are_known():
            return []
        hot = self._diagnoses[BASELINE].hot
        assert hot
        if len(self._runner.build({}).effort.by_file) < 2:
            return []
        files = [file for file, share in hot.files.items() if share >= _LEAST_SHARE_FOR_OWN_FLAGS]
        return files[:_MOST_FILES_WITH_OWN_FLAGS] or list(hot.files)[:1]

    def screen(self, parent: Trial, candidates: list[Trial]) -> list[Screening]:
        can_screen = self._builds_here and self._runner.experiment.is_about_speed and len(self._runner.datasets) == 1
        comparable = [trial for trial in candidates if self._version_of(trial) == self._version_of(parent)]
        if not (can_screen and comparable and self._has_predictor(parent)):
            return [Screening()] * len(candidates)

        assert self._predictor
        unread = [trial for trial in [parent, *comparable] if trial.number not in self._readings]
        programs = [self._runner.build(trial.settings).program for trial in unread]
        with self._runner.control.machine(alone=False), ThreadPoolExecutor(self._runner.cores) as pool:
            readings = pool.map(self._predictor.read, programs)
            self._readings.update(zip((trial.number for trial in unread), readings, strict=True))
        return [self._screening(parent, trial) if trial in comparable else Screening() for trial in candidates]

    def diagnosis_s(self, trial: Trial) -> float:
        return 0.0 if self._predictor or trial.number in self._diagnoses else self._tracer.seconds

    def _diagnose(self, trial: Trial) -> _Diagnosis:
        if trial.number not in self._diagnoses:
            self._diagnoses[trial.number] = _Diagnosis()
            if trace_file := self._tracer.trace_of(trial.number):
                self._diagnoses[trial.number] = self._diagnosis_from(trace_file, trial)
        return self._diagnoses[trial.number]

    def _diagnosis_from(self, trace_file: Path, trial: Trial) -> _Diagnosis:
        try:
            trace = open_trace(trace_file)
        except FileError:
            return _Diagnosis()
        time = sampled_time(Profile(trace, Scope()))
        hot = None
        if self._runner.experiment.is_built:
            hot = hot_code(time, self._runner.build(trial.settings), Path(self._runner.experiment.folder))
        findings = [finding for finding in search.findings([(trace, Scope())]) if finding.remedies and finding.gain_s]
        return _Diagnosis(findings, symptoms_of(time), hot, has_trace=True)

    # Leads

    def _asked_for(self) -> list[Lead]:
        """The experiment's own `remedies` keep their order."""
        texts = self._space.experiment.space.remedies
        return [
            lead_for(remedy_from_text(text), self._space, source=FINDING, promise=1 / place)
            for place, text in enumerate(texts, 1)
        ]

    def _leads_of(self, finding: Finding) -> list[Lead]:
        """A finding's remedies are ordered best first. Of those that only the programmer can try, one is listed."""
        family = self._space.compiler.family
        remedies = [remedy for remedy in finding.remedies if not remedy.compilers or family in remedy.compilers]
        if not self._varies_flags and self._space.experiment.is_built:
            remedies = [remedy for remedy in remedies if not remedy.flags]
        by_hand = [remedy for remedy in remedies if not remedy.can_be_tried]
        share = min(finding.gain_share or 0.0, _LARGEST_GAIN_SHARE)
        leads = []
        for place, remedy in enumerate([remedy for remedy in remedies if remedy.can_be_tried] + by_hand[:1], 1):
            lead = lead_for(remedy, self._space, source=FINDING, promise=share / math.sqrt(place))
            leads.append(replace(lead, cause=finding.title, might_gain=1 / (1 - share)))
        return leads

    def _users_versions(self) -> list[Lead]:
        """Each choice that the experiment lists, alone. The later ones of a long list are left to the blind search."""
        leads = []
        for name, dimension in self._space.dimensions.items():
            if self._space.is_version(name) or not self._space.changes_compilation({name: ""}):
                for place, choice in enumerate(dimension.choices[1:], 1):
                    leads.append(self._lead({name: choice}, VERSION, _PROMISE_OF_USERS_IDEA / place))
        return leads

    def _lead(self, settings: Settings, source: str, promise: float) -> Lead:
        return Lead(settings=settings, text=" ".join(self._space.labels(settings)), source=source, promise=promise)

    # Hot files

    def _hot_files_are_known(self) -> bool:
        """Another dataset, or other sources, may spend their time elsewhere."""
        hot = self._diagnoses[BASELINE].hot
        has_other_code = {"sources", "revision", COMPILER} & self._space.dimensions.keys()
        is_one_run = len(self._runner.datasets) == 1 and not has_other_code
        return is_one_run and hot is not None and sum(hot.files.values()) >= _LEAST_KNOWN_SHARE

    def _hot_files(self, trial: Trial) -> list[str]:
        """Returns the files that a remedy is worth rebuilding, or none if that is nearly all."""
        has_flags_for_all = self._space.changes_compilation(trial.settings) and not hot_files_in(trial.settings)
        if not self._hot_files_are_known() or has_flags_for_all:
            return []
        shares = [self._diagnoses[number].hot for number in {BASELINE, trial.number}]
        files = {file for hot in shares if hot for file, share in hot.files.items() if share >= _LEAST_FILE_SHARE}
        by_file = self._runner.build({}).effort.by_file
        saves_enough = sum(by_file[file] for file in files) <= _LARGEST_SHARE_OF_BUILD * sum(by_file.values())
        return sorted(files) if saves_enough else []

    # Screening

    def _has_predictor(self, parent: Trial) -> bool:
        """The first parent is recorded, since a profile or another compiler moves the time to other functions."""
        if self._predictor is None:
            is_like_baseline = PGO not in parent.settings and COMPILER not in parent.settings
            known = self._diagnoses.get(BASELINE) if is_like_baseline else None
            hot = (known or self._diagnose(parent)).hot
            if hot and hot.functions_share >= _LEAST_KNOWN_SHARE:
                self._predictor = Predictor(hot)
        return self._predictor is not None

    def _version_of(self, trial: Trial) -> str:
        """Returns the settings that may change a run while its hot code stays the same, as a define or an alignment."""
        space = self._space
        others = {}
        for name, choice in trial.settings.items():
            is_for_code = space.changes_compilation({name: choice}) or file_of(name) or space.is_pass(name)
            if (not is_for_code or "align-functions" in choice) and name != HOT_FILES:
                others[name] = choice
        return repr(sorted(others.items()))

    def _screening(self, parent: Trial, trial: Trial) -> Screening:
        assert self._predictor
        before = self._readings[parent.number]
        after = self._readings[trial.number]
        if before is None or after is None:
            return Screening()
        version = self._version_of(trial)
        self._known_code.add((version, before.digest))
        if (version, after.digest) in self._known_code:
            return Screening(is_known=True)
        self._known_code.add((version, after.digest))
        return Screening(speedup=self._predictor.speedup(before, after))
