"""A small program whose versions are fast, wrong or broken on purpose, and the frozen files of tuning."""

import json
from pathlib import Path

import psutil

import tracetune

FROZEN = Path(__file__).parents[1] / "data" / "tuning-v1"

# It sleeps, so that other tests on the same cores do not change which version is faster.
VERSIONS = """#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
enum { SLOW, FAST, WRONG, CRASH, HANG, GREEDY, BROKEN, CLOSE, SLOWER };
#ifndef V
#define V SLOW
#endif
_Static_assert(V != BROKEN, "broken on purpose");
int main(void) {
    if (V == CRASH) raise(SIGSEGV);
    if (V == HANG) { if (!fork()) setsid(); for (;;) pause(); }
    while (V == GREEDY) { char *volatile more = malloc(1 << 22); memset(more, 1, 1 << 22); usleep(1000); }
    usleep(V == FAST ? 15000 : V == SLOW ? 45000 : V == SLOWER ? 90000 : 1000);
    fclose(fopen("written.txt", "w"));
    printf("result %s\\n", V == WRONG ? "2.0" : V == CLOSE ? "1.0000001" : "1.0");
}
"""


def tune(experiment, *versions, **changes):
    """Tunes briefly and without the compiler's flags. `versions` are values of V to try beside the baseline's SLOW."""
    options = {"flags": "none", "budget": 3, "traces": False}
    if versions:
        options["defines"] = {"V": ["SLOW", *versions]}
    return tracetune.tune(experiment, **(options | changes))


def statuses(summary):
    """Returns the status of each trial by its settings, such as {"": "measured", "-DV=FAST": "winner"}."""
    rows = tracetune.trials(summary["id"]).itertuples()
    return {" ".join(row.settings): row.status for row in rows if row.strategy != "reference"}


def running_programs(experiment_id):
    """Returns the processes whose program was built for this experiment."""
    return [process for process in psutil.process_iter(["exe"]) if experiment_id in (process.info["exe"] or "")]


def assert_has_values(actual, frozen, where="the top"):
    """Compares with frozen JSON. A table may have gained keys since, as when a column or an option was added."""
    if isinstance(frozen, dict):
        for key, value in frozen.items():
            assert_has_values(actual[key], value, f"{where}.{key}")
    elif isinstance(frozen, list):
        assert len(actual) == len(frozen), where
        for index, value in enumerate(frozen):
            assert_has_values(actual[index], value, f"{where}[{index}]")
    else:
        assert actual == frozen, where


def frozen_values(name):
    return json.loads((FROZEN / name).read_text(encoding="utf-8"))
