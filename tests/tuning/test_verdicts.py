"""What a verdict compares, what it leaves out, and what it says of both."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tracetune
from tests.support.command import as_json, run
from tests.support.needs import need
from tests.support.tuning import statuses, tune
from tracetune.tuning.results.database import Results


def write(program, body):
    """The version V=1 is the faster one."""
    headers = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "unistd", "sys/stat"))
    program.write_text(f"{headers}int main(void) {{ usleep(V ? 5000 : 30000); {body} }}")
    return tune(program, defines={"V": [0, 1]})


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('fprintf(fopen("result.dat", "w"), "%d", V);', "result.dat differs: line 1 is '1', not '0'"),
        ('mkdir("out", 0777); fprintf(fopen("out/a", "w"), "%d", V);', "out/a differs"),
        ('if (!V) fputs("7", fopen("result.dat", "w"));', "result.dat differs: it is missing"),
        ('if (!V) fputs("as before", fopen("old.dat", "w"));', "old.dat differs: it was not written"),
    ],
)
def test_a_file_that_the_baseline_writes_is_compared_without_being_named(program, body, reason):
    Path("old.dat").write_text("as before")
    summary = write(program, body)
    assert not summary["improved"]
    assert reason in summary["rejected"][0]["reason"]
    assert summary["checked"] == [reason.split()[0]]


def test_every_run_finds_its_folder_as_the_user_left_it(program):
    Path("input").write_text("5")
    summary = write(
        program,
        'if (unlink("input") || mkdir("out", 0777)) return 1; fputs("one more line\\n", fopen("log", "a"));',
    )
    assert summary["improved"]
    assert summary["checked"] == ["log"]
    assert Path("input").exists()


def test_a_program_may_print_its_own_path_and_folder(program):
    assert write(program, 'printf("%s in %s", realpath("/proc/self/exe", NULL), getcwd(NULL, 0));')["improved"]


def test_lines_that_vary_in_a_found_file_are_left_out_and_the_others_compared(program):
    summary = write(program, 'fprintf(fopen("log", "w"), "process id: %d\\nresult %d\\n", getpid(), V);')
    assert "line 2 is 'result 1'" in summary["rejected"][0]["reason"]
    assert r"--ignore '^process\s+id:\s+\S+'" in summary["notes"][0]


def test_lines_that_vary_in_the_output_are_proposed_for_ignore(program):
    body = 'printf("result 1\\n  Elapsed time=%d.5 (s)\\n", getpid());'
    with pytest.raises(tracetune.FileError, match="does not repeat") as error:
        write(program, body)
    (pattern,) = re.findall("--ignore '(.*)'", str(error.value))
    assert not re.search(pattern, "result 1")
    assert tune(program, defines={"V": [0, 1]}, ignore=[pattern])["checked"] == ["standard output"]


def test_where_nothing_is_compared_nothing_is_called_checked(program):
    assert write(program, "")["checked"] == []
    said = run("tune", program, "-D", "V=0,1", "--flags", "none", "--no-traces", "--budget", "3")
    assert "faster" in said.stdout
    assert "nothing to compare" in said.stderr
    assert "checked" not in (said.stdout + said.stderr).lower()


@pytest.mark.parametrize("way", ["pipe", "file", "option"])
def test_every_run_gets_the_same_standard_input(program, way):
    program.write_text('#include <stdio.h>\nint main(void) { int n = 0; scanf("%d", &n); printf("%d", n / (V + 1)); }')
    Path("in.txt").write_text("84")
    command = [sys.executable, "-m", "tracetune", "tune", program, "-D", "V=0,1", "--flags", "none", "--no-traces"]
    with Path("in.txt").open() as file:
        options = {"pipe": {"input": b"84"}, "file": {"stdin": file}, "option": {"stdin": subprocess.DEVNULL}}[way]
        command += ["--stdin", "in.txt"] if way == "option" else []
        summary = json.loads(subprocess.check_output([*command, "-f", "json"], **options))
        assert file.read() == "84"
    assert "line 1 is '42', not '84'" in summary["rejected"][0]["reason"]


def test_no_improvement_says_what_it_could_have_seen(program):
    summary = tune(program, "SLOWER", "WRONG")
    assert summary["outcome"] == "no improvement"
    assert summary["candidates"] == 2
    assert 1.01 <= summary["smallest_visible_gain"] < 2
    assert [trial["status"] for trial in summary["rejected"]] == ["wrong answer"]


def test_a_search_that_ends_after_three_trials_had_not_enough_time(program):
    summary = tune(program, flags="usual", trials=3, budget=60)
    assert summary["outcome"] == "not enough time"


def test_a_budget_that_cannot_hold_is_named_with_one_that_would(program):
    program.write_text('#include <stdio.h>\n#include <unistd.h>\nint main(void) { sleep(1); puts("done"); }')
    said = run("tune", program, "--budget", "5")
    assert said.stdout.startswith("Not enough time")
    needed = int(re.search(r"--budget (\d+)", said.stderr)[1])
    assert needed > 20
    (results_id,) = re.findall(r"tracetune trials (\S+)", said.stdout)
    assert not Results.find(results_id).runs


@pytest.mark.parametrize(("option", "best"), [([], "2"), (["--higher-is-better"], "8")])
def test_the_objective_comes_from_what_a_script_prints(program, option, best):
    Path("script.sh").write_text('echo "answer 42"; echo "score: $1.$$ in process $$"')
    command = ["--objective-from", r"score: (\S+)", *option, "-P", "n=4,2,8", "--no-traces", "--budget", "5"]
    said = run("tune", *command, "-f", "json", "--", need("sh"), "script.sh", "{n}")
    summary = json.loads(said.stdout)
    assert summary["settings"] == {"n": best}
    assert 1.5 < summary["gain"] < 2.1
    assert summary["checked"] == ["standard output"]


def test_a_result_on_the_objectives_line_is_still_compared(program):
    Path("script.sh").write_text('echo "sum=$1 time=$1.$$ rate=$$"')
    run_script = f"{need('sh')} script.sh {{n}}"
    summary = tracetune.tune(run=run_script, objective_from=r"time=(\S+)", parameters={"n": [8, 1]}, traces=False)
    assert "sum=1" in summary["rejected"][0]["reason"]

    Path("script.sh").write_text('echo "time=$1.$$"')
    summary = tracetune.tune(run=run_script, objective_from=r"time=(\S+)", parameters={"n": [8, 1]}, traces=False)
    assert summary["improved"]
    assert summary["checked"] == []


def test_a_file_of_this_folder_is_spared_even_if_its_path_is_absolute(program):
    said = run("tune", "--no-traces", "--budget", "2", "--", need("rm"), program)
    assert said.returncode == 0, said.stderr
    assert program.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--objective-from", "absent", "--", "./app.sh"], "prints nothing that matches 'absent'"),
        (["--objective-from", r"is (\S+)", "--", "./app.sh"], "no number above 0"),
        (["--higher-is-better", "--", "./app.sh"], "only for an objective that the program prints"),
        (["-D", "A=1,2", "--", "./app.sh"], "need sources or a build command"),
        (["app.c", "--", "100"], "either sources or a command"),
        (["--stdin", "missing", "--", "./app.sh"], "missing"),
    ],
)
def test_a_bad_command_gets_one_message(program, arguments, message):
    Path("app.sh").write_text("#!/bin/sh\necho it is -3\n")
    Path("app.sh").chmod(0o755)
    said = run("tune", *arguments)
    assert said.returncode
    assert message in said.stderr
    assert "Traceback" not in said.stderr


def test_sources_may_still_follow_two_dashes(program):
    summary = json.loads(run("tune", "-D", "V=SLOW,FAST", "--flags", "none", "-f", "json", "--", program).stdout)
    assert statuses(summary)["-DV=FAST"] == "winner"
    assert as_json("trial", summary["best"])["same_binary"]
