"""What is done differently for a large trace gives the same answers: kept results, threads, and mapped files."""

import mmap

import pandas as pd
import pytest

import tracetune
from tests.support.archives import converted, copy_of_demo
from tracetune.analyses import memo, sharing
from tracetune.analyses.keeping import wait_until_kept
from tracetune.analyses.waits import search
from tracetune.analyses.waits.blame import delay_costs
from tracetune.traces.store import seal
from tracetune.traces.store.reading import open_store


def answers(trace):
    by_path = tracetune.profile(trace, ["mpi_wait", "delay_cost", "critical_path", "mpi_unexamined"], "callpath")
    return [by_path, tracetune.metrics(trace).drop(columns="trace"), tracetune.findings(trace)[["kind", "gain_s"]]]


def assert_same(tables, others):
    for table, other in zip(tables, others, strict=True):
        pd.testing.assert_frame_equal(table, other, rtol=1e-12)


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Of a run that counts as large, with a cache of its own for the results."""
    monkeypatch.setattr(seal, "SMALLEST_SEALED", 0)
    monkeypatch.setattr("tracetune.readers.cache.cache_folder", lambda name: tmp_path)
    return converted(copy_of_demo(tmp_path, 8)).store


def test_waits_and_their_causes_are_not_searched_again(store, monkeypatch, jacobi):
    answers(open_store(store))
    wait_until_kept()
    expected = answers(jacobi[8])
    monkeypatch.setattr(search, "_search", lambda trace: pytest.fail("the waits were searched"))
    monkeypatch.setattr(delay_costs, "_compare_sides", lambda *_: pytest.fail("their causes were searched"))
    assert_same(answers(open_store(store)), expected)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-200], lambda data: data[:400] + bytes(64) + data[464:], lambda data: b""]
)
def test_a_damaged_result_is_computed_again(store, tmp_path, jacobi, damage):
    answers(open_store(store))
    wait_until_kept()
    files = list(tmp_path.glob("*.result"))
    assert len(files) == 5
    for file in files:
        file.write_bytes(damage(file.read_bytes()))
    assert_same(answers(open_store(store)), answers(jacobi[8]))
    wait_until_kept()


def test_another_trace_under_the_same_name_gets_its_own_results(store, tmp_path, jacobi):
    earlier = open_store(store)
    converted(copy_of_demo(tmp_path, 4)).store.replace(store)
    answers(earlier)
    wait_until_kept()
    assert_same(answers(open_store(store)), answers(jacobi[4]))
    wait_until_kept()


def test_threads_share_the_rows(jacobi, monkeypatch):
    monkeypatch.setenv("TRACETUNE_THREADS", "3")
    expected = answers(jacobi[8])
    monkeypatch.setattr(sharing, "FEWEST_ROWS_FOR_THREADS", 0)
    monkeypatch.setattr(sharing.pieces_of, "__defaults__", (1,))
    trace = open_store(jacobi[8].store)
    assert len(sharing.pieces_of(trace, 100)) == 3
    assert_same(answers(trace), expected)


def test_results_move_to_mapped_files(jacobi, monkeypatch):
    expected = answers(jacobi[8])
    monkeypatch.setattr(memo, "MOST_RECORDS_IN_MEMORY", 0)
    monkeypatch.setattr(memo, "FEWEST_MAPPED_BYTES", 1000)
    trace = open_store(jacobi[8].store)
    assert_same(answers(trace), expected)
    assert isinstance(search.waits_of(trace).start.base.base.obj, mmap.mmap)


def test_the_number_of_threads_must_be_a_number(jacobi, monkeypatch):
    monkeypatch.setenv("TRACETUNE_THREADS", "many")
    with pytest.raises(tracetune.UsageError, match="TRACETUNE_THREADS"):
        open_store(jacobi[8].store)
