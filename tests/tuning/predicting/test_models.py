"""A model in place of a search. The program prints its costs, so the right choice is known."""

from pathlib import Path

import pytest

import tracetune
from tests.support.command import run
from tracetune.tuning.experiments.experiment import EXAMPLES

# On the reference input, a version takes 12 / SIZE for a call and 30 to convert. The input "liar" misstates its work.
SOURCE = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(int argc, char **argv) {
    int size = atoi(argv[1]), is_liar = !strcmp(argv[2], "liar");
    double works[] = {[1] = 1, [2] = 1, [3] = 1.1, [4] = 3};
    if (argc > 3) return !printf("SIZE=2: 1\\nSIZE=3: 1.1\\nSIZE=4: 3\\n");
    double work = !strcmp(argv[2], "reference") ? 1 : is_liar ? size * size : works[size];
    int result = !strcmp(argv[2], "odd") && size == 3;
    printf("result %d\\nsetup %g\\ncall %g\\n", result, size > 1 ? 30 * work : 0, 12 * work / size);
}
"""
EXPERIMENT = r"""
sources = ["app.c"]
run = "{program} {SIZE} {args}"
args = "usual"
space.parameters.SIZE = [1, 2, 3, 4]
search.objective_from = 'call (\S+)'
prediction = { profile = "reference", work = "{args} estimate", setup_from = 'setup (\S+)' }
"""


@pytest.fixture
def experiment(program):
    program.write_text(f"{SOURCE}/* {program} */")  # so that it has no profile yet
    Path("e.toml").write_text(EXPERIMENT)
    return Path("e.toml")


def test_the_best_speed_over_work_is_chosen_and_proved_from_a_profile_that_is_kept(experiment):
    result = tracetune.predict(experiment, traces=False)
    assert result["settings"] == result["models_settings"] == result["proof"]["settings"] == {"SIZE": "3"}
    assert result["proof"]["gain"] == pytest.approx(3 / 1.1)
    best = result["ranking"][0]
    assert (best["predicted_speedup"], best["calls_to_repay"]) == (pytest.approx(3 / 1.1), 5)
    assert result["profile_seconds"] > 0
    assert tracetune.predict(experiment, args="other", proves=False)["profile_seconds"] is None


def test_too_few_calls_do_not_repay_the_conversion(experiment):
    output = run("predict", experiment, "--calls", "3").stdout
    assert output.startswith("Keep SIZE=1.")
    assert "repaid after 5 calls, against 3 expected" in " ".join(output.split())


def test_a_run_overrules_a_wrong_model_and_a_wrong_result(experiment):
    liar = tracetune.predict(experiment, args="liar")
    assert (liar["converts"], liar["settings"], liar["models_settings"]) == (False, {}, {"SIZE": "3"})
    odd = tracetune.predict(experiment, args="odd", calls=10, proves=False)
    assert odd["settings"] == {"SIZE": "2"}
    assert "SIZE=3 fails on this input" in odd["notes"][0]


def test_a_program_that_states_no_work_is_told_how(experiment):
    with pytest.raises(tracetune.FileError, match="must print lines such as 'SIZE=2: "):
        tracetune.predict(experiment, work="{args}")


def test_the_example_reads_matrix_market_and_estimates_its_fill(tmp_path):
    entries = [(2 * block + row, 2 * block + column) for block in range(12) for row, column in ((1, 1), (2, 1), (2, 2))]
    lines = ["%%MatrixMarket matrix coordinate pattern symmetric", "% 2 by 2 blocks", f"24 24 {len(entries)}"]
    (tmp_path / "a.mtx").write_text("\r\n".join([*lines, *(f"{row} {column}" for row, column in entries)]))
    options = {"parameters": {"ROWS": [1, 2, 4], "COLUMNS": [1, 2]}, "proves": False}
    result = tracetune.predict(EXAMPLES / "blocked.toml", args=str(tmp_path / "a.mtx"), **options)
    fills = {row["version"]: row["work"] for row in result["ranking"]}
    assert (fills["ROWS=2 COLUMNS=2"], fills["ROWS=4 COLUMNS=2"]) == (1, 2)
    assert not result["notes"]

    (tmp_path / "a.mtx").write_text("\n".join(lines))
    with pytest.raises(tracetune.FileError, match=r"a\.mtx: has fewer entries than it states"):
        tracetune.predict(EXAMPLES / "blocked.toml", args=str(tmp_path / "a.mtx"), **options)
