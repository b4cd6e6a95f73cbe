"""Versions that come from a template or a function, and the search of their parameters by groups."""

from pathlib import Path

import pytest

import tracetune
from tests.support.needs import need
from tests.support.tuning import statuses, tune
from tracetune.tuning.experiments.experiment import load_experiment
from tracetune.tuning.experiments.machine_facts import machine_facts

SOURCE = """
#include <stdio.h>
#include "cost.h"
int main(void) { printf("result %d\\ncost: %d\\n", RESULT, COST); }
"""
# The best is A=3 B=2 C=1. With B=3 the result is wrong.
TEMPLATE = """\
enum { COST = {{ 10 + (A - 3) ** 2 * 4 + (B - 2) ** 2 * 3 + (1 - C) * 5 }}, RESULT = {{ (B == 3) | int }} };
/* {{ vector_bytes }} */
"""
EXPERIMENT = r"""
sources = ["app.c"]
[generate]
"cost.h" = "cost.jinja"
[space]
parameters = { A = [1, 2, 3, 4], B = [1, 2, 3], C = [0, 1] }
groups = [["A", "B"], ["C"]]
[search]
objective_from = 'cost: (\d+)'
"""


@pytest.fixture
def experiment(program):
    program.write_text(SOURCE)
    Path("cost.jinja").write_text(TEMPLATE)
    Path("e.toml").write_text(EXPERIMENT)
    return Path("e.toml")


def test_a_model_and_the_machines_facts_narrow_a_search_by_groups(experiment):
    constraint = "A * vector_bytes < 4 * vector_bytes"
    result = tune(experiment, budget=30, model="A * B", model_keeps=3, constraints=[constraint])
    assert result["settings"] == {"A": "3", "B": "2", "C": "1"}
    trials = tracetune.trials(result["id"]).query("strategy == 'groups'")
    first_sweep = [" ".join(settings) for settings in trials.settings[:3]]
    assert first_sweep == ["A=3 B=3", "A=2 B=3", "A=3 B=2"]
    assert not any("A=4" in settings for settings in trials.settings)
    assert statuses(result)["A=3 B=3"] == "wrong answer"

    generated = Path(result["generated"]["cost.h"]).read_text()
    assert "COST = 10," in generated
    assert f"/* {machine_facts()['vector_bytes']} */" in generated
    assert not Path("cost.h").exists()


def test_a_function_generates_a_source_for_a_build_command_but_only_once_started(experiment):
    need("make")
    marker = Path("has-run").absolute()
    Path("gen.py").write_text(
        f"open({str(marker)!r}, 'w').close()\n"
        "def write(A, cores):\n"
        "    return f'int cost(void) {{ return {100 // A}; }}'\n"
    )
    Path("app.c").write_text(
        '#include <stdio.h>\nint cost(void);\nint main(void) { printf("1\\ncost: %d\\n", cost()); }'
    )
    Path("Makefile").write_text("app: app.o cost.o\n")
    text = EXPERIMENT.replace('sources = ["app.c"]', 'build = "make"\nprogram = "app"')
    experiment.write_text(text.replace('"cost.h" = "cost.jinja"', '"cost.c" = "gen.py:write"'))
    assert "generate: cost.c by running gen.py:write" in load_experiment(experiment).commands()
    assert not marker.exists()

    result = tune(experiment, budget=30, parameters={"A": [1, 4]}, groups=[])
    assert result["gain"] == pytest.approx(4)
    assert marker.exists()


@pytest.mark.parametrize(
    ("template", "cause"),
    [("{{ UNKNOWN }}", "cost.jinja: 'UNKNOWN' is undefined"), ("\n{% for %}", "cost.jinja, line 2")],
)
def test_a_broken_template_is_named(experiment, template, cause):
    Path("cost.jinja").write_text(template)
    with pytest.raises(tracetune.FileError, match=cause):
        tune(experiment)


def test_a_file_that_would_hide_the_generated_one_is_refused(experiment):
    Path("cost.h").write_text("mine")
    with pytest.raises(tracetune.FileError, match="in the place of the generated file"):
        tune(experiment)
    assert Path("cost.h").read_text() == "mine"


def test_a_program_loads_the_library_that_was_built_with_it(program):
    """Its makefile leaves that to the installation."""
    need("make")
    program.write_text('#include <stdio.h>\nint cost(void);\nint main(void) { printf("1\\ncost: %d\\n", cost()); }')
    Path("cost.c").write_text("int cost(void) { return V; }")
    Path("Makefile").write_text("app:\n\tcc -shared -fPIC cost.c -o libcost.so\n\tcc app.c -L. -lcost -o app\n")
    Path("e.toml").write_text('build = "make"\nprogram = "app"\n')
    result = tune("e.toml", budget=30, defines={"V": [6, 2]}, objective_from=r"cost: (\d+)")
    assert result["gain"] == pytest.approx(3)
