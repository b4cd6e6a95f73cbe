"""`tracetune snapshot` saves a picture of the window, or a figure of a pane, without a display."""

import re
from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.loading import load_for_view, load_optional_view
from tracetune.app.cli.parser import Parser
from tracetune.saved_views.figure_style import WINDOW_SIZE, FigureStyle, is_figure


def add_arguments(parser: Parser) -> None:
    arguments.add_traces(parser, required=False)
    arguments.add_view(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        type=Path,
        required=True,
        help=".png for the window; .svg or .pdf for a figure",
    )
    parser.add_argument("-m", "--metric", metavar="M", help="a formula, or a key that `info` lists")
    arguments.add_callpath(parser)
    arguments.add_scope(parser)
    parser.add_argument("--panes", action="store_true", help="also save each pane, as FILE-PANE.png")
    parser.add_argument(
        "--size", metavar="WxH", type=_size, help="in pixels (default: 1600x1000, and 1280x560 for a figure)"
    )
    parser.add_argument("--pane", metavar="NAME", help="make a figure of this pane (default for a figure: timeline)")
    parser.add_argument("--title", default="", help="above a figure")
    parser.add_argument("--font", metavar="FAMILY", default="", help="of a figure")
    parser.add_argument("--font-size", metavar="POINTS", type=float, help="of a figure")
    parser.add_argument("--dark", action="store_true", help="use the dark theme")
    arguments.add_force(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    view = load_optional_view(args.view)
    traces = load_for_view(args, view)
    from tracetune.app.headless.snapshot import snapshot

    usual_size = FigureStyle().size if is_figure(args.output, args.pane) else WINDOW_SIZE
    notes = snapshot(
        traces,
        args.output,
        view=view,
        metric=args.metric,
        callpath=args.callpath,
        window=args.window,
        locations=args.locations,
        size=args.size or usual_size,
        dark=args.dark,
        panes=args.panes,
        force=args.force,
        pane=args.pane,
        title=args.title,
        font=args.font,
        font_size=args.font_size,
    )
    for note in notes:
        terminal.warn(note)


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]+)[xX×]([0-9]+)", text)
    if not match:
        raise ArgumentTypeError(f"'{text}' is no size: give WIDTHxHEIGHT, such as 1920x1080")
    return int(match[1]), int(match[2])
