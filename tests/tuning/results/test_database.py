"""Results that the first release wrote, and the migration of results to a later schema."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import asdict, dataclass, replace

import pytest

from tests.support.tuning import FROZEN, assert_has_values, frozen_values
from tracetune.basics.errors import FileError
from tracetune.tuning.reporting import reports, verdicts
from tracetune.tuning.results import schema, sqlite_file
from tracetune.tuning.results.database import DATABASE, Results
from tracetune.tuning.results.trials import Trial


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FROZEN / "finished", tmp_path / "finished")


def sql(folder, statement):
    with closing(sqlite3.connect(folder / DATABASE, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def assert_is_whole(results):
    values = {
        "facts": results.facts,
        "experiment": asdict(results.experiment),
        "verdict": asdict(results.verdict),
        "trials": [asdict(trial) for trial in results.trials],
        "runs": [asdict(run) for run in results.runs],
        "headline": verdicts.headline(results),
        "explanation": verdicts.explanation(results),
    }
    frozen = frozen_values("finished/values.json")
    frozen_table = frozen.pop("table")
    # These results do not say what was compared, so their verdict no longer claims that anything was.
    frozen["explanation"] = frozen["explanation"].replace("; the output was checked in each", "")
    assert_has_values(values, frozen)
    # The table is computed with logarithms, whose last digit may differ between machines.
    for row, frozen_row in zip(reports.trials_sheet(results).records(), frozen_table, strict=True):
        for column, value in frozen_row.items():
            assert row[column] == pytest.approx(value), column


def test_frozen_results_give_their_values_back(folder):
    results = Results(folder)
    assert_is_whole(results)
    assert {trial.status.value for trial in results.trials} == {
        *("running", "measured", "dropped", "same binary"),
        *("compile error", "crash", "wrong answer", "time-out", "out of memory"),
    }


def test_rows_are_written_back_as_they_were(folder):
    results = Results(folder)
    results.put()  # which migrates the file, if the schema has grown
    trials_before = sql(folder, "SELECT * FROM trials")
    runs_before = sql(folder, "SELECT * FROM runs")
    sql(folder, "DELETE FROM runs")
    results.put(results.trials.copy(), results.runs.copy())
    assert sql(folder, "SELECT * FROM trials") == trials_before
    assert sql(folder, "SELECT * FROM runs") == runs_before


def test_the_order_of_the_columns_does_not_matter(folder):
    columns = [name for (name,) in sql(folder, "SELECT name FROM pragma_table_info('runs')")]
    sql(folder, "ALTER TABLE runs RENAME TO old_runs")
    sql(folder, f"CREATE TABLE runs AS SELECT {', '.join(reversed(columns))} FROM old_runs")
    assert_is_whole(Results(folder))


def test_an_unknown_status_is_damage(folder):
    sql(folder, "UPDATE trials SET status = 'lost' WHERE number = 1")
    with pytest.raises(FileError, match=r"damaged.*lost"):
        Results(folder)


def test_newer_results_are_neither_read_nor_written(folder):
    results = Results(folder)
    sql(folder, f"PRAGMA user_version = {schema.current_version() + 1}")
    with pytest.raises(FileError, match="newer tracetune"):
        Results(folder)
    with pytest.raises(FileError, match="newer tracetune"):
        results.add_note("too late")


@dataclass(frozen=True)
class LaterTrial(Trial):
    comment: str = ""


def add_remark(database):
    database.execute("ALTER TABLE trials ADD COLUMN remark DEFAULT 'none'")


def rename_remark(database):
    database.execute("ALTER TABLE trials RENAME COLUMN remark TO comment")


@pytest.fixture
def later_schema(monkeypatch):
    """Pretends that two more versions have come, the second of which builds on the first."""
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, add_remark, rename_remark])
    monkeypatch.setattr(schema, "TRIAL_COLUMNS", (*schema.TRIAL_COLUMNS, "comment"))
    monkeypatch.setattr(sqlite_file, "Trial", LaterTrial)


def test_older_results_open_whole_and_reading_leaves_them_untouched(folder, later_schema):
    before = (folder / DATABASE).read_bytes()
    results = Results(folder)
    assert_is_whole(results)
    assert {trial.comment for trial in results.trials} == {"none"}
    assert (folder / DATABASE).read_bytes() == before


def test_the_first_write_migrates_the_file(folder, later_schema):
    results = Results(folder)
    results.put([replace(results.trials[1], comment="new")])
    assert sql(folder, "PRAGMA user_version") == [(schema.current_version(),)]
    reopened = Results(folder)
    assert_is_whole(reopened)
    assert [trial.comment for trial in reopened.trials[:3]] == ["none", "new", "none"]


def test_a_file_gets_only_the_steps_that_it_lacks(folder, later_schema):
    last_step = schema.MIGRATIONS.pop()
    with closing(sqlite3.connect(folder / DATABASE, isolation_level=None)) as database:
        schema.migrate(database)
    schema.MIGRATIONS.append(last_step)
    assert Results(folder).trials[0].comment == "none"


def test_a_new_file_has_the_tables_of_a_migrated_one(folder, later_schema, tmp_path):
    Results(folder).put()
    sqlite_file.create(tmp_path / "new" / DATABASE, {})
    for question in ("PRAGMA user_version", "SELECT sql FROM sqlite_master ORDER BY name"):
        assert sql(tmp_path / "new", question) == sql(folder, question)


def test_a_migration_that_fails_changes_nothing(folder, later_schema):
    results = Results(folder)
    before = (folder / DATABASE).read_bytes()
    schema.MIGRATIONS.append(lambda database: database.execute("ALTER TABLE missing ADD COLUMN other"))
    with pytest.raises(FileError, match="no such table"):
        results.add_note("never stored")
    assert (folder / DATABASE).read_bytes() == before
    assert "never stored" not in results.facts["notes"]
