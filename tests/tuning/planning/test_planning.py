"""Decision graphs. The library prints a cost that follows from its choices, so the best plan is known."""

import random
import re
import subprocess
from collections import Counter
from functools import cache
from itertools import islice
from pathlib import Path

import pytest

import tracetune
from tests.support.command import run
from tests.support.needs import need
from tracetune.recorder.building import INCLUDE
from tracetune.tuning.experiments.experiment import EXAMPLES
from tracetune.tuning.planning import bandit
from tracetune.tuning.planning.graph import Asked, Choice, Outcome

# It divides n by a radix until 1 is left. The radix 6 is the cheapest, and gives a wrong result.
LIBRARY = """
#include <stdio.h>
#include <stdlib.h>
#include <tracetune_choice.h>
static const long prices[] = {[2] = 10, [3] = 12, [4] = 13, [5] = 20, [6] = 1, [8] = 30};
static long result;

static long cost_of(long n) {
    long radices[8];
    int count = 0;
    for (long radix = 2; radix <= 8; radix++)
        if (prices[radix] && n % radix == 0) radices[count++] = radix;
    if (!count) return 0;
    long radix = TRACETUNE_CHOOSE(radix, radices, count, n);
    if (n % radix) abort();
    result += radix == 6;
    return prices[radix] + cost_of(n / radix);
}

int main(int argc, char **argv) {
    long cost = argc > 1 ? cost_of(atol(argv[1])) : 0;
    printf("result %ld\\ncost: %ld\\n", result, cost);
}
"""
PRICES = {2: 10, 3: 12, 4: 13, 5: 20, 8: 30}
OPTIONS = {"sizes": [16, 48, 80, 192], "objective_from": r"cost: (\d+)", "traces": False}


