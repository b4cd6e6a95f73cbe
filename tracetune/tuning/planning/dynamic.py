"""Dynamic programming, as in FFTW's planner: each sub-problem is solved once, and its best option is then trusted."""

import math

from tracetune.tuning.planning.graph import Asked, Graph, Problem

_CLOSE = 1.4  # options within this factor of the best are timed again, since one run may have been disturbed
_FURTHER_ROUNDS = 2


def solve(problem: Problem, graph: Graph) -> float:
    """Decides every choice that the problem leads to, as far as there is time. Returns the cost of the result."""
    while True:
        outcome = problem.run(graph.plan)
        graph.note(outcome)
        undecided = next((asked for asked in outcome.asked if asked.choice not in graph.plan), None)
        if undecided is None or not problem.has_time():
            return outcome.cost
        _decide(undecided, _smallest_problem_with(undecided, problem, graph), graph)


def _smallest_problem_with(asked: Asked, problem: Problem, graph: Graph) -> Problem:
    """A sub-problem is timed alone if it can be. Within the whole, its gains would drown in the noise of the rest."""
    part = problem.part(asked)
    if part is None or part is problem:
        return problem
    outcome = part.run(graph.plan)
    undecided = [each for each in outcome.asked if each.choice not in graph.plan]
    is_the_same = undecided and (undecided[0].choice, undecided[0].options) == (asked.choice, asked.options)
    return part if is_the_same else problem


def _decide(asked: Asked, problem: Problem, graph: Graph) -> None:
    costs = graph.nodes[asked.choice].costs
    for option in asked.options:
        if costs and not problem.has_time():
            break
        graph.plan[asked.choice] = option
        costs[option] = solve(problem, graph)
    for _ in range(_FURTHER_ROUNDS):
        close = [option for option, cost in costs.items() if cost <= _CLOSE * min(costs.values()) < math.inf]
        for option in close if len(close) > 1 and problem.has_time() else ():
            graph.plan[asked.choice] = option
            costs[option] = min(costs[option], problem.run(graph.plan).cost)
    graph.plan[asked.choice] = min(costs, key=costs.__getitem__)
