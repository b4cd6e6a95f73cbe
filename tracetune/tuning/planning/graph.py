"""A decision graph: the choices that a library has asked for, what their options cost, and where each one leads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol


class Choice(NamedTuple):
    """A node of the graph. Wherever a run meets it, it is the same sub-problem."""

    name: str
    features: tuple[int, ...]

    def __str__(self) -> str:
        return " ".join([self.name, *map(str, self.features)])


Plan = Mapping[Choice, int]


class Asked(NamedTuple):
    choice: Choice
    feature_names: tuple[str, ...]
    options: tuple[int, ...]
    taken: int


class Outcome(NamedTuple):
    """Of one run. If it went wrong, the cost is infinite."""

    cost: float
    asked: list[Asked]  # in their order, each once

    @property
    def plan(self) -> dict[Choice, int]:
        return {asked.choice: asked.taken for asked in self.asked}


class Problem(Protocol):
    """What a search needs of a program on one input."""

    def run(self, plan: Plan, seed: int = 0) -> Outcome:
        """What the plan leaves open gets its first option, or with a seed a random one."""

    def part(self, asked: Asked) -> "Problem | None":
        """The input on which this choice's sub-problem runs alone, if there is one."""

    def has_time(self) -> bool: ...


@dataclass
class Node:
    feature_names: tuple[str, ...]
    options: tuple[int, ...]
    costs: dict[int, float] = field(default_factory=dict)  # by option; comparable only among each other
    leads_to: dict[int, Choice] = field(default_factory=dict)  # by option, the choice that comes next


@dataclass
class Graph:
    nodes: dict[Choice, Node] = field(default_factory=dict)
    plan: dict[Choice, int] = field(default_factory=dict)

    def note(self, outcome: Outcome) -> None:
        for asked, following in zip(outcome.asked, [*outcome.asked[1:], None], strict=False):
            node = self.nodes.setdefault(asked.choice, Node(asked.feature_names, asked.options))
            if following:
                node.leads_to.setdefault(asked.taken, following.choice)

    def label(self, choice: Choice) -> str:
        """Such as "radix(n=1024)"."""
        features = zip(self.nodes[choice].feature_names, choice.features, strict=True)
        return f"{choice.name}({', '.join(f'{name}={value}' for name, value in features)})"


def plans_text(plan: Plan) -> str:
    """As `tracetune_load_plans` reads it."""
    lines = [f"{choice} = {option}" for choice, option in sorted(plan.items())]
    return "\n".join(["# tracetune plans, version 1", *lines]) + "\n"
