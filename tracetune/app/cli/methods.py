"""What the commands for libraries share: `plan`, `predict`, `datasets` and `codelet`."""

import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tracetune.app import terminal
from tracetune.app.cli import arguments, experiments
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import labelled_lines
from tracetune.basics.progress import Progress

if TYPE_CHECKING:
    from tracetune.tuning.running.commands import Control

_TEXT_WIDTH = 100


def add_options(parser: Parser) -> None:
    experiments.add_program_options(parser)
    experiments.add_search_options(parser)
    parser.add_argument("--budget", metavar="SECONDS", type=float, help="for the search and its proof (default: 60)")
    parser.add_option_taking_flags("--objective-from", metavar="REGEX", help="take the objective from the output")
    parser.add_argument(
        "--no-traces", dest="record", action="store_false", help="do not record the baseline and the best"
    )
    arguments.add_format(parser)


def carry_out(work: Callable[["Control", Progress], dict[str, Any]]) -> dict[str, Any]:
    """Shows the work's progress, and then the notes of its result."""
    from tracetune.tuning.running.commands import Control

    terminal.treat_sigterm_like_ctrl_c()
    with terminal.ProgressLine() as progress:
        summary = work(Control(), progress)
    for note in summary["notes"]:
        terminal.warn(note)
    return summary


def for_people(summary: dict[str, Any], *paragraphs: str, rows: Sequence[tuple[str, str]] = ()) -> str:
    """The verdict, the paragraphs, and where the results are."""
    verdict = f"{summary['headline']}.\n{textwrap.fill(summary['explanation'], _TEXT_WIDTH)}"
    rows = list(rows)
    if proof := summary.get("proof"):
        rows.append(("proof", f"tracetune trials {proof['id']}"))
        traces = proof["traces"] if proof["improved"] else {}
        rows += [(f"trace of {build}", path) for build, path in traces.items() if path]
    parts = [verdict, *paragraphs, labelled_lines(rows) if rows else ""]
    return "\n\n".join(part.rstrip("\n") for part in parts if part) + "\n"
