"""Looking up a trace's metrics: by key, or from a formula."""

from dataclasses import replace
from functools import partial

from tracetune.analyses.aggregate.metric import BALANCE_SUFFIX, Metric, balance_of
from tracetune.analyses.catalogue.built_in import FAMILIES, counter_metrics
from tracetune.analyses.catalogue.of_profiles import as_a_profile_has_them
from tracetune.analyses.formulas.compiler import compile_formula
from tracetune.analyses.memo import per_trace
from tracetune.basics.errors import FormulaError, UsageError
from tracetune.traces.trace import Trace


@per_trace
def metrics_of(trace: Trace) -> dict[str, Metric]:
    """By key, parents before their children. One that this trace cannot give is there too, with the reason."""
    metrics = {metric.key: metric for family in FAMILIES for metric in family(trace)}
    is_profile = not trace.header.has_time_axis
    if is_profile:
        metrics = as_a_profile_has_them(trace, metrics)
    for metric in counter_metrics(trace):
        if is_profile and metric.key in metrics and not metrics[metric.key].unavailable:
            continue  # the built-in metric is this counter
        # A counter may have any name, such as `time`.
        key = f"counter:{metric.key}" if metric.key in metrics else metric.key
        metrics[key] = replace(metric, key=key)
    return metrics


def offered_keys(trace: Trace) -> list[str]:
    """The keys of the metrics that this trace can give, and that are worth showing."""
    return [key for key, metric in metrics_of(trace).items() if metric.relevant and not metric.unavailable]


def find_metric(trace: Trace, key: str) -> Metric:
    """`key` is a metric's key, with or without `_balance`, or a formula."""
    metric = _by_key(trace, key)
    if metric is not None:
        return metric
    try:
        return compile_formula(trace, key, list(metrics_of(trace)), partial(_by_key, trace))
    except FormulaError as error:
        if key.isidentifier():  # a mistyped key, which has no position worth pointing at
            raise UsageError(error.problem) from None
        raise


def _by_key(trace: Trace, key: str) -> Metric | None:
    metrics = metrics_of(trace)
    if key in metrics:
        return metrics[key]
    base = metrics.get(key.removesuffix(BALANCE_SUFFIX))
    if base is None or base.balance:
        return None
    return balance_of(base)
