"""`tracetune control` steers a running window, and prints its state."""

from argparse import Namespace
from typing import Any

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.parser import Parser
from tracetune.basics.errors import UsageError
from tracetune.writers import sheets


def add_arguments(parser: Parser) -> None:
    parser.add_argument("action", choices=["open", "view", "zoom", "select", "state"])
    parser.add_argument("words", nargs="*", metavar="WHAT", help="traces, a view, START:END, or a call path")
    parser.add_argument("-m", "--metric", metavar="M", help="to select")
    arguments.add_callpath(parser)
    arguments.add_scope(parser)
    arguments.add_inclusive(parser)
    arguments.add_socket(parser)
    parser.add_argument("--focus", metavar="L", help="locations to highlight")
    parser.add_argument("--run", metavar="NAME", help="the open run to select in")


def run(args: Namespace) -> None:
    from tracetune.app.remote.client import control

    request = {
        "inclusive": args.inclusive,
        "metric": args.metric,
        "callpath": args.callpath,
        "window": args.window,
        "locations": args.locations,
        "focus": args.focus,
        "run": args.run,
    }
    request |= _meaning_of_words(args.action, args.words)
    state = control(args.action, socket_file=args.socket, **request)
    terminal.write(sheets.as_json(state))


def _meaning_of_words(action: str, words: list[str]) -> dict[str, Any]:
    """Returns the part of the request that the words after the action stand for."""
    match action, words:
        case "open", [_, *_]:
            return {"traces": words}
        case "view", [view]:
            return {"view": view}
        case "zoom", [window]:
            return {"window": window}
        case "zoom", [start, end]:
            return {"window": f"{start}:{end}"}
        case "select", [callpath]:
            return {"callpath": callpath}
        case "zoom" | "select" | "state", []:
            return {}
    raise UsageError("give one of: open TRACE..., view FILE, zoom START:END, select [CALLPATH] [options], state")
