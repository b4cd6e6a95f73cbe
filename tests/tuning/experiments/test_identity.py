"""Which changes make an experiment another one."""

from dataclasses import dataclass, replace

import pytest

from tracetune.tuning.experiments.experiment import Experiment, Search, with_changes
from tracetune.tuning.experiments.identity import Setup, canonical_form, experiment_id

SETUP = Setup(machine="Some CPU, 4 cores", compiler="gcc 12.2.0", source_hash="0123456789abcdef")
EXPERIMENT = with_changes(
    Experiment(name="solver", sources=("solver.c",)),
    {"timeout": 30, "space": {"sources": {"plain": ["a.c"], "blocked": ["b.c"]}}},
)


@dataclass(frozen=True)
class LaterExperiment(Experiment):
    later_option: str = "off"


def test_the_canonical_form_is_pinned():
    assert canonical_form(EXPERIMENT, SETUP) == (
        '[{"name": "solver", "search": {"timeout": 30}, "sources": ["solver.c"], '
        '"space": {"sources": {"plain": ["a.c"], "blocked": ["b.c"]}}}, '
        '"Some CPU, 4 cores", "gcc 12.2.0", "0123456789abcdef"]'
    )


def test_a_new_option_changes_the_id_only_where_it_is_used():
    later = LaterExperiment(**vars(EXPERIMENT))
    assert experiment_id(later, SETUP) == experiment_id(EXPERIMENT, SETUP)
    assert experiment_id(replace(later, later_option="on"), SETUP) != experiment_id(EXPERIMENT, SETUP)


def test_the_limits_and_the_spelling_of_a_number_do_not_change_the_id():
    longer = replace(EXPERIMENT, search=Search(timeout=30, budget=600, trials=50))
    assert experiment_id(longer, SETUP) == experiment_id(EXPERIMENT, SETUP)


@pytest.mark.parametrize(
    "changes",
    [{"seed": 2}, {"args": "100"}, {"tolerance": 1e-9}, {"space": {"sources": {"blocked": ["b.c"], "plain": ["a.c"]}}}],
)
def test_other_options_change_the_id(changes):
    assert experiment_id(with_changes(EXPERIMENT, changes), SETUP) != experiment_id(EXPERIMENT, SETUP)


@pytest.mark.parametrize("part", Setup._fields)
def test_another_machine_compiler_or_source_changes_the_id(part):
    assert experiment_id(EXPERIMENT, SETUP._replace(**{part: "other"})) != experiment_id(EXPERIMENT, SETUP)
