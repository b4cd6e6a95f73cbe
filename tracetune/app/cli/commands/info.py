"""`tracetune info` says what a trace holds."""

from argparse import Namespace

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import Format, labelled_lines
from tracetune.basics.sheet import Sheet
from tracetune.readers.formats import runs_in
from tracetune.writers import sheets


def add_arguments(parser: Parser) -> None:
    arguments.add_trace(parser)
    arguments.add_format(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    # The table ends with the trace's warnings, so they need not go to standard error as well.
    warns = args.format is not Format.TABLE
    traces = [terminal.load(path, args, analyse=False, warnings=warns) for path in runs_in([args.trace])]
    from tracetune.analyses.sheets import reports

    infos = [reports.info(trace) for trace in traces]
    records = [info.records()[0] for info in infos]
    if args.format is Format.JSON:
        terminal.write(sheets.as_json(records if len(records) > 1 else records[0]))
    elif args.format is Format.CSV:
        terminal.write(
            sheets.as_csv(Sheet({key: [info.columns[key][0] for info in infos] for key in infos[0].columns}))
        )
    else:
        terminal.write("\n".join(map(_for_people, infos)))


def _for_people(sheet: Sheet) -> str:
    """Turns the sheet's only row into a line for each fact, followed by a line for each warning."""
    facts = [(key, sheets.shown(sheet, key)[0]) for key in sheet.columns if key != "warnings"]
    warnings = [("warning", warning) for warning in sheet.columns["warnings"][0]]
    return labelled_lines(facts + warnings)
