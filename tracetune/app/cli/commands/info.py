"""`tracetune info` says what a trace holds."""

from argparse import Namespace

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import Format, labelled_lines
from tracetune.basics.sheet import Sheet
from tracetune.writers import sheets


def add_arguments(parser: Parser) -> None:
    arguments.add_trace(parser)
    arguments.add_format(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    # The table ends with the trace's warnings, so they need not go to standard error as well.
    trace = terminal.load(args.trace, args, analyse=False, warnings=args.format is not Format.TABLE)
    from tracetune.analyses.sheets import reports

    sheet = reports.info(trace)
    if args.format is Format.JSON:
        terminal.write(sheets.as_json(sheet.records()[0]))
    elif args.format is Format.CSV:
        terminal.write(sheets.as_csv(sheet))
    else:
        terminal.write(_for_people(sheet))


def _for_people(sheet: Sheet) -> str:
    """Turns the sheet's only row into a line for each fact, followed by a line for each warning."""
    facts = [(key, sheets.shown(sheet, key)[0]) for key in sheet.columns if key != "warnings"]
    warnings = [("warning", warning) for warning in sheet.columns["warnings"][0]]
    return labelled_lines(facts + warnings)
