"""The bandit method of de Mesmay, Rimmel, Voronenko and Püschel (ICML 2009), for a graph too large to exhaust.

A graph of known choices grows from the root, by one node a run. Within it, each choice takes its option by Threshold
Ascend. Below it, a random completion stands for all that is unknown. Only the best plan matters, and not the usual one,
so an option is valued by how many of the best results so far it has had, and not by its mean.
"""

import bisect
import math
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from tracetune.tuning.planning.graph import Asked, Choice, Graph, Outcome, Plan, Problem

# The paper's s and alpha. With an alpha as large as its proof needs, a short search is no better than random.
_BEST_RESULTS = 3
_EXPLORING = 1.0
# The paper's arms learn each by itself. Ours also count how their option has done in other choices of the same name.
_WEIGHT_OF_NAMESAKES = 4.0
_FINALISTS = 4
_FINAL_ROUNDS = 3

_Path = tuple[int, ...]  # the options that a run has taken so far
_Arm = tuple[str, int]  # a choice's name, and an option


class _Tally:
    """How often each arm was pulled, and how many of the best results it has had."""

    def __init__(self, kept: int) -> None:
        self.pulls: Counter[_Arm] = Counter()
        self._kept = kept
        self._best: list[tuple[float, Collection[_Arm]]] = []

    def wins(self, arm: _Arm) -> int:
        return sum(arm in arms for _, arms in self._best)

    def note(self, arms: Collection[_Arm], cost: float) -> None:
        self.pulls.update(arms)
        if cost < math.inf:
            bisect.insort(self._best, (cost, arms), key=lambda result: result[0])
            del self._best[self._kept :]


class _Bandit:
    def __init__(self, settled: Plan, rng: random.Random) -> None:
        self._settled = settled
        self._rng = rng
        self._grown: dict[Choice, tuple[int, ...]] = {}  # with their options
        self._tallies: dict[Choice, _Tally] = defaultdict(lambda: _Tally(_BEST_RESULTS))
        self._overall = _Tally(2 * _BEST_RESULTS)
        self._asked_after: dict[_Path, Asked] = {}
        self.exhausted: set[_Path] = set()  # every plan that begins so has been run

    def next_plan(self) -> Plan:
        """As far as it is known where the options lead, it avoids the plans that have been run."""
        plan = {choice: self._select(choice, options) for choice, options in self._grown.items()}
        path: _Path = ()
        while asked := self._asked_after.get(path):
            options = self._open_options(path)
            is_grown = asked.choice in self._grown
            plan[asked.choice] = self._select(asked.choice, options) if is_grown else self._rng.choice(options)
            path = (*path, plan[asked.choice])
        return {**plan, **self._settled}

    def note(self, outcome: Outcome) -> None:
        free = [asked for asked in outcome.asked if asked.choice not in self._settled]
        if frontier := next((asked for asked in free if asked.choice not in self._grown), None):
            self._grown[frontier.choice] = frontier.options
        for asked in free:
            self._tallies[asked.choice].note([(asked.choice.name, asked.taken)], outcome.cost)
        self._overall.note([(asked.choice.name, asked.taken) for asked in free], outcome.cost)

        path = tuple(asked.taken for asked in free)
        for depth, asked in enumerate(free):
            self._asked_after[path[:depth]] = asked
        self.exhausted.add(path)
        while path and not self._open_options(path[:-1]):
            path = path[:-1]
            self.exhausted.add(path)

    def _open_options(self, path: _Path) -> list[int]:
        return [option for option in self._asked_after[path].options if (*path, option) not in self.exhausted]

    def _select(self, choice: Choice, options: Sequence[int]) -> int:
        """Threshold Ascend. Options that were never tried come first, led by those whose namesakes did best."""
        tally = self._tallies[choice]

        def promise(option: int) -> tuple[bool, float]:
            arm = (choice.name, option)
            elsewhere = _WEIGHT_OF_NAMESAKES * (self._overall.wins(arm) + 0.5) / (self._overall.pulls[arm] + 1)
            wins = tally.wins(arm)
            bound = wins + elsewhere + _EXPLORING + math.sqrt(2 * wins * _EXPLORING + _EXPLORING**2)
            return not tally.pulls[arm], bound / max(tally.pulls[arm], 1)

        return max(self._rng.sample(options, len(options)), key=promise)


def trials(problem: Problem, settled: Plan, rng: random.Random) -> Iterator[Outcome]:
    """Yields the outcome of each plan that it runs. The choices that are `settled` are left as they are."""
    bandit = _Bandit(settled, rng)
    while () not in bandit.exhausted:
        outcome = problem.run(bandit.next_plan(), seed=rng.randrange(1, 2**31))
        bandit.note(outcome)
        yield outcome


def solve(problem: Problem, graph: Graph, rng: random.Random) -> None:
    """Adds the best plan that there is time to find. Earlier problems keep their decisions."""
    outcomes = [problem.run(graph.plan)]
    for outcome in trials(problem, dict(graph.plan), rng):
        outcomes.append(outcome)
        if not problem.has_time():
            break
    for outcome in outcomes:
        graph.note(outcome)
        for asked in outcome.asked:
            if asked.choice not in graph.plan:
                costs = graph.nodes[asked.choice].costs
                costs[asked.taken] = min(costs.get(asked.taken, math.inf), outcome.cost)

    ranked = sorted(outcomes, key=lambda outcome: outcome.cost)
    finalists = [dict(items) for items in dict.fromkeys(tuple(outcome.plan.items()) for outcome in ranked)][:_FINALISTS]
    rounds = [[problem.run(plan).cost for plan in finalists] for _ in range(_FINAL_ROUNDS)]
    costs_of_finalists = [min(costs) if max(costs) < math.inf else math.inf for costs in zip(*rounds, strict=True)]
    graph.plan |= finalists[costs_of_finalists.index(min(costs_of_finalists))]
