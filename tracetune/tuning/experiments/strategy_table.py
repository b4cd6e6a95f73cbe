"""The search strategies that an experiment may name.

To add one, write a module in `tuning/search/strategies` with a function `propose(history)`, and add a row to
`STRATEGIES`. The names that an experiment's file accepts, the panel's menu and the choices of `--strategy` all come
from this table.

A row gives its module's name and does not import it, so that the command line can list the strategies without
loading any of them.
"""

from typing import NamedTuple


class StrategyRow(NamedTuple):
    module: str  # in tracetune.tuning.search.strategies
    # A strategy that lists each candidate once is followed to its end. Any other may repeat itself for ever, so the
    # search gives up on it after a number of useless proposals in a row.
    is_systematic: bool = False


STRATEGIES = {
    "exhaustive": StrategyRow("exhaustive", is_systematic=True),
    "random": StrategyRow("at_random"),
    "focused": StrategyRow("focused"),
    "genetic": StrategyRow("genetic"),
    "tpe": StrategyRow("tpe"),
    "groups": StrategyRow("by_groups", is_systematic=True),
}

AUTO = "auto"  # the default, which shares the trials among several strategies
STRATEGY_NAMES = (AUTO, *STRATEGIES)
