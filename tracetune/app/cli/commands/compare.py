"""`tracetune compare` finds the call paths that account for the change between runs."""

from argparse import Namespace

from tracetune.app import terminal
from tracetune.app.cli import arguments
from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import Format, print_sheet
from tracetune.basics.errors import TracetuneError, UsageError
from tracetune.readers.formats import runs_in
from tracetune.writers import sheets


def add_arguments(parser: Parser) -> None:
    arguments.add_trace(parser, "baseline")
    arguments.add_traces(parser, required=False)
    arguments.add_metric(parser)
    arguments.add_scope(parser)
    arguments.add_inclusive(parser)
    arguments.add_outside(parser)
    arguments.add_format(parser)
    parser.add_argument(
        "--same-seconds", action="store_true", help="lay a window over all runs as it is, and not by their calls"
    )
    parser.add_argument("--per-thread", action="store_true", help="divide each run's sums by its threads")
    parser.add_argument(
        "--fail-above",
        metavar="PERCENT",
        type=arguments.percentage,
        help="exit with 1 if the runtime, or another metric's total, is worse by more",
    )
    parser.add_argument(
        "--better", choices=["lower", "higher"], help="for --fail-above (default: lower, but for IPC and balance)"
    )
    arguments.add_reading_options(parser)


def run(args: Namespace) -> None:
    paths = runs_in([args.baseline, *args.traces])
    if len(paths) < 2:
        raise UsageError("name a run to compare with the baseline, or a folder of runs")
    traces = [terminal.load(path, args) for path in paths]
    from tracetune.analyses.catalogue.metrics import find_metric
    from tracetune.analyses.selection.scopes import scope_of, scopes_to_compare
    from tracetune.analyses.sheets.comparison import Comparison, side_of

    if args.same_seconds:
        scopes, notes = [scope_of(trace, args.window, args.locations) for trace in traces], list[str]()
    else:
        scopes, notes = scopes_to_compare(traces, args.window, args.locations)
    for note in notes:
        terminal.warn(note, level="note")
    runs = list(zip(traces, scopes, strict=True))
    sides = [side_of(trace, scope, find_metric(trace, args.metric), args.per_thread) for trace, scope in runs]
    comparison = Comparison(sides)
    if args.format is Format.TABLE:
        summaries = [sheets.printable(comparison.summary(index)) for index in range(1, len(runs))]
        terminal.write("\n".join(summaries) + "\n\n")
    print_sheet(comparison.sheet(args.inclusive, args.outside), args.format)

    if args.fail_above is not None:
        # Without --better, the metric itself says which direction is good.
        higher_is_better = None if args.better is None else args.better == "higher"
        regressions = comparison.regressions(args.fail_above, higher_is_better)
        if regressions:
            raise TracetuneError("; ".join(regressions))
