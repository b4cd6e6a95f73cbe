"""`tracetune metrics` prints the efficiency factors of one or more runs."""

from argparse import Namespace
from collections.abc import Sequence

from tracetune.app import terminal
from tracetune.app.cli import answers, arguments
from tracetune.app.cli.loading import load_runs
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import Format, caveat_lines, print_sheet, reason_lines
from tracetune.basics.sheet import Sheet
from tracetune.writers import sheets


def add_arguments(parser: Parser) -> None:
    arguments.add_traces(parser)
    arguments.add_scope(parser)
    arguments.add_scaling(parser)
    arguments.add_format(parser)
    arguments.add_cluster(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    answers.answer("metrics", args, _print_factors)


def _print_factors(args: Namespace) -> None:
    runs = load_runs(args.traces, args)
    from tracetune.analyses.sheets import reports

    sheet = reports.metrics(runs, args.scaling)
    if args.format is Format.TABLE:
        run_names = reports.run_names([trace for trace, _ in runs])
        terminal.write(_table(sheet, run_names) + _footnotes(sheet))
    else:
        print_sheet(sheet, args.format)


def _table(sheet: Sheet, run_names: Sequence[str]) -> str:
    """Lays out a row for each factor and a column for each run. A factor that no run has is left to the footnotes."""
    rows = [["", *run_names]]
    for key, values in sheet.columns.items():
        if key in ("trace", "unavailable", "caveats") or all(value is None for value in values):
            continue
        rows.append([key, *sheets.shown(sheet, key)])
    columns = list(zip(*rows, strict=True))
    to_left = [True] + [False] * len(run_names)
    return sheets.aligned(columns, to_left)


def _footnotes(sheet: Sheet) -> str:
    """Says why factors are absent, and which may be off."""
    notes = reason_lines(sheet.columns["unavailable"]) + caveat_lines(sheet.columns["caveats"])
    if not notes:
        return ""
    return "\n" + "".join(f"{note}\n" for note in notes)
