"""`tracetune snapshot` saves a picture of the window, without a display."""

import re
from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.loading import load_optional_view
from tracetune.app.cli.parser import Parser
from tracetune.readers.formats import runs_in


def add_arguments(parser: Parser) -> None:
    arguments.add_traces(parser, required=False)
    arguments.add_view(parser)
    parser.add_argument("-o", "--output", metavar="FILE.png", type=Path, required=True, help="the picture to write")
    parser.add_argument("-m", "--metric", metavar="M", help="a formula, or a key that `info` lists")
    arguments.add_callpath(parser)
    arguments.add_scope(parser)
    parser.add_argument("--panes", action="store_true", help="also save each pane, as FILE-PANE.png")
    parser.add_argument(
        "--size", metavar="WxH", type=_size, default=(1600, 1000), help="in pixels (default: 1600x1000)"
    )
    parser.add_argument("--dark", action="store_true", help="use the dark theme")
    arguments.add_force(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    view = load_optional_view(args.view)
    traces = [terminal.load(path, args) for path in runs_in(args.traces)]
    from tracetune.app.headless.snapshot import snapshot

    notes = snapshot(
        traces,
        args.output,
        view=view,
        metric=args.metric,
        callpath=args.callpath,
        window=args.window,
        locations=args.locations,
        size=args.size,
        dark=args.dark,
        panes=args.panes,
        force=args.force,
    )
    for note in notes:
        terminal.warn(note)


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]+)[xX×]([0-9]+)", text)
    if not match:
        raise ArgumentTypeError(f"'{text}' is no size: give WIDTHxHEIGHT, such as 1920x1080")
    return int(match[1]), int(match[2])
