"""`plan`: searches a library's choices on each dataset, proves the plans, and learns trees for all other inputs."""

import hashlib
import math
import random
from dataclasses import dataclass, replace
from typing import Any

from tracetune.basics.errors import FileError, unknown_name
from tracetune.basics.folders import results_folder
from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.tuning.experiments.experiment import Experiment, baseline_only
from tracetune.tuning.experiments.settings import variable_setting
from tracetune.tuning.measure.runner import passing_runner
from tracetune.tuning.planning import bandit, dynamic
from tracetune.tuning.planning.graph import Choice, Graph, Outcome, plans_text
from tracetune.tuning.planning.program import Program
from tracetune.tuning.proving import prove
from tracetune.tuning.results.database import machine
from tracetune.tuning.running.commands import Control

METHODS = ("dynamic", "bandit")
_SHARE_FOR_SEARCH = 0.75  # of the budget
_NO_CHOICES = (
    "its program asked for no choice with several options; mark them with TRACETUNE_CHOOSE of tracetune_choice.h"
)


@dataclass(frozen=True)
class Planned:
    graph: Graph
    best: dict[str, Outcome]  # by dataset
    run_count: int
    notes: list[str]


def search(experiment: Experiment, method: str, budget_s: float, control: Control, progress: Progress) -> Planned:
    """Smaller datasets come first, since the larger ones contain them. Each may use an equal share of what is left."""
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    progress("Building the baseline", 0.0)
    with passing_runner(replace(experiment, space=baseline_only(experiment.space)), control) as runner:
        runner.learn_baseline(repeats=1)
        datasets = sorted(runner.datasets, key=lambda name: list(runner.datasets[name].features.values()))
        began_s = control.clock()
        deadline_s = began_s + budget_s
        step = ""

        def has_time() -> bool:
            progress(step, min((control.clock() - began_s) / budget_s, 1.0))
            return control.clock() < deadline_s and not control.hurried.is_set()

        graph = Graph()
        program = Program(runner, has_time)
        rng = random.Random(experiment.search.seed)
        for done, dataset in enumerate(datasets):
            step = f"Planning {dataset}"
            if method == "bandit":
                deadline_s = control.clock() + (began_s + budget_s - control.clock()) / (len(datasets) - done)
                bandit.solve(program.on(dataset), graph, rng)
            else:
                dynamic.solve(program.on(dataset), graph)
        if not graph.nodes:
            raise FileError(experiment.name, _NO_CHOICES)
        best = {dataset: program.on(dataset).run(graph.plan) for dataset in datasets}
        for outcome in best.values():
            graph.note(outcome)

    notes = [f"{counted(count, 'run')} went wrong, and lost: {text}" for text, count in program.failures.most_common(3)]
    unfinished = [
        name for name, outcome in best.items() if any(_is_unfinished(graph, choice) for choice in outcome.plan)
    ]
    if unfinished and method == "dynamic":
        notes.append(
            f"The budget ended before {counted(len(unfinished), 'dataset')} had been searched, first {unfinished[0]}"
        )
    return Planned(graph, best, program.run_count, notes)


def _is_unfinished(graph: Graph, choice: Choice) -> bool:
    node = graph.nodes.get(choice)
    return node is None or len(node.costs) < len(node.options)


def plan(experiment: Experiment, method: str, control: Control, progress: Progress, *, traces: bool) -> dict[str, Any]:
    """Returns what the command prints as JSON."""
    from tracetune.tuning.planning.trees import header_of, learn_trees  # scikit-learn takes a second to import

    budget_s = experiment.search.budget
    planned = search(experiment, method, _SHARE_FOR_SEARCH * budget_s, control, progress)
    progress("Learning the trees", 0.0)
    trees = learn_trees(planned.graph)
    text = plans_text(planned.graph.plan)
    file = results_folder() / ".plans" / f"{hashlib.sha256(text.encode()).hexdigest()[:12]}.plans"
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
    settings = {variable_setting("TRACETUNE_PLANS"): str(file)}
    proof = prove(experiment, settings, (1 - _SHARE_FOR_SEARCH) * budget_s, control, progress, traces)
    effort = f"It met {counted(len(planned.graph.nodes), 'choice')} in {counted(planned.run_count, 'run')}."
    return {
        "headline": proof["headline"],
        "explanation": f"{effort} The baseline takes the first option of each. {proof['explanation']}",
        "method": method,
        "runs": planned.run_count,
        "choices": len(planned.graph.nodes),
        "best": {name: _decisions(planned.graph, outcome) for name, outcome in planned.best.items()},
        "graph": {planned.graph.label(choice): _options(planned.graph, choice) for choice in planned.graph.nodes},
        "plans": text,
        "trees": "\n\n".join(tree.text() for tree in trees),
        "c": header_of(trees, experiment.name, machine()),
        "proof": proof,
        "notes": [*planned.notes, *proof["notes"]],
    }


def _decisions(graph: Graph, outcome: Outcome) -> list[dict[str, Any]]:
    return [{"choice": graph.label(asked.choice), "option": asked.taken} for asked in outcome.asked]


def _options(graph: Graph, choice: Choice) -> list[dict[str, Any]]:
    """The chosen option comes first, and then the others by their cost over the lowest."""
    node = graph.nodes[choice]
    chosen = graph.plan.get(choice, node.options[0])
    least = min(node.costs.values(), default=math.inf)
    options = []
    for option in sorted(node.options, key=lambda option: (option != chosen, node.costs.get(option, math.inf))):
        cost = node.costs.get(option, math.inf)
        options.append(
            {
                "option": option,
                "is_chosen": option == chosen,
                "cost": cost / least if cost < math.inf else None,
                "failed": node.costs.get(option) == math.inf,
                "leads_to": graph.label(node.leads_to[option]) if option in node.leads_to else None,
            }
        )
    return options
