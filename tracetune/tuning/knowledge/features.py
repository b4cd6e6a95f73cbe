"""Describes a program by a few numbers between 0 and 1, which can be shared as they reveal nothing of its source."""

import math
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.selection.selection import Scope
from tracetune.traces.trace import Trace

# Each pattern matches instructions of x86-64 and of AArch64, as objdump prints them. One may be of several kinds.
_INSTRUCTION_KINDS = {
    "scalar_float": r"v?(add|sub|mul|div|sqrt|min|max|fn?m\w+)s[sd]\b|f(add|sub|mul|div|n?madd)\s+[sd]\d",
    "vector_float": r"v?(add|sub|mul|div|sqrt|min|max|fn?m\w+)p[sd]\b|f\w+\s+v\d",
    "vector_integer": r"v?p(add|sub|mul|and|or|cmp|s[lr]|min|max)|(add|sub|mul)\s+v\d",
    "shuffles": r"v?(p?shuf|p?unpck|perm|mov[hl]p)|(zip|uzp|trn|dup)",
    "memory": r"(?!lea|nop).*[(\[]",
    "stores": r"v?mov\w*\s+[^,(]*,.*\(|st[rp]",
    "branches": r"j(?!mp)|b\.|[ct]bn?z",
    "selects": r"cmov|set|cs(el|et|inc)",
    "calls": r"call|blr?\b",
    "multiplies": r"i?mul[lq]?\s|madd",
    "divides": r"[isu]?div|v?sqrt|vdiv|fdiv",
    "bits": r"sh[lr]|sar|ro[lr]|xor\s|and\s|or\s|ls[lr]|eor",
}
_LOOPS = "loops"  # a further kind: jumps backwards
_ALL = "all"

_FUNCTION_HEADING = re.compile(r"[0-9a-f]+ <(.*)>:")
_START_UP_FUNCTION = re.compile(r"_(start|init|fini)$|(de)?register_tm|__do_global|frame_dummy|\.|.*@plt")
_CLONE_SUFFIX = re.compile(r"\.| \[clone")  # as in `sweep.cold`, which counts as a part of `sweep`
_INSTRUCTION = re.compile(r"\s*([0-9a-f]+):\s+(.*)")  # its address and its text
_JUMP = re.compile(r"(?:j\w+|b\.\w+)\s+([0-9a-f]+) ")  # its target

_DIGITS = 4
_SHORTEST_SAMPLED_S = 0.02
_DERIVED_METRICS = ("time", "useful_time", "ipc", "branch_miss_ratio")  # known for any trace, if only as NaN
# The values at which a dynamic feature reaches 1.
_LOG2_MOST_THREADS = 10
_LOG2_MOST_PAGE_FAULTS = 25
_HIGHEST_IPC = 6


def static_features(program: Path, time_shares: Mapping[str, float] | None = None) -> dict[str, float]:
    """Returns the share of each kind of instruction, or nothing without objdump.

    Each function counts by its share of the time. If those shares are unknown, it counts by its size.
    """
    functions = _count_instructions(program)
    weights = {name: (time_shares or {}).get(name, 0) for name in functions}
    if not any(weights.values()):
        weights = {name: counts[_ALL] for name, counts in functions.items()}
    total_weight = sum(weights.values())
    if not total_weight:
        return {}

    weighted = [(weights[name], counts) for name, counts in functions.items() if weights[name]]
    features = {}
    for kind in (*_INSTRUCTION_KINDS, _LOOPS):
        share = sum(weight * counts[kind] / counts[_ALL] for weight, counts in weighted) / total_weight
        features[kind] = round(share, _DIGITS)
    return features


def _count_instructions(program: Path) -> dict[str, Counter[str]]:
    """Returns, for each of the program's own functions, how many instructions of each kind it has."""
    if not shutil.which("objdump"):
        return {}
    command: list[str | Path] = ["objdump", "-dC", "--no-show-raw-insn", "-j", ".text", program]
    listing = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout
    functions: dict[str, Counter[str]] = {}
    for block in listing.split("\n\n"):
        heading = _FUNCTION_HEADING.match(block)
        if not heading or _START_UP_FUNCTION.match(heading[1]):
            continue
        name = _CLONE_SUFFIX.split(heading[1])[0]
        counts = functions.setdefault(name, Counter())
        for address, instruction in _INSTRUCTION.findall(block):
            counts.update(_kinds_of(instruction, int(address, 16)))
    return functions


def _kinds_of(instruction: str, address: int) -> list[str]:
    kinds = [_ALL]
    for kind, pattern in _INSTRUCTION_KINDS.items():
        if re.match(pattern, instruction):
            kinds.append(kind)
    jump = _JUMP.match(instruction)
    if jump and int(jump[1], 16) < address:
        kinds.append(_LOOPS)
    return kinds


def function_shares(trace: Trace) -> dict[str, float]:
    """Returns each function's share of the time, or nothing for a run so short that its samples fall by chance."""
    if trace.seconds(trace.duration) < _SHORTEST_SAMPLED_S:
        return {}
    profile = Profile(trace, Scope())
    time = find_metric(trace, "time")
    seconds_by_path = profile.values(time, groups.by_path(trace))
    total_seconds = profile.total(time)
    shares: dict[str, float] = defaultdict(float)
    for region, seconds in zip(trace.paths.region.tolist(), seconds_by_path.tolist(), strict=True):
        shares[trace.regions.name[region]] += seconds / total_seconds if seconds > 0 else 0
    return dict(shares)


def dynamic_features(trace: Trace) -> dict[str, float]:
    """Returns the features of a run. Those that the trace cannot give are left out."""
    profile = Profile(trace, Scope())

    def total(metric: str) -> float:
        if metric not in (*trace.counters.name, *_DERIVED_METRICS):
            return math.nan
        return profile.total(find_metric(trace, metric))

    seconds = total("time") or math.nan
    threads = max(int(trace.is_thread.sum()), 1)
    features = {
        "hottest_function": max(function_shares(trace).values(), default=math.nan),
        "useful": total("useful_time") / seconds,
        "threads": math.log2(threads) / _LOG2_MOST_THREADS,
        "footprint": math.log2(1 + total("page-faults")) / _LOG2_MOST_PAGE_FAULTS,
        "ipc": total("ipc") / _HIGHEST_IPC,
        "branch_misses": total("branch_miss_ratio"),
    }
    return {name: round(min(value, 1), _DIGITS) for name, value in features.items() if math.isfinite(value)}
