"""`tracetune findings` says why a run is slow, and what to fix first."""

import shutil
import textwrap
from argparse import Namespace
from typing import TYPE_CHECKING

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.loading import load_runs
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import Format, print_sheet
from tracetune.basics.names import short_path_texts
from tracetune.writers import sheets

if TYPE_CHECKING:
    from tracetune.analyses.findings.finding import Finding

_WIDEST_LINE = 110


def add_arguments(parser: Parser) -> None:
    arguments.add_traces(parser)
    arguments.add_scope(parser)
    arguments.add_scaling(parser)
    arguments.add_format(parser)
    arguments.add_cluster(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    runs = load_runs(args.traces, args)
    from tracetune.analyses.findings import search
    from tracetune.analyses.sheets.diagnoses import findings_sheet

    findings = search.findings(runs, args.scaling)
    if args.format is Format.TABLE:
        terminal.write(_for_people(findings, name_the_run=len(runs) > 1))
    else:
        print_sheet(findings_sheet(findings), args.format)


def _for_people(findings: "list[Finding]", *, name_the_run: bool) -> str:
    """Writes a numbered paragraph for each finding, or for several with one advice."""
    from tracetune.analyses.findings.entries import entries_of

    paragraphs = []
    for number, entry in enumerate(entries_of(findings), start=1):
        finding = entry.summary
        paragraph = _wrapped(f"{number}. ", finding.title)
        gain, *details = _details(finding, name_the_run=name_the_run)
        places = [("" if index else "Of it", line) for index, line in enumerate(entry.lines())]
        for label, text in (gain, *places, *details):
            if text:
                paragraph += _wrapped(f"   {label:<7}", text)
        paragraphs.append(paragraph)
    return "\n".join(paragraphs)


def _details(finding: "Finding", *, name_the_run: bool) -> list[tuple[str, str | None]]:
    """Returns the lines below a finding's title, each with its label."""
    from tracetune.analyses.findings import wording
    from tracetune.analyses.sheets.diagnoses import callpath_of_finding

    details: list[tuple[str, str | None]] = [("Gain", wording.gain_text(finding))]
    if name_the_run:
        details.append(("Run", str(finding.trace.source)))
    details.append(("Where", short_path_texts([callpath_of_finding(finding) or ""])[0]))
    details.append(("Line", wording.place_text(finding)))
    details.append(("Why", finding.explanation))
    details += [("Try" if index == 0 else "Or", str(step)) for index, step in enumerate(wording.steps(finding))]
    details.append(("Also" if finding.remedies else "Try", wording.further_advice(finding)))
    if finding.caveats:
        details.append(("Note", f"The gain may be off: {'; '.join(finding.caveats)}."))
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
