"""`tracetune views` lists the views that ship with the package."""

from argparse import Namespace

from tracetune.app.cli import arguments
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import print_sheet
from tracetune.basics.sheet import Sheet


def add_arguments(parser: Parser) -> None:
    arguments.add_format(parser)


def run(args: Namespace) -> None:
    from tracetune.saved_views.files import READY_VIEWS, load_view

    descriptions = [load_view(name).about for name in READY_VIEWS]
    print_sheet(Sheet({"view": list(READY_VIEWS), "shows": descriptions}), args.format)
