"""`tune`, `trials` and `trial`."""

import signal
import sys
import textwrap
from argparse import Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tracetune.app import terminal
from tracetune.app.terminal import Format
from tracetune.basics.errors import UsageError
from tracetune.basics.sheet import Sheet
from tracetune.writers import sheets

if TYPE_CHECKING:
    from tracetune.tuning.experiments.experiment import Experiment
    from tracetune.tuning.results.database import Results

# Options that are keys of an experiment
_KEYS = (
    *("cflags", "libs", "args", "compiler", "baseline", "run", "sizes", "flags", "fast_math", "passes", "tolerance"),
    *("strategy", "objective", "budget", "trials", "seed", "timeout", "warm_start"),
)


def tune(given: Namespace) -> None:
    from tracetune.basics.cluster import scheduler_for
    from tracetune.tuning import session
    from tracetune.tuning.experiments.experiment import save_experiment
    from tracetune.tuning.reporting import reports
    from tracetune.tuning.results.database import Results
    from tracetune.tuning.running.commands import Control

    if given.save:
        save_experiment(experiment_from(given), given.save)
        return
    progress = terminal.ProgressLine("")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if given.resume:
        results = Results.find(given.resume)
        search = results.experiment.search
        budget = (
            search.budget + results.facts["spent_s"] * bool(results.verdict)
            if given.budget is None
            else results.facts["spent_s"] + given.budget
        )
        results.revise(replace(results.experiment, search=replace(search, budget=budget, trials=given.trials or 0)))
    else:
        results = session.prepare(experiment_from(given), resume=not given.fresh)
    if results.trials:
        terminal.warn(f"{results.id}, after {len(results.trials)} trials", level="resuming")
    try:
        with scheduler_for(given.scheduler, given.workers) as scheduler:
            session.carry_out(
                results,
                Control(),
                lambda step, share: progress(f"{step} ({len(results.trials)} trials)", share),
                given.record,
                scheduler,
            )
    except KeyboardInterrupt:
        progress.clear()
        terminal.warn(f"to go on: tracetune tune --resume {results.id}", level="interrupted")
        raise
    finally:
        progress.clear()
    for note in results.facts["notes"]:
        terminal.warn(note)
    found = reports.summary(results)
    print_object(found, given.format, _in_words(results, found))


def experiment_from(given: Namespace) -> "Experiment":
    from tracetune.tuning.experiments.experiment import experiment_of, with_changes

    found = experiment_of(given.sources)
    changes = {key: value for key in _KEYS if (value := getattr(given, key, None)) is not None}
    defines = dict(found.space.defines)
    for text in getattr(given, "define", ()):
        name, _, values = text.partition("=")
        if not values:
            raise UsageError(f"'{text}' is no NAME=VALUE,VALUE…")
        defines[name] = tuple(values.split(","))
    return with_changes(
        found, changes | {"defines": defines, "ignore": [*found.check.ignore, *getattr(given, "ignore", ())]}
    )


def trials(given: Namespace) -> None:
    from tracetune.tuning.reporting import reports
    from tracetune.tuning.results.database import Results

    terminal.print_sheet(
        reports.trials_sheet(Results.find(given.id)) if given.id else reports.experiments_sheet(), given.format
    )


def trial(given: Namespace) -> None:
    from tracetune.tuning.reporting import reproduce as replay
    from tracetune.tuning.reporting import snippets
    from tracetune.tuning.results.database import find_trial

    results, chosen = find_trial(given.id)
    if given.snippet:
        terminal.write({"make": snippets.make_snippet, "cmake": snippets.cmake_snippet}[given.snippet](results, chosen))
    else:
        print_object(replay.reproduce(results, chosen, given.record, given.output), given.format)


def print_object(fields: dict[str, Any], output: Format, in_words: str = "") -> None:
    sheet = Sheet({key: [value] for key, value in fields.items()}, dict.fromkeys(fields, _plainly))
    if output is Format.TABLE:
        terminal.write(
            in_words or sheets.aligned([list(fields), [sheets.shown(sheet, key)[0] for key in fields]], [True, True])
        )
    else:
        terminal.write(sheets.as_json(fields) if output is Format.JSON else sheets.as_csv(sheet))
    sys.stdout.flush()


def _plainly(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_plainly(each)}" for key, each in value.items() if each is not None)
    return (
        " ".join(map(_plainly, value))
        if isinstance(value, list)
        else f"{value:.4g}"
        if isinstance(value, float)
        else str(value)
    )


def _in_words(results: "Results", found: dict[str, Any]) -> str:
    from tracetune.tuning.reporting import reports

    assert results.verdict
    best = results.trials[results.verdict.winner]
    rows = [("flags", reports.flags_text(best))]
    rows += [(key, _plainly(found[key])) for key in ("settings", "environment", "passes") if found[key]]
    for each in results.verdict.effects if results.verdict.improved and not found["passes"] else ():
        rows.append(("effect", f"{reports.times(each.gain.ratio) if each.gain else '    –'}  {each.setting}"))
    rows.append(
        ("trials", f"{found['trials']} in {found['seconds']:.0f} s; to list them: tracetune trials {results.id}")
    )
    rows.append(("program", f"tracetune trial {found['best']} -o PROGRAM"))
    rows += [
        (f"trace of {key}", path)
        for key, path in found["traces"].items()
        if path and (key != "best" or found["improved"])
    ]
    parts = [
        f"{reports.headline(results)}.\n{textwrap.fill(reports.explanation(results), 100)}\n",
        sheets.aligned(list(zip(*rows, strict=True)), [True, True]),
    ]
    return "\n".join([*parts, sheets.as_table(reports.datasets_sheet(results))])
