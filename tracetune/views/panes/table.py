"""The chart panes, in their order on screen. The last goes beside the timeline."""

from collections.abc import Callable

from tracetune.views.charts.base import ChartPane
from tracetune.views.panes.activity_pane import ActivityPane
from tracetune.views.panes.comparison_pane import ComparisonPane
from tracetune.views.panes.histogram_pane import HistogramPane
from tracetune.views.panes.messages_pane import MessagesPane
from tracetune.views.panes.scatter_pane import ScatterPane
from tracetune.views.panes.series_pane import SeriesPane
from tracetune.views.panes.source_pane import SourcePane
from tracetune.views.panes.timelines_pane import TimelinesPane
from tracetune.views.state.workspace import Workspace

CHART_PANES: list[Callable[[Workspace], ChartPane]] = [
    HistogramPane,
    ScatterPane,
    MessagesPane,
    ActivityPane,
    SeriesPane,
    SourcePane,
    ComparisonPane,
    TimelinesPane,
]
