"""Extracting a view from many traces, and the regression gate."""

import csv
import json

import pytest

import tracetune
from tests.support.command import run
from tracetune.analyses.formulas.rewriting import as_operand
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.saved_views import batch
from tracetune.saved_views.files import load_view


def test_one_bad_trace_fails_alone(tmp_path):
    (tmp_path / "bad.json").write_text("nonsense")
    result = run("extract", DEMO_RUNS[0], tmp_path / "bad.json", DEMO_RUNS[1], "--view", "comparison", "-o", tmp_path)
    assert result.returncode == 1
    assert result.stderr.count("bad.json") == 1
    with (tmp_path / "efficiency.csv").open() as file:
        speedups = [float(row["speedup"]) for row in csv.DictReader(file)]
    assert speedups == pytest.approx(tracetune.metrics(DEMO_RUNS[:2]).speedup.tolist())
    assert (tmp_path / "comparison.csv").read_text().count("main/solve/sweep,") == 1


def test_histograms_of_a_batch_share_their_scale():
    sheet = batch.extract(DEMO_RUNS[::3], load_view("useful-duration"), tracetune.open_trace).tables["histogram"]
    bins = set(zip(sheet.columns["from"], sheet.columns["below"], strict=True))
    assert len({low for low, _ in bins}) == len(bins) > 3


def test_the_regression_gate():
    slow = DEMO_RUNS[0]
    fast = DEMO_RUNS[1]
    assert run("compare", slow, fast, "--fail-above", "5%").returncode == 0
    failed = run("compare", fast, slow, "--fail-above", "5%", "-f", "json")
    assert failed.returncode == 1
    assert "the runtime is 63.1% worse" in failed.stderr
    assert {"callpath", "a", "b", "change"} <= json.loads(failed.stdout)[0].keys()
    assert run("compare", fast, slow, "--fail-above", "70%").returncode == 0
    assert run("compare", fast, slow, "--fail-above", "5%", "-m", "ipc").returncode == 1
    assert run("compare", fast, slow, "--fail-above", "5").returncode == 2


def test_named_formulas_as_operands_and_columns(jacobi):
    assert as_operand("b = a + 1; a = time * 2; time = b / time").replace(" ", "") == "(((time*2)+1)/time)"
    with pytest.raises(tracetune.UsageError, match="choose another name"):
        tracetune.profile(jacobi[4], "region = visits")


def test_the_gate_can_be_told_that_more_is_better(jacobi):
    call = ("compare", jacobi[4].source, jacobi[8].source, "-m", "useful", "--fail-above", "1%")
    assert run(*call).returncode == 0
    assert run(*call, "--better", "higher").returncode == 1
