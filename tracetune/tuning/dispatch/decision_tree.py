"""Learns the tree: the fewest versions, splits by entropy, and guards that keep each leaf within its constraints."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from tracetune.basics.arrays import Array
from tracetune.tuning.dispatch.features import Feature, features_of
from tracetune.tuning.dispatch.survey import Survey, Version

NO_VERSION = -1
_FOLDS = 5
_LEAVES = (1, 2, 3, 4, 6, 8, 12, 16)
_MOST_SETS = 20_000  # of one size, beyond which a set grows greedily
_WORST = math.log(100)  # what a time-out counts as
_WORTH_A_LEAF = 0.005


@dataclass(frozen=True)
class Split:
    feature: Feature
    at_most: float
    yes: "Node"
    no: "Node"


@dataclass(frozen=True)
class Guard:
    version: int  # taken if its conditions hold
    no: "Node"


Node = Split | Guard | int


@dataclass(frozen=True)
class Dispatcher:
    """Losses are geometric means of the time over the best version's, less 1."""

    survey: Survey
    root: Node
    loss: float
    cross_validated_loss: float
    best_single: int
    best_single_loss: float

    @property
    def used(self) -> list[int]:
        return sorted(_versions_in(self.root) - {NO_VERSION})

    def choose(self, features: dict[str, float]) -> int:
        return _choose(self.root, self.survey.versions, features)


def learn(survey: Survey, allowed_loss: float) -> Dispatcher:
    """The size of the tree is chosen within each fold too, or the cross-validated loss would flatter it."""
    features = list(features_of(survey.inputs))

    def best_tree(part: Survey) -> Node:
        fits = [partial(_fit, features=features, allowed_loss=allowed_loss, leaves=count) for count in _LEAVES]
        losses = [_cross_validated(part, fit) for fit in fits]
        return next(fit for fit, loss in zip(fits, losses, strict=True) if loss <= min(losses) + _WORTH_A_LEAF)(part)

    root, single = best_tree(survey), _regrets(survey).mean(axis=0)
    best = min(range(len(single)), key=lambda each: (not np.isfinite(survey.seconds[:, each]).all(), single[each]))
    losses = (float(np.mean(_regrets_of(root, survey))), _cross_validated(survey, best_tree))
    return Dispatcher(survey, root, math.expm1(losses[0]), math.expm1(losses[1]), best, math.expm1(single[best]))


def fewest_versions(survey: Survey, allowed_loss: float) -> tuple[int, ...]:
    """One of them takes any input, if any version does."""
    regrets, everyone = _regrets(survey), range(len(survey.versions))
    free = {each for each in everyone if not survey.versions[each].conditions} or set(everyone)

    def loss(chosen: tuple[int, ...]) -> float:
        return float(regrets[:, chosen].min(axis=1).mean()) if free & set(chosen) else math.inf

    best: tuple[int, ...] = ()
    while len(best) < len(everyone) and loss(best) > math.log1p(allowed_loss):
        is_small = math.comb(len(everyone), len(best) + 1) <= _MOST_SETS
        best = min(
            combinations(everyone, len(best) + 1) if is_small else ((*best, each) for each in everyone), key=loss
        )
    return best


def _fit(survey: Survey, features: list[Feature], allowed_loss: float, leaves: int) -> Node:
    chosen = fewest_versions(survey, allowed_loss)
    regrets = _regrets(survey)[:, chosen]
    table = np.array([[feature.value(each) for feature in features] for each in survey.inputs])

    def leaf(rows: Array) -> Node:
        # Each version is judged where it is allowed, since its guard sends other inputs on.
        allowed = np.array([[survey.versions[at].allows(survey.inputs[row]) for at in chosen] for row in rows])
        means = [regrets[rows[own], at].mean() if own.any() else math.inf for at, own in enumerate(allowed.T)]
        return _corrected([chosen[at] for at in np.argsort(means, kind="stable")], survey.versions)

    if leaves == 1:
        return leaf(np.arange(len(table)))
    # An input counts by what a wrong choice would cost it, so that a tie decides nothing.
    stakes = np.sort(regrets, axis=1)
    weights = np.minimum(stakes[:, min(1, len(chosen) - 1)] - stakes[:, 0], 1) + _WORTH_A_LEAF
    model = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=leaves, random_state=0)
    tree = model.fit(table, regrets.argmin(axis=1), weights).tree_

    def node(index: int, rows: Array) -> Node:
        if tree.children_left[index] < 0:
            return leaf(rows)
        is_low = table[rows, tree.feature[index]].astype(np.float32) <= tree.threshold[index]
        # An input's own feature says more of unmeasured inputs than a derived one that parts these rows alike.
        highest, lowest = table[rows[is_low]].max(axis=0), table[rows[~is_low]].min(axis=0)
        own = (at for at, each in enumerate(features) if not each.helper and highest[at] < lowest[at])
        at = next(own, tree.feature[index]) if features[tree.feature[index]].helper else tree.feature[index]
        feature, low, high = features[at], highest[at], lowest[at]
        at_most = math.sqrt(low * high) if low > 0 else (low + high) / 2  # sizes grow by factors
        yes, no = node(tree.children_left[index], rows[is_low]), node(tree.children_right[index], rows[~is_low])
        return (
            yes if yes == no else Split(feature, math.floor(at_most) if feature.is_whole else float(at_most), yes, no)
        )

    return node(0, np.arange(len(table)))


def _corrected(ranking: Sequence[int], versions: list[Version]) -> Node:
    """Unmeasured inputs reach a leaf too, so a version with conditions is taken only behind a test of them."""
    if not ranking:
        return NO_VERSION
    return Guard(ranking[0], _corrected(ranking[1:], versions)) if versions[ranking[0]].conditions else ranking[0]


def _choose(node: Node, versions: list[Version], features: dict[str, float]) -> int:
    while not isinstance(node, int):
        if isinstance(node, Split):
            node = node.yes if node.feature.value(features) <= node.at_most else node.no
        else:
            node = node.version if versions[node.version].allows(features) else node.no
    return node


def _versions_in(node: Node) -> set[int]:
    if isinstance(node, int):
        return {node}
    return _versions_in(node.yes if isinstance(node, Split) else node.version) | _versions_in(node.no)


def _regrets(survey: Survey) -> Array:
    regrets: Array = np.minimum(np.log(survey.seconds / survey.seconds.min(axis=1, keepdims=True)), _WORST)
    return regrets


def _regrets_of(root: Node, survey: Survey) -> list[float]:
    choices = [_choose(root, survey.versions, each) for each in survey.inputs]
    return [_WORST if at == NO_VERSION else own[at] for own, at in zip(_regrets(survey), choices, strict=True)]


def _cross_validated(survey: Survey, fit: Callable[[Survey], Node]) -> float:
    order = np.array(sorted(range(len(survey.inputs)), key=lambda each: list(survey.inputs[each].values())))
    fold, regrets = np.arange(len(order)) % _FOLDS, []
    for each in np.unique(fold):
        regrets += _regrets_of(fit(survey.part(order[fold != each])), survey.part(order[fold == each]))
    return float(np.mean(regrets))
