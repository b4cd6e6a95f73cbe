"""A remedy: one thing to try against the cause of a finding."""

from dataclasses import dataclass
from typing import Any

GCC = "gcc"
CLANG = "clang"


@dataclass(frozen=True, kw_only=True)
class Remedy:
    """The tuner can try flags and an environment. One with neither is a change that only the programmer can make."""

    sentence: str  # what to do or what it does, such as "Lets sqrt be one instruction, which need not set errno."
    flags: tuple[str, ...] = ()  # for compiling and linking
    compilers: tuple[str, ...] = ()  # the families that take the flags, GCC or CLANG; empty if all do
    environment: tuple[tuple[str, str], ...] = ()  # the names and values of variables for the run
    changes_results: bool = False

    @property
    def can_be_tried(self) -> bool:
        return bool(self.flags or self.environment)

    @property
    def text(self) -> str:
        """What to type, such as `-fno-math-errno` or `OMP_SCHEDULE=dynamic`, or else the sentence."""
        settings = [f"{name}={value}" for name, value in self.environment]
        return " ".join([*settings, *self.flags]) or self.sentence

    @property
    def comment(self) -> str:
        """What a reader should know beyond `text`."""
        sentences = [self.sentence] if self.can_be_tried else []
        if self.changes_results:
            sentences.append("It can change the results.")
        return " ".join(sentences)

    def as_record(self) -> dict[str, Any]:
        return {
            "sentence": self.sentence,
            "flags": list(self.flags),
            "compilers": list(self.compilers),
            "environment": dict(self.environment),
            "changes_results": self.changes_results,
        }
