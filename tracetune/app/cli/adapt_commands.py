"""`learn`, `multiversion`, `adapt`, `knowledge` and `suggest`."""

import signal
import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracetune.app import terminal
from tracetune.app.cli.tune_commands import experiment_from, print_object
from tracetune.app.terminal import Format
from tracetune.basics.errors import UsageError
from tracetune.basics.folders import replacing
from tracetune.writers import sheets

if TYPE_CHECKING:
    from tracetune.tuning.experiments.experiment import Experiment


def learn(given: Namespace) -> None:
    from tracetune.tuning.dispatch import decision_tree as tree
    from tracetune.tuning.dispatch import survey, writing
    from tracetune.tuning.results.database import Results
    from tracetune.tuning.running.commands import Control

    results, progress = Results.find(given.measured) if given.measured else None, terminal.ProgressLine("")
    experiment = results.experiment if results else experiment_from(given)
    experiment.spare_sources(given.output)
    if results is None:
        try:
            survey.measure(results := survey.begin_survey(experiment), Control(), progress)
        finally:
            progress.clear()
    found = tree.learn(survey.survey_of(results), given.loss)
    fields = writing.summary(found, results)
    if given.output:
        with replacing(given.output) as partial:
            partial.write_text(fields["c"])
    _warn(fields["notes"])
    again = f"To learn from these runs again: tracetune learn --measured {results.id}"
    print_object(
        fields,
        given.format,
        f"{writing.headline(found)}.\n{writing.explanation(found)}\n\n{fields['tree']}\n\n{again}\n",
    )


def multiversion(given: Namespace) -> None:
    from tracetune.tuning.running.commands import Control
    from tracetune.tuning.versions.trying import multiversion

    if not (given.runs or given.output):
        raise UsageError("with --no-run, name the program with -o")
    options = {"run": given.runs, "trace": given.trace, "passes_through": given.format is Format.TABLE}
    found = multiversion(experiment_from(given), given.function, given.variant, given.output, Control(), **options)
    if given.runs and not found["kept"]:
        terminal.warn(f"the run had too few steady calls of {given.function} to settle on a version")
    _report(found, given.format)


def adapt(given: Namespace) -> None:
    from tracetune.tuning.live.adapting import Adaptation
    from tracetune.tuning.running.commands import Control

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    adaptation = Adaptation(
        experiment_from(given) if given.sources else _prebuilt(given), given.kernel, given.remedy, given.reversals
    )
    _report(adaptation.run(Control(), given.trace, given.format is Format.TABLE), given.format)


def knowledge(given: Namespace) -> None:
    from tracetune.tuning.knowledge import files

    if given.action == "list":
        entries = (
            [each for file in given.files for each in files.read_entries(file)] if given.files else files.own_entries()
        )
        terminal.print_sheet(files.entries_sheet(entries), given.format)
    elif given.action == "export" and len(given.files) == 1:
        files.add_entries(given.files[0], files.own_entries())
    elif given.action == "import" and given.files:
        _warn(files.merge(given.files, files.own_file()))
    elif given.action == "merge" and given.files and given.output:
        _warn(files.merge(given.files, given.output))
    else:
        raise UsageError("give one of: list [FILE...], export FILE, import FILE..., merge FILE... -o FILE")


def suggest(given: Namespace) -> None:
    from tracetune.tuning.knowledge.neighbours import suggest
    from tracetune.tuning.running.commands import Control

    if not len(sheet := suggest(experiment_from(given), Control())):
        terminal.warn("nothing is known for this compiler yet: tune some programs, or import a knowledge file")
    terminal.print_sheet(sheet, given.format)


def _prebuilt(given: Namespace) -> "Experiment":
    from tracetune.tuning.experiments.experiment import Experiment, with_changes

    changes = {
        key: value
        for key in ("compiler", "cflags", "libs", "args", "baseline", "run")
        if (value := getattr(given, key))
    }
    return with_changes(Experiment(folder=str(Path.cwd())), changes)


def _report(found: dict[str, Any], output: Format) -> None:
    """For people, the program's output has passed through, and the decisions follow on the error output."""
    if output is not Format.TABLE:
        print_object(found, output)
    for each in found.get("decisions", ()) if output is Format.TABLE else ():
        print(f"tracetune: {each['at_s']:7.3f} s  {sheets.printable(each['text'])}", file=sys.stderr)
    if status := found.get("status"):
        sys.exit(status if status > 0 else 128 - status)


def _warn(texts: Iterable[str]) -> None:
    for text in texts:
        terminal.warn(text)
