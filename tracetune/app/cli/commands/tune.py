"""`tracetune tune` searches for a faster build or environment, and proves it."""

import textwrap
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracetune.app import terminal
from tracetune.app.cli import arguments, experiments, standard_input
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import as_text, labelled_lines, print_object
from tracetune.overwriting import require_replaceable
from tracetune.tuning.experiments.strategy_table import STRATEGY_NAMES
from tracetune.writers import sheets

if TYPE_CHECKING:
    from tracetune.tuning.results.database import Results
    from tracetune.tuning.running.commands import Control

_TEXT_WIDTH = 100


def add_arguments(parser: Parser) -> None:
    experiments.add_program_options(parser)
    experiments.add_search_options(parser)
    parser.allow_users_command()
    parser.usage = "%(prog)s [options] SOURCE ... | EXPERIMENT.toml | -- COMMAND ..."
    parser.add_argument(
        "-P", "--parameter", metavar="NAME=A,B", action="append", default=[], help="values to try for {NAME}"
    )
    parser.add_argument(
        "-E", "--env", metavar="NAME=A,B", action="append", default=[], help="values to try for a variable"
    )
    parser.add_argument("--stdin", metavar="FILE", type=Path, help="the input of every run (default: this command's)")
    parser.add_argument("--budget", metavar="SECONDS", type=float, help="for all that it does (default: 60)")
    parser.add_argument("--trials", metavar="N", type=int, help="end the search after so many")
    parser.add_argument("--strategy", choices=STRATEGY_NAMES)
    parser.add_argument("--objective", choices=["time", "size", "compile_time", "memory", "energy"])
    parser.add_option_taking_flags("--objective-from", metavar="REGEX", help="take the objective from the output")
    parser.add_argument(
        "--higher-is-better", "--maximise", "--maximize", action="store_true", default=None, help="for that objective"
    )
    parser.add_argument("--passes", metavar="N", type=int, help="search an order of so many of LLVM's passes")
    parser.add_argument(
        "--warm-start", action="store_true", default=None, help="begin with the flags of similar programs"
    )
    parser.add_argument(
        "--resume", metavar="ID", help="go on with a stored experiment; --budget is then the time to add"
    )
    parser.add_argument("--fresh", action="store_true", help="begin anew, even if the same experiment was interrupted")
    parser.add_argument(
        "--no-traces", dest="record", action="store_false", help="do not record the baseline and the best"
    )
    parser.add_argument("--save", metavar="FILE.toml", type=Path, help="only write the experiment as a file")
    arguments.add_force(parser)
    arguments.add_cluster(parser)
    arguments.add_format(parser)


def run(args: Namespace) -> None:
    from tracetune.tuning.running.commands import Control

    control = Control()  # the budget is spent from here on, on the imports too

    from tracetune.tuning import session
    from tracetune.tuning.experiments.experiment import save_experiment
    from tracetune.tuning.reporting import reports

    if args.save:
        experiment = experiments.experiment_from(args)
        require_replaceable([args.save], [*experiment.source_files, *map(Path, args.sources)], args.force)
        save_experiment(experiment, args.save)
        return

    # Ctrl-C leaves the experiment ready to resume.
    terminal.treat_sigterm_like_ctrl_c()
    if args.resume:
        results = _reopen(args)
    else:
        experiment = experiments.experiment_from(args)
        if not experiment.stdin:
            experiment = replace(experiment, stdin=standard_input.keep())
        results = session.prepare(experiment, resume=not args.fresh)
    if results.trials:
        terminal.warn(f"{results.id}, after {len(results.trials)} trials", level="resuming")

    try:
        _search(results, control, args)
    except KeyboardInterrupt:
        terminal.warn(f"to go on: tracetune tune --resume {results.id}", level="interrupted")
        raise

    summary = reports.summary(results)
    print_object(summary, args.format, _for_people(results, summary))


def _reopen(args: Namespace) -> "Results":
    """Finds the experiment that --resume names, and gives it its new budget and limit of trials."""
    from tracetune.tuning.results.database import Results

    results = Results.find(args.resume)
    search = results.experiment.search
    spent = results.facts["spent_s"]
    if args.budget is not None:
        budget = spent + args.budget
    elif results.verdict:
        budget = spent + search.budget  # It had finished, so it gets its whole budget once more.
    else:
        budget = search.budget
    search = replace(search, budget=budget, trials=args.trials or 0)
    results.revise(replace(results.experiment, search=search))
    return results


def _search(results: "Results", control: "Control", args: Namespace) -> None:
    from tracetune.basics.cluster import scheduler_for
    from tracetune.tuning import session

    shown: set[str] = set()

    def show_new_notes() -> None:
        for note in results.facts["notes"]:
            if note not in shown:
                terminal.warn(note)
                shown.add(note)

    results.put(notes=[])
    with terminal.ProgressLine() as progress, scheduler_for(args.scheduler, args.workers) as scheduler:

        def show_progress(step: str, share: float) -> None:
            show_new_notes()
            progress(f"{step} ({len(results.trials)} trials)", share)

        session.carry_out(results, control, show_progress, record=args.record, scheduler=scheduler)
    show_new_notes()


def _for_people(results: "Results", summary: dict[str, Any]) -> str:
    """Writes the verdict, the details of the best build, and a table of the datasets."""
    from tracetune.tuning.reporting import reports, verdicts

    verdict = f"{verdicts.headline(results)}.\n{textwrap.fill(verdicts.explanation(results), _TEXT_WIDTH)}\n"
    parts = [verdict, labelled_lines(_details(results, summary))]
    if summary["datasets"]:
        parts.append(sheets.as_table(reports.datasets_sheet(results)))
    return "\n".join(parts)


def _details(results: "Results", summary: dict[str, Any]) -> list[tuple[str, str]]:
    from tracetune.tuning.reporting import objectives, reports, verdicts

    verdict = results.verdict
    assert verdict
    is_built = results.experiment.is_built
    rows = [("flags", reports.flags_text(results.trials[verdict.winner]))] if is_built else []
    if summary["hot_files"]:
        rows.append(("rebuilt", " ".join(summary["hot_files"])))
    rows += [("file flags", f"{file}: {' '.join(flags)}") for file, flags in summary["file_flags"].items()]
    rows += [("generated", path) for path in summary["generated"].values()]
    for key in ("settings", "environment", "passes"):
        if summary[key]:
            rows.append((key, as_text(summary[key])))

    if verdict.improved and not summary["passes"]:
        for effect in verdict.effects:
            if effect.gain:
                rows.append(("effect", f"{objectives.times(effect.gain.ratio)}  {effect.setting}"))
    rows += verdicts.details(results)

    effort = f"{summary['trials']} in {summary['seconds']:.0f} s"
    rows.append(("trials", f"{effort}; to list them: tracetune trials {results.id}"))
    if is_built:
        rows.append(("program", f"tracetune trial {summary['best']} -o PROGRAM"))
    if summary["improved"]:
        rows.append(("snippet", f"tracetune trial {summary['best']} --snippet {'make' if is_built else 'sh'}"))
    for build, path in summary["traces"].items():
        if path and (build != "best" or summary["improved"]):
            rows.append((f"trace of {build}", path))
    return rows
