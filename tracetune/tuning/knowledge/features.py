"""A program as a few numbers, each between 0 and 1, that tell nothing of its source."""

import math
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.selection.selection import Scope
from tracetune.traces.trace import Trace

# Each matches an instruction of x86-64 or AArch64, as objdump prints it.
_KINDS = {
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
_START_UP = re.compile(r"_(start|init|fini)$|(de)?register_tm|__do_global|frame_dummy|\.|.*@plt")
_INSTRUCTION = re.compile(r"\s*([0-9a-f]+):\s+(.*)")
_SHORTEST_SAMPLED_S = 0.02


def static_features(program: Path, weights: Mapping[str, float] | None = None) -> dict[str, float]:
    """Shares of the instructions. With the functions' shares of the time, each function counts by that."""
    if not shutil.which("objdump"):
        return {}
    listing = subprocess.run(
        ["objdump", "-dC", "--no-show-raw-insn", "-j", ".text", program],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    functions: dict[str, Counter[str]] = {}
    for block in listing.stdout.split("\n\n"):
        if (head := re.match(r"[0-9a-f]+ <(.*)>:", block)) and not _START_UP.match(head[1]):
            counts = functions.setdefault(re.split(r"\.| \[clone", head[1])[0], Counter())
            for address, text in _INSTRUCTION.findall(block):
                counts.update(["all", *(kind for kind, pattern in _KINDS.items() if re.match(pattern, text))])
                if jump := re.match(r"(?:j\w+|b\.\w+)\s+([0-9a-f]+) ", text):
                    counts["loops"] += int(jump[1], 16) < int(address, 16)
    shares = {name: weights.get(name, 0) for name in functions} if weights else {}
    shares = shares if any(shares.values()) else {name: counts["all"] for name, counts in functions.items()}
    return {
        kind: round(
            sum(share * functions[name][kind] / functions[name]["all"] for name, share in shares.items() if share)
            / total,
            4,
        )
        for kind in (*_KINDS, "loops")
        if (total := sum(shares.values()))
    }


def function_shares(trace: Trace) -> dict[str, float]:
    """Empty for a run so short that its few samples fall by chance."""
    if trace.seconds(trace.duration) < _SHORTEST_SAMPLED_S:
        return {}
    profile, time = Profile(trace, Scope()), find_metric(trace, "time")
    seconds, total, shares = profile.values(time, groups.by_path(trace)), profile.total(time), Counter[str]()
    for region, own in zip(trace.paths.region.tolist(), seconds.tolist(), strict=True):
        shares[trace.regions.name[region]] += own / total if own > 0 else 0
    return dict(shares)


def dynamic_features(trace: Trace) -> dict[str, float]:
    """Those that the trace cannot give are left out."""
    profile = Profile(trace, Scope())

    def total(key: str) -> float:
        return profile.total(find_metric(trace, key)) if key in (*trace.counters.name, *_METRICS) else math.nan

    seconds = total("time") or math.nan
    found = {
        "hottest_function": max(function_shares(trace).values(), default=math.nan),
        "useful": total("useful_time") / seconds,
        "threads": math.log2(max(int(trace.is_thread.sum()), 1)) / 10,
        "footprint": math.log2(1 + total("page-faults")) / 25,
        "ipc": total("ipc") / 6,
        "branch_misses": total("branch_miss_ratio"),
    }
    return {key: round(min(value, 1), 4) for key, value in found.items() if math.isfinite(value)}


_METRICS = ("time", "useful_time", "ipc", "branch_miss_ratio")
