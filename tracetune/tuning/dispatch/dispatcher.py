"""A dispatcher: a decision tree that chooses a version of a program by the features of its input."""

from dataclasses import dataclass

from tracetune.tuning.dispatch.features import Feature
from tracetune.tuning.dispatch.survey import Survey, Version

NO_VERSION = -1  # the leaf for inputs that no version allows


@dataclass(frozen=True)
class Split:
    feature: Feature
    at_most: float
    yes: "Node"
    no: "Node"


@dataclass(frozen=True)
class Guard:
    """Takes a version if the input meets its conditions."""

    version: int
    no: "Node"


Node = Split | Guard | int  # a leaf is the index of a version in the survey


@dataclass(frozen=True)
class Dispatcher:
    """A loss of 0.02 means 2% more time than each input's best version takes, as a geometric mean over the inputs."""

    survey: Survey
    root: Node
    loss: float
    cross_validated_loss: float
    best_single: int  # the version that one would take without a dispatcher
    best_single_loss: float

    @property
    def used(self) -> list[int]:
        """The versions that it can choose."""
        return sorted(_versions_in(self.root) - {NO_VERSION})

    def choose(self, features: dict[str, float]) -> int:
        return choose_version(self.root, self.survey.versions, features)


def choose_version(node: Node, versions: list[Version], features: dict[str, float]) -> int:
    while not isinstance(node, int):
        if isinstance(node, Split):
            node = node.yes if node.feature.value(features) <= node.at_most else node.no
        else:
            node = node.version if versions[node.version].allows(features) else node.no
    return node


def _versions_in(node: Node) -> set[int]:
    if isinstance(node, Split):
        return _versions_in(node.yes) | _versions_in(node.no)
    if isinstance(node, Guard):
        return {node.version} | _versions_in(node.no)
    return {node}
