"""Ranks features by their mutual information with a choice, to tell the few that matter from the many that do not."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

FEWEST_EXAMPLES = 4
_MOST_THRESHOLDS = 16


def ranked_features(examples: Sequence[Mapping[str, float]], choices: Sequence[Hashable]) -> dict[str, float]:
    """Returns the bits that each feature tells of the choice, the most first. Those that tell none are left out.

    With few examples, fine bins would make any feature seem to tell all. So a feature is cut once, where that is best.
    """
    if len(examples) < FEWEST_EXAMPLES:
        return {}
    kinds = list(dict.fromkeys(choices))
    labels = np.array([kinds.index(choice) for choice in choices])
    bits = {}
    for name in dict.fromkeys(name for example in examples for name in example):
        has_it = np.array([name in example for example in examples])
        values = np.array([example[name] for example in examples if name in example])
        thresholds = np.unique(np.sort(values)[:: 1 + len(values) // _MOST_THRESHOLDS])
        most = max(_mutual_information(values <= threshold, labels[has_it]) for threshold in thresholds)
        bits[name] = most * float(has_it.mean())
    return {name: round(bits[name], 3) for name in sorted(bits, key=lambda name: -bits[name]) if bits[name] > 1e-3}


def _mutual_information(sides: np.ndarray, labels: np.ndarray) -> float:
    return _entropy(sides) + _entropy(labels) - _entropy(2 * labels + sides)


def _entropy(labels: np.ndarray) -> float:
    counts = np.bincount(labels)
    shares = counts[counts > 0] / len(labels)
    return float(-(shares * np.log2(shares)).sum())
