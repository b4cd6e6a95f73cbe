"""`tracetune findings` says why a run is slow, and what to fix first."""

import shutil
import textwrap
from argparse import Namespace
from typing import Any

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.loading import load_runs
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import Format, print_sheet
from tracetune.basics.sheet import Sheet
from tracetune.writers import sheets

_WIDEST_LINE = 110


def add_arguments(parser: Parser) -> None:
    arguments.add_traces(parser)
    arguments.add_scope(parser)
    arguments.add_scaling(parser)
    arguments.add_format(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    runs = load_runs(args.traces, args)
    from tracetune.analyses.findings import search
    from tracetune.analyses.sheets.diagnoses import findings_sheet

    sheet = findings_sheet(search.findings(runs, args.scaling))
    if args.format is Format.TABLE:
        terminal.write(_for_people(sheet, name_the_run=len(runs) > 1))
    else:
        print_sheet(sheet, args.format)


def _for_people(sheet: Sheet, *, name_the_run: bool) -> str:
    """Writes a numbered paragraph for each finding."""
    gains = sheets.shown(sheet, "gain_s")
    paragraphs = []
    for number, (finding, gain) in enumerate(zip(sheet.records(), gains, strict=True), start=1):
        paragraph = _wrapped(f"{number}. ", finding["title"])
        for label, text in _details(finding, gain, name_the_run=name_the_run).items():
            if text:
                paragraph += _wrapped(f"   {label:<7}", text)
        paragraphs.append(paragraph)
    return "\n".join(paragraphs)


def _details(finding: dict[str, Any], gain: str, *, name_the_run: bool) -> dict[str, str | None]:
    """Returns the lines below a finding's title, by their labels."""
    details: dict[str, str | None] = {}
    if finding["gain_s"]:
        share = f" ({finding['gain_share']:.0%} of the runtime)" if finding["gain_share"] else ""
        details["Gain"] = gain + share
    if name_the_run:
        details["Run"] = finding["trace"]
    details["Where"] = finding["callpath"]
    details["Why"] = finding["explanation"]
    details["Try"] = finding["advice"]
    if finding["caveats"]:
        details["Note"] = f"The gain may be off: {'; '.join(finding['caveats'])}."
    return details


def _wrapped(label: str, text: str) -> str:
    """Wraps the text to the terminal's width, hanging after the label. Names and flags are never broken."""
    lines = textwrap.fill(
        sheets.printable(text),
        min(shutil.get_terminal_size().columns, _WIDEST_LINE),
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines + "\n"
