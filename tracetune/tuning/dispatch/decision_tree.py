"""Learns a dispatcher from a survey: picks the fewest versions, splits the inputs by entropy, and guards the leaves.

A version's *regret* on an input is the logarithm of its time over the best version's. So a mean of regrets is the
logarithm of a geometric mean of slowdowns.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from tracetune.basics.arrays import Array
from tracetune.tuning.dispatch.dispatcher import NO_VERSION, Dispatcher, Guard, Node, Split, choose_version
from tracetune.tuning.dispatch.features import Feature, features_of
from tracetune.tuning.dispatch.survey import Survey, Version

_FOLDS = 5
_LEAF_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16)
_MOST_SETS = 20_000  # if there are more sets of versions of one size, the best smaller set is extended instead
_WORST_REGRET = math.log(100)  # what a time-out, or a version that is not allowed, counts as
_NEGLIGIBLE_REGRET = 0.005


def learn(survey: Survey, allowed_loss: float) -> Dispatcher:
    """The size of the tree is chosen anew within each fold, or the cross-validated loss would flatter it."""
    fit = partial(_fit_best_size, features=features_of(survey.inputs), allowed_loss=allowed_loss)
    root = fit(survey)
    mean_regrets = _regrets(survey).mean(axis=0)
    best_single = _best_single_version(survey, mean_regrets)
    return Dispatcher(
        survey,
        root,
        loss=math.expm1(np.mean(_regrets_of_tree(root, survey))),
        cross_validated_loss=math.expm1(_cross_validated_regret(survey, fit)),
        best_single=best_single,
        best_single_loss=math.expm1(mean_regrets[best_single]),
    )


def _best_single_version(survey: Survey, mean_regrets: Array) -> int:
    """A version that ran on every input beats any that did not."""
    versions = range(len(survey.versions))
    complete = [version for version in versions if np.isfinite(survey.seconds[:, version]).all()]
    return min(complete or versions, key=lambda version: mean_regrets[version])


def _fewest_versions(survey: Survey, allowed_loss: float) -> tuple[int, ...]:
    """Returns the smallest set that loses no more than is allowed. It has a version without conditions, if any is."""
    regrets = _regrets(survey)
    versions = range(len(survey.versions))
    fallbacks = {version for version in versions if not survey.versions[version].conditions} or set(versions)

    def mean_regret(chosen: tuple[int, ...]) -> float:
        if fallbacks.isdisjoint(chosen):
            return math.inf
        return float(regrets[:, chosen].min(axis=1).mean())

    best: tuple[int, ...] = ()
    while len(best) < len(versions) and mean_regret(best) > math.log1p(allowed_loss):
        size = len(best) + 1
        larger_sets: Iterable[tuple[int, ...]]
        if math.comb(len(versions), size) <= _MOST_SETS:
            larger_sets = combinations(versions, size)
        else:
            larger_sets = [(*best, version) for version in versions]
        best = min(larger_sets, key=mean_regret)
    return best


def _fit_best_size(survey: Survey, features: list[Feature], allowed_loss: float) -> Node:
    """Returns the smallest tree that cross-validates about as well as any."""

    def fit(part: Survey, leaves: int) -> Node:
        return _TreeFitter(part, features, allowed_loss).fit(leaves)

    regrets = {leaves: _cross_validated_regret(survey, partial(fit, leaves=leaves)) for leaves in _LEAF_COUNTS}
    good_enough = min(regrets.values()) + _NEGLIGIBLE_REGRET
    fewest_leaves = min(leaves for leaves, regret in regrets.items() if regret <= good_enough)
    return fit(survey, fewest_leaves)


class _TreeFitter:
    """Lets scikit-learn find the splits, and turns its tree into ours. `rows` are indices of the survey's inputs."""

    def __init__(self, survey: Survey, features: list[Feature], allowed_loss: float) -> None:
        self._survey = survey
        self._features = features
        self._versions = _fewest_versions(survey, allowed_loss)
        self._regrets = _regrets(survey)[:, self._versions]  # [input, chosen version]
        self._values = np.array([[feature.value(given) for feature in features] for given in survey.inputs])

    def fit(self, leaves: int) -> Node:
        all_rows = np.arange(len(self._values))
        if leaves == 1:
            return self._leaf(all_rows)
        model = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=leaves, random_state=0)
        model.fit(self._values, self._regrets.argmin(axis=1), self._input_weights())
        return self._convert(model, 0, all_rows)

    def _input_weights(self) -> Array:
        """An input counts by what its second best version would cost it, so that a near tie decides nothing."""
        ranked = np.sort(self._regrets, axis=1)
        second_best = min(1, len(self._versions) - 1)
        weights: Array = np.minimum(ranked[:, second_best] - ranked[:, 0], 1) + _NEGLIGIBLE_REGRET
        return weights

    def _convert(self, model: DecisionTreeClassifier, index: int, rows: Array) -> Node:
        """Converts the model's node of that index, which these rows reach."""
        tree = model.tree_
        if tree.children_left[index] < 0:
            return self._leaf(rows)
        column = tree.feature[index]
        is_low = self._values[rows, column].astype(np.float32) <= tree.threshold[index]  # scikit-learn's precision
        yes = self._convert(model, tree.children_left[index], rows[is_low])
        no = self._convert(model, tree.children_right[index], rows[~is_low])
        if yes == no:
            return yes
        feature, at_most = self._test_between(rows[is_low], rows[~is_low], column)
        return Split(feature, at_most, yes, no)

    def _test_between(self, low_rows: Array, high_rows: Array, column: int) -> tuple[Feature, float]:
        """Returns a feature and a threshold that part the rows, as the feature in `column` does."""
        below = self._values[low_rows].max(axis=0)
        above = self._values[high_rows].min(axis=0)
        if self._features[column].is_derived:
            # If an input's own feature parts them too, it says more about the inputs that were not measured.
            for other, feature in enumerate(self._features):
                if not feature.is_derived and below[other] < above[other]:
                    column = other
                    break
        feature = self._features[column]
        threshold = _midpoint(below[column], above[column])
        return feature, math.floor(threshold) if feature.is_whole else threshold

    def _leaf(self, rows: Array) -> Node:
        """Ranks the versions. Each is judged only on the inputs that it allows, since its guard passes others on."""
        mean_regrets = []
        for column, index in enumerate(self._versions):
            version = self._survey.versions[index]
            allowed_rows = [row for row in rows if version.allows(self._survey.inputs[row])]
            mean_regrets.append(self._regrets[allowed_rows, column].mean() if allowed_rows else math.inf)
        ranking = [self._versions[column] for column in np.argsort(mean_regrets, kind="stable")]
        return _guarded(ranking, self._survey.versions)


