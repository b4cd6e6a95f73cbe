"""An open run: its trace, and the results that the window keeps for as long as it is open."""

from functools import lru_cache, partial

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.search import run_findings
from tracetune.analyses.findings.study import Study
from tracetune.analyses.health import health_of
from tracetune.analyses.pop.efficiency import efficiency
from tracetune.analyses.pop.pop_model import replayed_efficiency
from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.sheets.results import Trees
from tracetune.analyses.timeline.whole_run import names_by_time
from tracetune.analyses.trees.call_trees import CALL_TREES
from tracetune.analyses.trees.columns import Presentation
from tracetune.analyses.trees.metric_tree import MetricTree
from tracetune.analyses.trees.system_tree import SystemTree
from tracetune.traces.trace import Trace

_CACHED_SCOPES = 8


class Run:
    """Creating one analyses the whole trace, so do it off the GUI thread."""

    def __init__(self, trace: Trace, as_recorded: Trace | None = None) -> None:
        """If the clocks of `trace` have been aligned, `as_recorded` is the trace from before that."""
        self.trace = trace
        self.as_recorded = as_recorded or trace
        self.efficiency = efficiency(trace, Scope())
        self.names_by_time = names_by_time(trace)
        self._presentation = Presentation()
        self._system_trees = {False: SystemTree(trace, with_summaries=False)}  # by whether they have the summaries
        self._formulas: tuple[Metric, ...] = ()
        self._trees_by_call_tree = self._build_trees()
        health_of(trace)  # this finds and caches the waits, which the tables and their marks need at once

        # These caches do not refer to `self`, so that a closed run is freed without waiting for the garbage collector.
        cached_efficiency = lru_cache(_CACHED_SCOPES)(partial(replayed_efficiency, trace))

        def findings(scope: Scope) -> list[Finding]:
            return run_findings(Study(trace, scope, cached_efficiency(scope)))

        self.replayed_efficiency = cached_efficiency
        self.findings = lru_cache(_CACHED_SCOPES)(findings)

    @property
    def has_aligned_clocks(self) -> bool:
        return self.trace is not self.as_recorded

    def trees(
        self, call_tree: str, formulas: tuple[Metric, ...] = (), presentation: Presentation | None = None
    ) -> Trees:
        """Return the three trees, with the call tree of this name in `CALL_TREES`.

        They are the same objects for as long as the formulas stay the same, so the panes keep their unfolded rows.
        """
        presentation = presentation or Presentation()
        if (formulas, presentation) != (self._formulas, self._presentation):
            self._formulas = formulas
            self._presentation = presentation
            self._trees_by_call_tree = self._build_trees()
        return self._trees_by_call_tree[call_tree]

    def _build_trees(self) -> dict[str, Trees]:
        metric_tree = MetricTree(self.trace, self._formulas)
        with_summaries = self._presentation.with_summaries
        if with_summaries not in self._system_trees:
            self._system_trees[with_summaries] = SystemTree(self.trace, with_summaries)
        system_tree = self._system_trees[with_summaries]
        return {
            name: Trees(metric_tree, tree_class(self.trace, self._formulas, self._presentation), system_tree)
            for name, tree_class in CALL_TREES.items()
        }
