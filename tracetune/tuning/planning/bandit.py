"""The bandit method of de Mesmay, Rimmel, Voronenko and Püschel (ICML 2009), for a graph too large to exhaust.

A graph of known choices grows from the root, by one node a run. Within it, each choice takes its option by Threshold
Ascend. Below it, a random completion stands for all that is unknown. Only the best plan matters, and not the usual one,
so an option is valued by how many of the best results so far it has had, and not by its mean.
"""

import bisect
import math
import random
from collections import Counter
from collections.abc import Iterator

from tracetune.tuning.planning.graph import Choice, Graph, Outcome, Plan, Problem

# The paper's s and δ. With a bonus for exploring as large as its proof needs, a search of some hundred runs is random.
_BEST_RESULTS = 5
_EXPLORING = 0.1
_MOST_REPEATS = 30  # of known plans in a row, after which the graph counts as exhausted
_FINALISTS = 4
_FINAL_ROUNDS = 3


class _Arms:
    """The options of one choice."""

    def __init__(self, options: tuple[int, ...]) -> None:
        self.options = options
        self._pulls: Counter[int] = Counter()
        self._best: list[tuple[float, int]] = []  # the lowest costs, each with its option

    def select(self, rng: random.Random) -> int:
        wins = Counter(option for _, option in self._best)

        def bound(option: int) -> float:
            pulls = self._pulls[option]
            if pulls == 0:
                return math.inf
            return (wins[option] + _EXPLORING + math.sqrt(2 * wins[option] * _EXPLORING + _EXPLORING**2)) / pulls

        return max(rng.sample(self.options, len(self.options)), key=bound)

    def note(self, option: int, cost: float) -> None:
        self._pulls[option] += 1
        if cost < math.inf:
            bisect.insort(self._best, (cost, option))
            del self._best[_BEST_RESULTS:]


def trials(problem: Problem, settled: Plan, rng: random.Random) -> Iterator[Outcome]:
    """Yields the outcome of each plan that it runs. The choices that are `settled` are left as they are."""
    known: dict[Choice, _Arms] = {}
    seen: set[frozenset[tuple[Choice, int]]] = set()
    repeats = 0
    while repeats < _MOST_REPEATS:
        plan = {choice: arms.select(rng) for choice, arms in known.items()}
        outcome = problem.run({**plan, **settled}, seed=rng.randrange(1, 2**31))
        is_new = frozenset(outcome.plan.items()) not in seen
        seen.add(frozenset(outcome.plan.items()))
        repeats = 0 if is_new else repeats + 1

        open_choices = [asked for asked in outcome.asked if asked.choice not in settled]
        if frontier := next((asked for asked in open_choices if asked.choice not in known), None):
            known[frontier.choice] = _Arms(frontier.options)
        for asked in open_choices:
            if asked.choice in known:
                # A plan that is run again uses up a pull, and cannot be among the best twice.
                known[asked.choice].note(asked.taken, outcome.cost if is_new else math.inf)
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
