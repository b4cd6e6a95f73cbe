"""The time that the proof has left, and how many rounds fit into it."""

from dataclasses import dataclass

from tracetune.tuning.search.racing import Racer


@dataclass(frozen=True)
class Schedule:
    racer: Racer
    deadline_s: float  # on the scale of `racer.spent_s`
    run_s: float  # of one trial on all datasets

    @property
    def left_s(self) -> float:
        return self.deadline_s - self.racer.spent_s

    def affordable_rounds(self, *, share: float, entrants: float, least: int, most: int) -> int:
        """Returns how many rounds fit into a share of the time that is left, within the two bounds."""
        if self.racer.objective == "size":
            return least  # a size has no noise, so more rounds would tell nothing
        rounds = share * self.left_s / (entrants * self.run_s)
        return int(min(max(rounds, least), most))
