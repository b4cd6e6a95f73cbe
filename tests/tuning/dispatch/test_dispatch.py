"""Learned dispatchers: on costs that are known, and on real programs."""

import subprocess

import numpy as np
import pytest

import tracetune
from tests.support.recording import EXAMPLES, build
from tracetune.tuning.dispatch.decision_tree import learn
from tracetune.tuning.dispatch.survey import Survey, Version
from tracetune.tuning.experiments.constraints import Constraint

ALLOWED_LOSS = 0.02


def make_survey(sizes, costs, conditions=None):
    """By the name of each version, `costs` has its time as a function of the size, and `conditions` its constraints."""
    versions = []
    seconds = []
    for number, (name, cost) in enumerate(costs.items()):
        constraints = [Constraint(text) for text in (conditions or {}).get(name, ())]
        version = Version(number, name, [], {}, constraints)
        versions.append(version)
        seconds.append([cost(n) if version.allows({"n": n}) else np.inf for n in sizes])
    return Survey(versions, [{"n": n} for n in sizes], np.array(seconds, float).T)


def choices(dispatcher, sizes):
    return [dispatcher.choose({"n": n}) for n in sizes]


def output_of(folder, code, *flags):
    program = build(folder, "gcc", f"#include <stdio.h>\n{code}", *flags, exact=False)
    return subprocess.check_output(program, text=True)


def test_prime_factors_decide_and_a_needless_version_is_left_out():
    costs = {
        "any": lambda n: 2,
        "thirds": lambda n: 1 if n % 3 == 0 else 4,
        "twin": lambda n: 1.99 if n > 30 else 2.1,
    }
    dispatcher = learn(make_survey(range(2, 60), costs), ALLOWED_LOSS)
    assert dispatcher.used == [0, 1]
    assert dispatcher.cross_validated_loss == pytest.approx(0.002, abs=0.002)
    assert choices(dispatcher, [999, 1000]) == [1, 0]


def test_the_size_itself_decides_where_its_factors_say_no_more():
    costs = {"small": lambda n: n, "large": lambda n: 50}
    dispatcher = learn(make_survey([4, 8, 16, 32, 64, 128, 256, 512], costs), ALLOWED_LOSS)
    assert choices(dispatcher, [30, 500, 1000]) == [0, 1, 1]


@pytest.mark.parametrize("text", ["n / 2 % 2 == 0", "n % 2.5 < 1", "n % 4 == 1 or n / 3 > 6"])
def test_a_constraint_means_the_same_in_c(tmp_path, text):
    constraint = Constraint(text)
    main = f"int main(void) {{ for (long n = 1; n < 30; n++) putchar('0' + ({constraint.as_c({})})); }}"
    expected = ["1" if constraint.holds({"n": n}) else "0" for n in range(1, 30)]
    assert list(output_of(tmp_path, main)) == expected


def test_no_input_reaches_a_version_that_it_breaks():
    costs = {"plain": lambda n: 2, "blocked": lambda n: 1}
    survey = make_survey([16, 32, 48, 64, 80, 96], costs, conditions={"blocked": ["n % 16 == 0"]})
    sizes = range(1, 200)
    assert choices(learn(survey, ALLOWED_LOSS), sizes) == [1 if n % 16 == 0 else 0 for n in sizes]


def test_the_c_dispatcher_of_real_transforms(tmp_path):
    result = tracetune.learn(EXAMPLES / "dft.toml", sizes=[16, 64, 90, 97, 120, 149, 180, 211], budget=1)
    code = [result["c"]]
    for number, version in enumerate(result["versions"]):
        code.append(f'const char *f_{number}(void) {{ return "{version["label"]}"; }}')
    code.append("int main(void) { for (long n = 2; n < 1100; n++) puts(DFT_CHOOSE(f, n)()); }")
    labels = output_of(tmp_path, "\n".join(code), "-Wall", "-Wextra", "-Werror").split()

    label_by_size = dict(enumerate(labels, start=2))
    assert label_by_size[1009] == "-DMETHOD=bluestein"
    radix_2_sizes = [n for n, label in label_by_size.items() if label.endswith("radix_2")]
    assert all(n.bit_count() == 1 for n in radix_2_sizes)


def test_learning_needs_several_sizes():
    with pytest.raises(tracetune.FileError, match="at least 4 sizes"):
        tracetune.learn(EXAMPLES / "matmul.toml")
