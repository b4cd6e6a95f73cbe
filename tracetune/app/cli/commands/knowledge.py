"""`tracetune knowledge` lists, exports, imports or merges what tuning has found."""

from argparse import Namespace
from pathlib import Path

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import Format, print_sheet
from tracetune.basics.errors import UsageError


def add_arguments(parser: Parser) -> None:
    parser.add_argument("action", choices=["list", "export", "import", "merge"])
    parser.add_argument("files", nargs="*", metavar="FILE", type=Path)
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help="to merge into")
    arguments.add_format(parser)


def run(args: Namespace) -> None:
    from tracetune.tuning.knowledge import files

    if args.action == "list":
        _list(args.files, args.format)
    elif args.action == "export" and len(args.files) == 1:
        files.add_entries(args.files[0], files.own_entries())
    elif args.action == "import" and args.files:
        _merge(args.files, files.own_file())
    elif args.action == "merge" and args.files and args.output:
        _merge(args.files, args.output)
    else:
        raise UsageError("give one of: list [FILE...], export FILE, import FILE..., merge FILE... -o FILE")


def _list(paths: list[Path], output_format: Format) -> None:
    """Prints the entries of these files, or without any the user's own."""
    from tracetune.tuning.knowledge import files

    if paths:
        entries = []
        for path in paths:
            entries.extend(files.read_entries(path))
    else:
        entries = files.own_entries()
    print_sheet(files.entries_sheet(entries), output_format)


def _merge(sources: list[Path], target: Path) -> None:
    from tracetune.tuning.knowledge import files

    for warning in files.merge(sources, target):
        terminal.warn(warning)
