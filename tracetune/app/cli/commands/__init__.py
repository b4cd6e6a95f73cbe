"""A module for each command, named after it. `cli/table.py` lists them, and says what each must define.

A command imports the analyses inside `run`, so that its help and its usage errors come at once. Where it opens a trace,
it imports them after that: `terminal.load` has then done the importing while it waited for the conversion.
"""
