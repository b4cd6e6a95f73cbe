"""`tracetune report` writes one HTML page with findings, tables and pictures."""

from argparse import Namespace
from pathlib import Path

from tracetune.app.cli import arguments
from tracetune.app.cli.loading import load_for_view, load_optional_view
from tracetune.app.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    arguments.add_traces(parser, required=False)
    arguments.add_view(parser)
    parser.add_argument("-o", "--output", metavar="FILE.html", type=Path, required=True, help="the page")
    arguments.add_force(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    view = load_optional_view(args.view)
    traces = load_for_view(args, view)
    from tracetune.app.headless.report import report

    report(traces, args.output, view=view, force=args.force)
