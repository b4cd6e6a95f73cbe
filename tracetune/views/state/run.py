"""An open run: its trace, and what the views keep for as long as it is open."""

from functools import lru_cache, partial

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.findings.search import run_findings
from tracetune.analyses.findings.study import Study
from tracetune.analyses.health import health_of
from tracetune.analyses.pop.efficiency import efficiency
from tracetune.analyses.pop.pop_model import replayed_efficiency
from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.sheets.results import Trees
from tracetune.analyses.timeline.timeline import names_by_time
from tracetune.analyses.trees.call_trees import CALL_TREES
from tracetune.analyses.trees.metric_tree import MetricTree
from tracetune.analyses.trees.system_tree import SystemTree
from tracetune.traces.trace import Trace

_REMEMBERED_SCOPES = 8


class Run:
    """Slow to make, so it is made off the GUI thread."""

    def __init__(self, trace: Trace, as_recorded: Trace | None = None) -> None:
        """`as_recorded` is the trace before its clocks were aligned."""
        self.trace = trace
        self.as_recorded = as_recorded or trace
        self.efficiency = efficiency(trace, Scope())
        self.names_by_time = names_by_time(trace)
        self._system = SystemTree(trace)
        self._trees: tuple[tuple[Metric, ...], dict[str, Trees]] | None = None
        self.trees(next(iter(CALL_TREES)))
        health_of(trace)  # finds the waits, which the tables and their marks need at once
        self.replayed = replayed = lru_cache(_REMEMBERED_SCOPES)(partial(replayed_efficiency, trace))
        self.findings = lru_cache(_REMEMBERED_SCOPES)(lambda scope: run_findings(Study(trace, scope, replayed(scope))))

    def trees(self, mode: str, formulas: tuple[Metric, ...] = ()) -> Trees:
        """The same objects for as long as the formulas stay, so that the panes keep their folds."""
        if self._trees is None or self._trees[0] != formulas:
            metrics = MetricTree(self.trace, formulas)
            trees = {
                name: Trees(metrics, calls(self.trace, formulas), self._system) for name, calls in CALL_TREES.items()
            }
            self._trees = formulas, trees
        return self._trees[1][mode]
