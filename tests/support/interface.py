"""Describes what programs can rely on, as lists of facts such as "profile --by" or "info: warnings".

tests/data/interface.json holds the facts of the latest release. To write it, run this file with that release first on
the path:

    PYTHONPATH=RELEASE python tests/support/interface.py > tests/data/interface.json
"""

import inspect
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import tracetune

COMMAND = [sys.executable, "-P", "-m", "tracetune"]
PACKAGE = Path(tracetune.__file__).parent
SMALL_RUN = PACKAGE / "app" / "demo" / "jacobi_2"
LARGE_RUN = PACKAGE / "app" / "demo" / "jacobi_4"

# The keys of these objects are data, such as the names of a program's parameters, and not part of the interface.
_KEYED_BY_DATA = {"unavailable", "caveats", "about", "settings", "environment"}

_PROGRAM = """#include <stdio.h>
#include <unistd.h>
#include <tracetune_live.h>
#ifndef NAP
#define NAP 300
#endif
void kernel(void);
int main(void) {
    for (int step = 0; step < 60; step++) TRACETUNE_LIVE(kernel, step / 60.0, kernel());
    usleep(NAP);
    puts("done");
}
"""
_KERNEL = "#include <unistd.h>\nvoid kernel(void) { usleep(100); }\n"


def python_facts():
    """Each exported name, each argument with its position and default, and each error's base classes."""
    for name in tracetune.__all__:
        yield name
        exported = getattr(tracetune, name)
        if inspect.isfunction(exported):
            yield from _argument_facts(name, exported)
        elif issubclass(exported, Exception):
            yield from (f"{name} is a {base.__name__}" for base in exported.__mro__[1:-2])
        else:
            members = [*dir(exported), *exported.__annotations__]
            yield from (f"{name}.{member}" for member in members if not member.startswith("_"))


def _argument_facts(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield f"{name}(*) from position {position}"
            continue
        if parameter.kind is parameter.VAR_KEYWORD:
            yield f"{name}(**)"
            continue
        argument = f"{name}({parameter.name})"
        yield argument
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{argument} at position {position}"
        if parameter.default is not parameter.empty:
            yield f"{argument} defaults to {_without_address(parameter.default)}"


def _without_address(value):
    return "a function" if callable(value) else repr(value)


def flag_facts():
    """Each command, each of its flags, and each value in a list of choices."""
    listing = _run("--help").partition("commands:")[2].partition("options:")[0]
    for command in re.findall(r"^  (\w+)", listing, re.MULTILINE):
        yield command
        if command == "cc":
            continue  # its arguments are the compiler's
        text = _run(command, "--help")
        for line in re.findall(r"^  (-.*?)(?:  |$)", text, re.MULTILINE):
            yield from (f"{command} {flag}" for flag in re.findall(r"(?:^|, )(--?[\w-]+)", line))
        for choices in re.findall(r"\{([\w,-]+)\}", text):
            yield from (f"{command} takes {choice}" for choice in choices.split(","))


def analysis_json_facts():
    for command in (["info"], ["metrics"], ["findings"], ["causes"], ["health"], ["instances", "-m", "time"]):
        yield from _key_facts(command[0], _json_of(*command, LARGE_RUN))
    yield from _key_facts("profile", _json_of("profile", LARGE_RUN, "-m", "time", "--by", "callpath,location"))
    yield from _key_facts("profile", _json_of("profile", LARGE_RUN, "-m", "time", "--by", "region"))
    yield from _key_facts("compare", _json_of("compare", SMALL_RUN, LARGE_RUN))
    ready_views = _json_of("views")
    yield from _key_facts("views", ready_views)
    yield from (f"the ready view {row['view']}" for row in ready_views)
    yield from (f"the metric {key}" for key in _json_of("info", LARGE_RUN)["metrics"])


def tuning_json_facts():
    """Needs GCC, and leaves files in the current folder."""
    Path("main.c").write_text(_PROGRAM)
    Path("kernel.c").write_text(_KERNEL)
    program = ["main.c", "kernel.c", f"--cflags=-I{PACKAGE / 'recorder' / 'include'}"]
    versions = ["-D", "NAP=30000,300", "--flags", "none"]

    tuned = _json_of("tune", *program, *versions, "--budget", "60", "--no-traces")
    yield from _key_facts("tune", tuned)
    yield from _key_facts("trials", _json_of("trials"))
    trials = _json_of("trials", tuned["id"])
    yield from _key_facts("trials ID", trials)
    yield from _key_facts("trial", _json_of("trial", trials[0]["id"]))
    yield from _key_facts("knowledge", _json_of("knowledge", "list"))
    yield from _key_facts("suggest", _json_of("suggest", *program))
    yield from _key_facts("learn", _json_of("learn", *program, *versions, "--sizes", "1,2,3,4", "--budget", "1"))
    several_versions = _json_of("multiversion", *program, "--function", "kernel", "--variant=-O2")
    yield from (f"multiversion: {key}" for key in several_versions)
    yield from (f"adapt: {key}" for key in _json_of("adapt", *program, "--kernel", "kernel.c"))


def remote_facts():
    """The keys of the window's reply, with a call selected."""
    with tempfile.TemporaryDirectory() as folder:
        socket = ["--socket", Path(folder, "socket")]
        command = [*COMMAND, "--listen", *socket]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=_environment()) as window:
            try:
                assert any("listening on" in line for line in window.stderr)
                _run("control", "open", LARGE_RUN, *socket)
                reply = json.loads(_run("control", "select", "sweep", *socket))
            finally:
                window.kill()
    yield f"protocol {reply['protocol']}"
    yield from _key_facts("reply", reply)


def _key_facts(prefix, value):
    if isinstance(value, list):
        for item in value:
            yield from _key_facts(prefix, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{prefix}: {key}"
            if key not in _KEYED_BY_DATA:
                yield from _key_facts(f"{prefix}: {key}", item)


def _environment():
    """A wide terminal keeps each flag's help on its line."""
    return os.environ | {"COLUMNS": "200", "QT_QPA_PLATFORM": "offscreen"}


def _run(*arguments):
    result = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, env=_environment(), check=False)
    assert result.returncode == 0, f"{arguments}: {result.stderr}"
    return result.stdout


def _json_of(*arguments):
    return json.loads(_run(*arguments, "--format", "json"))


PARTS = {
    "python": python_facts,
    "flags": flag_facts,
    "analysis json": analysis_json_facts,
    "tuning json": tuning_json_facts,
    "remote control": remote_facts,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        print(json.dumps({part: sorted(set(facts())) for part, facts in PARTS.items()}, indent=1))
