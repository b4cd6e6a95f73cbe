"""The chart panes, in their order on screen. The last goes beside the timeline."""

from collections.abc import Callable

from tracetune.views.charts.activity_pane import ActivityPane
from tracetune.views.charts.base import ChartPane
from tracetune.views.charts.comparison_pane import ComparisonPane
from tracetune.views.charts.histogram_pane import HistogramPane
from tracetune.views.charts.messages_pane import MessagesPane
from tracetune.views.charts.scatter_pane import ScatterPane
from tracetune.views.charts.series_pane import SeriesPane
from tracetune.views.charts.source_pane import SourcePane
from tracetune.views.charts.timelines_pane import TimelinesPane
from tracetune.views.workspace import Workspace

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
