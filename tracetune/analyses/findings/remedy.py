"""A remedy: one thing to try against the cause of a finding."""

from dataclasses import dataclass
from typing import Any

GCC = "gcc"
CLANG = "clang"
_NAMES = {GCC: "GCC", CLANG: "Clang"}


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
    def advice(self) -> str:
        return f"Try {self.text}." if self.can_be_tried else self.sentence

    @property
    def comment(self) -> str:
        """The sentence, with what a reader must know before trying it."""
        sentences = [self.sentence]
        if len(self.compilers) == 1:
            sentences.append(f"For {_NAMES.get(self.compilers[0], self.compilers[0])} only.")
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


PIN_THREADS = Remedy(sentence="Keeps each thread on one core.", environment=(("OMP_PROC_BIND", "true"),))
PIN_RANKS = Remedy(
    sentence="Keeps each rank on one core, with Open MPI and with MPICH.",
    environment=(("OMPI_MCA_hwloc_base_binding_policy", "core"), ("HYDRA_BINDING", "core")),
)
ACTIVE_WAITING = Remedy(
    sentence="Keeps waiting threads awake, which shortens each fork and barrier if they have cores of their own.",
    environment=(("OMP_WAIT_POLICY", "active"),),
)
