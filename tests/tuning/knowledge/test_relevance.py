"""Suggestions follow the few features that tell of a flag."""

import random

from tracetune.tuning.experiments.experiment import EXAMPLES, experiment_of
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.knowledge import neighbours
from tracetune.tuning.knowledge.file_format import Entry
from tracetune.tuning.knowledge.relevance import ranked_features


def program_with(rng, divides):
    static = {f"noise {index}": rng.random() for index in range(30)} | {"divides": divides}
    flags = ("-fno-math-errno",) if divides > 0.5 else ()
    return Entry(str(rng.random()), "name", "gcc", "machine", 2.0, flags, static)


def test_a_feature_that_decides_the_choice_tells_one_bit_and_a_blind_one_none():
    examples = [{"telling": index, "blind": index % 2, "constant": 1} for index in range(4)]
    assert ranked_features(examples, "aabb") == {"telling": 1.0}


def test_one_telling_feature_outweighs_thirty_others():
    rng = random.Random(1)
    known = [program_with(rng, index / 40) for index in range(40)]
    space = Space(experiment_of(EXAMPLES / "stencil.c"))
    assert next(iter(neighbours.telling_features(known))) == "divides"
    for divides in [0.05, 0.95] * 10:
        first, *_ = neighbours.suggested_for(program_with(rng, divides), known, space)
        assert bool(first) == (divides > 0.5)