@cache
def least_cost(n):
    return min((price + least_cost(n // radix) for radix, price in PRICES.items() if n % radix == 0), default=0)


def compiled(source, folder, compiler="gcc"):
    command = [need(compiler), "-O1", "-Wall", "-Wextra", "-Werror", f"-I{folder}", source, "-o", "built"]
    subprocess.run(command, check=True)
    return Path("built").absolute()


def cost_printed(built, n, **variables):
    output = subprocess.check_output([built, str(n)], env=variables, text=True)
    assert output.startswith("result 0")
    return int(output.split()[-1])


@pytest.fixture
def library(program):
    program.write_text(LIBRARY)
    return program


@pytest.mark.parametrize("method", ["dynamic", "bandit"])
def test_the_plans_are_the_cheapest_that_are_right(library, method):
    result = tracetune.plan(library, method=method, **OPTIONS)
    assert result["proof"]["datasets"]["n=16"]["gain"] == pytest.approx(4 * PRICES[2] / least_cost(16))
    assert any("went wrong" in note for note in result["notes"])
    options = result["graph"]["radix(n=48)"]
    assert options[0]["is_chosen"]
    assert options[0]["leads_to"] == f"radix(n={48 // options[0]['option']})"
    assert [option["option"] for option in options if option["failed"]] == [6]

    Path("saved").write_text(result["plans"])
    built = compiled(library, INCLUDE)
    for n in OPTIONS["sizes"]:
        assert cost_printed(built, n, TRACETUNE_PLANS="saved") == least_cost(n)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_trees_need_no_tracetune_and_give_valid_options_for_unseen_sizes(library, compiler):
    Path("own").mkdir()
    arguments = ["--sizes", "16,48,80,192", "--objective-from", OPTIONS["objective_from"], "--no-traces"]
    command = run("plan", library, *arguments, "--header", "own/tracetune_choice.h")
    assert "radix(n=16) = 4, radix(n=4) = 4" in command.stdout, command.stderr
    built = compiled(library, "own", compiler)
    for n in OPTIONS["sizes"]:
        assert cost_printed(built, n) == least_cost(n)
    for n in (7, 9, 30, 125, 256, 360, 1024, 5120):
        assert cost_printed(built, n) <= 1.2 * least_cost(n)


def test_a_saved_plan_cannot_force_an_invalid_option(library):
    Path("edited").write_bytes("\ufeff# by hand\r\n\r\n  radix 16 = 3\r\nradix 8 = 8\r\n".encode())
    assert cost_printed(compiled(library, INCLUDE), 16, TRACETUNE_PLANS="edited") == PRICES[2] + PRICES[8]


def test_a_program_without_choices_is_told_how_to_mark_them(program):
    with pytest.raises(tracetune.FileError, match="mark them with TRACETUNE_CHOOSE"):
        tracetune.plan(program)


def test_a_library_tunes_itself_at_the_time_of_use(program):
    program.write_text("""
    #include <tracetune_choice.h>
    #include <unistd.h>
    static void prepare(void *nap) {
        static const long ways[] = {0, 1}, naps[][2] = {{9000, 6000}, {12000, 300}};
        long way = TRACETUNE_CHOOSE(way, ways, 2, 7);
        *(long *)nap = TRACETUNE_CHOOSE(nap, naps[way], 2, way);
    }
    static void run(void *nap) { usleep(*(long *)nap); }
    int main(void) {
        long nap;
        return tracetune_tune(prepare, run, &nap) < 0 || nap != 300 || tracetune_save_plans("saved");
    }
    """)
    subprocess.run(compiled(program, INCLUDE), check=True)
    assert Path("saved").read_text().splitlines()[1:] == ["way 7 = 1", "nap 0 = 6000", "nap 1 = 300"]


class TwoArms:
    """Option 0 is better on average, but the few best results lie behind option 1."""

    def run(self, plan, seed=0):
        rng = random.Random(seed)
        asked = []
        for name, count in (("arm", 2), ("rest", 200)):
            choice = Choice(name, tuple(each.taken for each in asked))
            asked.append(Asked(choice, (), tuple(range(count)), plan.get(choice, rng.randrange(count))))
        arm, rest = (each.taken for each in asked)
        return Outcome(10 + rest / 200 if arm == 0 else 1 + rest / 5, asked)


def test_the_bandit_favours_the_best_results_and_not_the_best_mean():
    pulls = Counter()
    for seed in range(8):
        pulls.update(
            outcome.asked[0].taken for outcome in islice(bandit.trials(TwoArms(), {}, random.Random(seed)), 60)
        )
    assert pulls[1] > 2 * pulls[0]


def test_every_plan_of_the_example_transforms_alike():
    result = tracetune.plan(EXAMPLES / "fft.toml", sizes=[38, 60, 221], traces=False, budget=10)
    assert not [note for note in result["notes"] if "went wrong" in note]
    assert {option["option"] for option in result["graph"]["radix(n=221)"]} == {13, 17}


def test_the_tutorial_leads_to_headers_that_need_no_tracetune(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (Path(__file__).parents[3] / "docs" / "tutorial-kernel.md").read_text()
    for name, content in re.findall(r"Save this as `(\S+)`.*?```\w+\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(content)
    tune, plan, (build, use) = (block.splitlines() for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL))

    verdict = run(*tune[0].split()[1:], "--sizes", "128,256", "--no-traces")
    generated = re.search(r"^generated +(\S+)", verdict.stdout, re.MULTILINE)
    assert generated, verdict.stderr
    Path("tuned").mkdir()
    Path("tuned/tile.h").write_text(Path(generated[1]).read_text())
    assert "block(n), from 7 sub-problems" in run(*plan[0].split()[1:], "--no-traces").stdout
    subprocess.run(build.split(), check=True)
    transposed = (k % 1000 * 1000 + k // 1000 for k in range(1000**2))
    checksum = sum(source % 101 * (k % 7) for k, source in enumerate(transposed))
    assert int(subprocess.check_output(use.split())) == checksum
