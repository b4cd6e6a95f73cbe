"""An experiment's verdict in words, with all that it does not know: what was not tried, refused or compared."""

import math
from typing import Any

from tracetune.basics.units import Unit, counted, show
from tracetune.tuning.experiments.status import TrialStatus
from tracetune.tuning.reporting.objectives import OBJECTIVES, times, with_interval
from tracetune.tuning.results.database import Results
from tracetune.tuning.results.trials import BASELINE, Verdict
from tracetune.tuning.toolchain.compilers import NATIVE

_SMALLEST_REAL_CHANGE = 1.03
_MOST_NAMES = 4


def outcome(verdict: Verdict) -> str:
    if verdict.improved:
        return "improved"
    return "not enough time" if verdict.lacked_time else "no improvement"


def headline(results: Results) -> str:
    verdict = results.verdict
    assert verdict
    if not verdict.improved:
        return outcome(verdict).capitalize()
    better = OBJECTIVES[results.experiment.search.quantity].better
    return f"{times(verdict.gain.ratio)} {better} than the baseline"


def explanation(results: Results) -> str:
    """Returns the evidence for the headline."""
    verdict = results.verdict
    assert verdict
    gain = verdict.gain
    interval = f"{gain.low:.2f} to {gain.high:.2f} with 99% confidence, from {verdict.pairs} fresh pairs of runs"
    if verdict.improved:
        sentences = [f"{interval}.", _comparison(results)]
        if verdict.over_native and not results.experiment.search.objective_from:  # it compares whole runs
            sentences.append(f"Its speed is {with_interval(verdict.over_native)} that of -O3 {NATIVE}.")
        return " ".join(filter(None, sentences))

    sentences = [_effort(results)]
    if smallest := verdict.smallest_visible_gain:
        sentences.append(f"The closest, trial {verdict.finalist}, gained {times(gain.ratio)}: {interval}.")
        sentences.append(f"A gain under {times(smallest)} could not have been proved.")
    if verdict.lacked_time and (needed_s := results.facts.get("budget_needed_s")):
        sentences.append(f"Give it a budget of {needed_s} s or more.")
    return " ".join(sentences)


def candidates(results: Results) -> int:
    """Returns how many versions were judged, by their runs or by their code."""
    return sum(trial.number != BASELINE and not trial.is_reference for trial in results.trials)


def rejected(results: Results) -> list[dict[str, Any]]:
    return [
        {
            "id": results.trial_id(trial.number),
            "settings": trial.labels,
            "status": trial.status.value,
            "reason": trial.log.partition("\n")[0],
        }
        for trial in results.trials
        if trial.has_failed and not trial.is_reference
    ]


def predictions(results: Results) -> dict[str, int]:
    """Counts the changes over 3% that were both predicted and measured, and those of them that had the right sign."""
    signs_agree = []
    for trial in results.trials:
        if not trial.predicted or trial.parent is None or math.inf in (trial.cost, results.trials[trial.parent].cost):
            continue
        measured = results.trials[trial.parent].cost / trial.cost
        if _is_change(trial.predicted) and _is_change(measured):
            signs_agree.append((trial.predicted > 1) == (measured > 1))
    return {"compared": len(signs_agree), "right": sum(signs_agree)}


def details(results: Results, most: int = 5) -> list[tuple[str, str]]:
    """Returns labelled lines on why the winner won, and on what was left out. A kind has `most` lines at most."""
    facts = results.facts
    untried = sorted(facts.get("untried", []), key=lambda lead: -(lead["might_gain"] or 0))
    sections = {
        "found": [finding["title"] for finding in facts.get("findings", [])],
        "why": [_change_text(change) for change in facts.get("why", [])],
        "untried": [_untried_text(lead) for lead in untried],
        "rejected": [_rejection_text(trial) for trial in rejected(results)],
    }
    lines = []
    for label, texts in sections.items():
        lines += [(label, text) for text in texts[:most]]
        if len(texts) > most:
            lines.append((label, f"and {len(texts) - most} more"))
    signs = predictions(results)
    if signs["compared"]:
        lines.append(("predicted", f"the right sign for {signs['right']} of {signs['compared']} changes over 3%"))
    return lines


def _is_change(ratio: float) -> bool:
    return max(ratio, 1 / ratio) > _SMALLEST_REAL_CHANGE


def _comparison(results: Results) -> str:
    names = results.facts.get("checked")
    if names is None:  # the results are older than this list
        return ""
    if not names:
        return "Nothing could be compared with the baseline's results."
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} more files"]
    return f"In each run it checked: {', '.join(names)}."


def _effort(results: Results) -> str:
    count = candidates(results)
    if not count:
        return "No other version was tried."
    statuses = [trial.status for trial in results.trials if not trial.is_reference]
    unchanged = sum(status in (TrialStatus.SAME_BINARY, TrialStatus.SAME_HOT_CODE) for status in statuses)
    parts = [f"{unchanged} changed no code that matters"] if unchanged else []
    if failures := len(rejected(results)):
        parts.append(f"{failures} failed")
    text = f"It tried {counted(count, 'version')} in {results.facts['spent_s']:.0f} s"
    return f"{text}, of which {' and '.join(parts)}." if parts else f"{text}."


def _change_text(change: dict[str, Any]) -> str:
    before, after = (show(change[key], Unit.SECONDS) for key in ("before_s", "after_s"))
    text = f"{change['what']}: {before} → {after}"
    return f"{text}; {change['happened']}" if change["happened"] else text


def _untried_text(lead: dict[str, Any]) -> str:
    text = f"{lead['remedy'].removesuffix('.')}: {lead['reason']}"
    return f"{text} (might gain {times(lead['might_gain'])})" if lead["might_gain"] else text


def _rejection_text(trial: dict[str, Any]) -> str:
    return f"{' '.join(trial['settings'])}: {trial['status']}. {trial['reason']}"
