"""`tracetune extract` applies a view to many traces, and writes a file for each of its tables."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.parser import Parser
from tracetune.basics.errors import UsageError
from tracetune.overwriting import require_replaceable
from tracetune.readers.formats import runs_in
from tracetune.writers import sheets


def add_arguments(parser: Parser) -> None:
    arguments.add_traces(parser, required=False)
    arguments.add_view(parser, required=True)
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True, help="the folder to write into")
    parser.add_argument("-f", "--format", choices=["csv", "json"], default="csv", help="of the files (default: csv)")
    arguments.add_force(parser)
    arguments.add_cluster(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    from tracetune.basics.cluster import scheduler_for
    from tracetune.readers.opening import files_of, open_trace
    from tracetune.saved_views import batch
    from tracetune.saved_views.files import load_view

    view = load_view(args.view)
    if args.align_clocks:
        view = replace(view, align_clocks=True)
    paths = runs_in(args.traces) or [Path(path) for path in view.runs]
    if not paths:
        raise UsageError("name at least one trace")
    sheets.make_folder(args.output)

    with terminal.ProgressLine() as progress, scheduler_for(args.scheduler, args.workers) as scheduler:
        result = batch.extract(
            paths, view, partial(open_trace, columns=args.columns or view.columns), progress, scheduler
        )
    for note in result.notes:
        terminal.warn(note)
    outputs = {args.output / f"{name}.{args.format}": sheet for name, sheet in result.tables.items()}
    for target, sheet in outputs.items():
        require_replaceable([target], files_of(*paths), args.force, sheets.heading(sheet, target))
    for target, sheet in outputs.items():
        sheets.save(sheet, target)

    # Every failure is printed as an error. The last one is raised, which also sets the exit status.
    if result.failures:
        *earlier, last = result.failures
        for failure in earlier:
            terminal.warn(str(failure), level="error")
        raise last