def _midpoint(low: float, high: float) -> float:
    """Sizes grow by factors, so the geometric mean is taken where there is one."""
    return math.sqrt(low * high) if low > 0 else float(low + high) / 2


def _guarded(ranking: Sequence[int], versions: list[Version]) -> Node:
    """Unmeasured inputs reach a leaf too, so a version with conditions is taken only behind a test of them."""
    if not ranking:
        return NO_VERSION
    best = ranking[0]
    if not versions[best].conditions:
        return best
    return Guard(best, no=_guarded(ranking[1:], versions))


def _regrets(survey: Survey) -> Array:
    """Returns an array [input, version]."""
    best_seconds = survey.seconds.min(axis=1, keepdims=True)
    regrets: Array = np.minimum(np.log(survey.seconds / best_seconds), _WORST_REGRET)
    return regrets


def _regrets_of_tree(root: Node, survey: Survey) -> list[float]:
    """Returns the regret of the tree's choice for each input."""
    regrets = []
    for features, version_regrets in zip(survey.inputs, _regrets(survey), strict=True):
        version = choose_version(root, survey.versions, features)
        regrets.append(_WORST_REGRET if version == NO_VERSION else version_regrets[version])
    return regrets


def _cross_validated_regret(survey: Survey, fit: Callable[[Survey], Node]) -> float:
    """The inputs are dealt to the folds in order of size, so that every fold has small and large ones."""
    rows = np.array(sorted(range(len(survey.inputs)), key=lambda row: list(survey.inputs[row].values())))
    fold_of_row = np.arange(len(rows)) % _FOLDS
    regrets = []
    for fold in np.unique(fold_of_row):
        root = fit(survey.part(rows[fold_of_row != fold]))
        regrets += _regrets_of_tree(root, survey.part(rows[fold_of_row == fold]))
    return float(np.mean(regrets))
