"""`datasets`: clusters the datasets by their reactions, tunes on one of each cluster, and checks that on the others."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.errors import FileError
from tracetune.basics.progress import Progress
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import counted
from tracetune.tuning.datasets.reactions import described_by_numbers, measure_reactions, probes_of
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.experiments.settings import Settings
from tracetune.tuning.experiments.status import Failure
from tracetune.tuning.knowledge.relevance import ranked_features
from tracetune.tuning.measure.runner import Runner, passing_runner
from tracetune.tuning.proving import SHORTEST_PROOF_S, tuned
from tracetune.tuning.reporting.objectives import times
from tracetune.tuning.results.database import find_trial
from tracetune.tuning.running.commands import Control

_SHARE_FOR_REACTIONS = 0.25  # of the budget
_UNFIT = 1.25  # it does not matter how much more than this a version loses against a dataset's best
_UNLIKE = 1.15  # datasets whose losses typically differ by this factor are kept apart
_SHARED_LOSS = 1.08  # so are those that no probe serves together within this factor of each one's best
_CHECKING_PAIRS = 3
_SLOWER = 0.95
_FEATURES_SHOWN = 5


def cluster(reactions: Array) -> list[list[int]]:
    """Returns the rows of each cluster, with the most typical first. The largest cluster comes first."""
    from sklearn.cluster import AgglomerativeClustering  # which takes a second to import

    losses = np.minimum(reactions.max(axis=1, keepdims=True) - reactions, math.log(_UNFIT))
    differences = losses[:, None] - losses[None]
    shared_losses = np.maximum(losses[:, None], losses[None]).min(axis=2)
    distances = np.maximum(
        np.sqrt((differences**2).mean(axis=2)) / math.log(_UNLIKE), shared_losses / math.log(_SHARED_LOSS)
    )
    method = AgglomerativeClustering(None, metric="precomputed", linkage="complete", distance_threshold=1)
    labels = method.fit_predict(distances)
    clusters = []
    for label in dict.fromkeys(labels):
        rows = np.flatnonzero(labels == label)
        clusters.append(rows[np.argsort(distances[np.ix_(rows, rows)].sum(axis=1), kind="stable")].tolist())
    return sorted(clusters, key=len, reverse=True)


def tune_by_cluster(
    experiment: Experiment, control: Control, progress: Progress, *, tunes: bool, traces: bool
) -> dict[str, Any]:
    """Returns what the command prints as JSON."""
    names = list(experiment.inputs)
    if len(names) < 2:
        raise FileError(experiment.name, "clustering needs several sizes or datasets")
    budget_s = experiment.search.budget
    end_s = control.began_s + budget_s
    progress("Building the baseline", 0.0)
    with passing_runner(experiment, control) as runner:
        runner.learn_baseline(repeats=1)
        probes = probes_of(runner.space)
        if len(probes) < 2:
            raise FileError(experiment.name, "has no versions and no flags that the datasets could react to")
        until_s = control.clock() + budget_s * (_SHARE_FOR_REACTIONS if tunes else 1)
        reactions = measure_reactions(runner, probes, until_s, progress)
        progress("Describing the datasets", 0.0)
        features = [described_by_numbers(runner, name, records=traces) for name in names]
        labels = [" ".join(runner.space.labels(settings)) or "baseline" for settings in probes]
        notes = runner.verifier.notes

        groups = cluster(reactions)
        best_probes = [int(reactions[rows].mean(axis=0).argmax()) for rows in groups]
        clusters = []
        for done, (rows, best) in enumerate(zip(groups, best_probes, strict=True)):
            members = [names[row] for row in rows]
            found = {"representative": members[0], "datasets": [names[row] for row in sorted(rows)]}
            outcome: dict[str, Any] = {"version": labels[best], "proof": None, "speedups": {}}
            if tunes:
                share_s = max((end_s - control.clock()) / (len(groups) - done), SHORTEST_PROOF_S)
                outcome = _tune_cluster(runner, members, share_s, progress, traces)
                notes += _warnings(outcome, members[0])
            clusters.append(found | outcome)

    best_by_row = {row: best for rows, best in zip(groups, best_probes, strict=True) for row in rows}
    bits = ranked_features(features, [best_by_row[row] for row in range(len(names))])
    return {
        "headline": f"{len(names)} datasets form {counted(len(groups), 'cluster')}",
        "explanation": _explanation(len(probes) - 1, tunes=tunes),
        "clusters": clusters,
        "probes": labels,
        "reactions": {name: np.exp(row).round(3).tolist() for name, row in zip(names, reactions, strict=True)},
        "features": [{"feature": name, "bits": value} for name, value in bits.items()],
        "notes": list(dict.fromkeys(notes)),
    }


def clusters_sheet(summary: dict[str, Any]) -> Sheet:
    clusters = summary["clusters"]
    sheet = Sheet({key: [each[key] for each in clusters] for key in ("representative", "version")})
    sheet.add("proved", [each["proof"] and each["proof"]["gain"] for each in clusters], times)
    sheet.add("least_of_others", [min(each["speedups"].values(), default=None) for each in clusters], times)
    sheet.add("datasets", [each["datasets"] for each in clusters], " ".join)
    return sheet


def features_sheet(summary: dict[str, Any]) -> Sheet:
    features = summary["features"][:_FEATURES_SHOWN]
    return Sheet({key: [each[key] for each in features] for key in ("feature", "bits")}, {"bits": "{:.2f}".format})


def _tune_cluster(
    runner: Runner, members: list[str], budget_s: float, progress: Progress, traces: bool
) -> dict[str, Any]:
    experiment = runner.experiment
    representative, *others = members
    alone = replace(
        experiment,
        sizes=(),
        datasets={representative: runner.datasets[representative]},
        search=replace(experiment.search, budget=budget_s),
    )
    proof = tuned(alone, runner.control, lambda step, share: progress(f"{representative}: {step}", share), traces)
    _, winner = find_trial(proof["best"])
    speedups = {name: _speedup(runner, winner.settings, name) for name in others if proof["improved"]}
    return {"version": " ".join(winner.labels) or "baseline", "proof": proof, "speedups": speedups}


def _speedup(runner: Runner, settings: Settings, dataset: str) -> float:
    """From a few pairs of checked runs, which are no proof. It is 0 if the version is unfit for the dataset."""
    if runner.space.broken_constraint(settings, [runner.datasets[dataset]]):
        return 0.0
    try:
        costs = [
            [runner.cost_of(runner.measure(each, dataset)) for each in ({}, settings)] for _ in range(_CHECKING_PAIRS)
        ]
    except Failure:
        return 0.0
    before, after = map(min, zip(*costs, strict=True))
    return float(before / after)


def _warnings(outcome: dict[str, Any], representative: str) -> list[str]:
    return [
        f"The winner for {representative} {'is slower' if speedup else 'fails, or breaks a constraint,'} on {name}."
        for name, speedup in outcome["speedups"].items()
        if speedup < _SLOWER
    ]


def _explanation(probe_count: int, *, tunes: bool) -> str:
    sentences = [f"Those of a cluster reacted alike to {counted(probe_count, 'version')}."]
    if tunes:
        sentences.append("Each winner is proved on its representative, and checked on the others with a few runs.")
    else:
        sentences.append("Each cluster's version is the best of those, and is not proved.")
    sentences.append("A feature's bits say how much it tells of the best version.")
    return " ".join(sentences)
