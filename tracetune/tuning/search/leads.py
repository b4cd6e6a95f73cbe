"""What a diagnosis tells the search. `tuning/diagnosis` has the advisor that learns it from traces."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.results.trials import Trial

FINDING = "finding"  # the `source` of a lead that a finding names
VERSION = "version"  # that of a choice which the experiment lists
SUGGESTED = "suggested"  # that of one which won for similar programs


@dataclass(frozen=True, kw_only=True)
class Lead:
    """A remedy that is worth a trial before any blind search."""

    settings: Settings
    text: str  # as people would type it
    source: str  # what its trial gives as its strategy
    promise: float  # the share of the run time that it saves, times the chance that it does; it only orders the leads
    cause: str = ""  # the title of its finding
    might_gain: float | None = None  # the speed-up that its finding expects
    obstacle: str = ""  # why it cannot be tried
    comes_last: bool = False  # it is tried on the best version, and not on the one that was diagnosed


class Screening(NamedTuple):
    """What a candidate's hot code says before it is run."""

    is_known: bool = False  # an earlier trial has the same
    speedup: float | None = None  # over its parent, by a model of the processor


class Advisor(Protocol):
    def leads(self, trial: Trial) -> list[Lead]:
        """Diagnoses a trial, and returns the remedies to try on top of it."""

    def files_to_vary(self, trial: Trial) -> list[str]:
        """Returns the files that should get flags of their own, or none if all files should be built alike."""

    def screen(self, parent: Trial, candidates: list[Trial]) -> list[Screening]:
        """Compares the candidates' hot code with that of their parent and of earlier candidates."""

    def diagnosis_s(self, trial: Trial) -> float:
        """Returns how long any of these would take to record the trial first."""
