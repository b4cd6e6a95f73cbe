"""An open run: its trace, and what the views keep for as long as it is open."""

from tracetune.analyses.efficiency import efficiency
from tracetune.analyses.results import Trees
from tracetune.analyses.selection import Scope
from tracetune.analyses.timeline import names_by_time
from tracetune.analyses.trees.call_trees import CALL_TREES
from tracetune.analyses.trees.metric_tree import MetricTree
from tracetune.analyses.trees.system_tree import SystemTree
from tracetune.traces.trace import Trace


class Run:
    """Slow to make, so it is made off the GUI thread."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.efficiency = efficiency(trace, Scope())
        self.names_by_time = names_by_time(trace)
        metrics, system = MetricTree(trace), SystemTree(trace)
        self.trees = {mode: Trees(metrics, calls(trace), system) for mode, calls in CALL_TREES.items()}
