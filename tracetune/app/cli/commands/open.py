"""`tracetune open` shows traces in the window. It is also the command when none is named."""

from argparse import Namespace

from tracetune.app.cli import arguments
from tracetune.app.cli.loading import load_optional_view
from tracetune.app.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    arguments.add_traces(parser, required=False)
    arguments.add_view(parser)
    parser.add_argument("--listen", action="store_true", help="take orders from `tracetune control`")
    arguments.add_socket(parser)
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    from tracetune.app.launch.application import run_window
    from tracetune.app.remote.client import socket_path

    # A view file may stand among the traces, as in `tracetune run/ waits.toml`.
    view_files = [path for path in args.traces if path.suffix.lower() == ".toml"]
    if view_files and not args.view:
        args.view = str(view_files[0])
        args.traces.remove(view_files[0])

    socket = socket_path(args.socket) if args.listen or args.socket else None
    run_window(args.traces, args.columns, args.align_clocks, load_optional_view(args.view), socket)
