"""Lets `python -m tracetune` stand for the `tracetune` command."""

from tracetune.app.cli import main

main()
