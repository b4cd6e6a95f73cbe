"""Learned dispatchers: on costs that are known, and on real programs."""

import subprocess

import numpy as np
import pytest

import tracetune
from tests.support.recording import EXAMPLES, build
from tracetune.tuning.dispatch.decision_tree import learn
from tracetune.tuning.dispatch.survey import Survey, Version
from tracetune.tuning.experiments.constraints import Constraint


def survey(sizes, costs, conditions=None):
    versions = [
        Version(at, name, [], {}, [Constraint(each) for each in (conditions or {}).get(name, ())])
        for at, name in enumerate(costs)
    ]
    seconds = [
        [
            cost(n) if version.allows({"n": n}) else np.inf
            for version, cost in zip(versions, costs.values(), strict=True)
        ]
        for n in sizes
    ]
    return Survey(versions, [{"n": n} for n in sizes], np.array(seconds, float))


def test_prime_factors_decide_and_a_needless_version_is_left_out():
    costs = {"any": lambda n: 2, "thirds": lambda n: 1 if n % 3 == 0 else 4, "twin": lambda n: 1.99 if n > 30 else 2.1}
    found = learn(survey(range(2, 60), costs), 0.02)
    assert (found.used, found.cross_validated_loss) == ([0, 1], pytest.approx(0.002, abs=0.002))
    assert [found.choose({"n": n}) for n in (999, 1000)] == [1, 0]


def test_the_size_itself_decides_where_its_factors_say_no_more():
    found = learn(survey([4, 8, 16, 32, 64, 128, 256, 512], {"small": lambda n: n, "large": lambda n: 50}), 0.02)
    assert [found.choose({"n": n}) for n in (30, 500, 1000)] == [0, 1, 1]


@pytest.mark.parametrize("text", ["n / 2 % 2 == 0", "n % 2.5 < 1", "n % 4 == 1 or n / 3 > 6"])
def test_a_constraint_means_the_same_in_c(tmp_path, text):
    main = f"int main(void) {{ for (long n = 1; n < 30; n++) putchar('0' + ({Constraint(text).as_c({})})); }}"
    printed = subprocess.check_output(build(tmp_path, "gcc", f"#include <stdio.h>\n{main}", exact=False), text=True)
    assert printed == "".join(str(int(Constraint(text).holds({"n": n}))) for n in range(1, 30))


def test_no_input_reaches_a_version_that_it_breaks():
    measured = survey(
        [16, 32, 48, 64, 80, 96], {"plain": lambda n: 2, "blocked": lambda n: 1}, {"blocked": ["n % 16 == 0"]}
    )
    found = learn(measured, 0.02)
    assert [found.choose({"n": n}) for n in range(1, 200)] == [int(n % 16 == 0) for n in range(1, 200)]


def test_the_c_dispatcher_of_real_transforms(tmp_path):
    found = tracetune.learn(EXAMPLES / "dft.toml", sizes=[16, 64, 90, 97, 120, 149, 180, 211], budget=1)
    functions = "".join(
        f'const char *f_{at}(void) {{ return "{each["label"]}"; }}\n' for at, each in enumerate(found["versions"])
    )
    main = "int main(void) { for (long n = 2; n < 1100; n++) puts(DFT_CHOOSE(f, n)()); }"
    program = build(
        tmp_path,
        "gcc",
        f"#include <stdio.h>\n{found['c']}{functions}{main}",
        "-Wall",
        "-Wextra",
        "-Werror",
        exact=False,
    )
    chosen = dict(enumerate(subprocess.check_output(program, text=True).split(), 2))
    assert chosen[1009] == "-DMETHOD=bluestein"
    assert all(n.bit_count() == 1 for n, label in chosen.items() if label.endswith("radix_2"))
    with pytest.raises(tracetune.FileError, match="at least 4 sizes"):
        tracetune.learn(EXAMPLES / "matmul.toml")
