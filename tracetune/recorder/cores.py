"""How much of the processor Linux's control groups let this process and its children have."""

from pathlib import Path, PurePosixPath


def cpu_quota(root: Path = Path("/")) -> float:
    """Returns the quota in cores, or 0 if there is none. `root` is the folder that holds proc and sys."""
    quotas = []
    for line in _words_of(root / "proc/self/cgroup"):
        _, _, rest = line.partition(":")
        controllers, _, path = rest.partition(":")
        group = PurePosixPath(path.lstrip("/"))
        # A group is also held to the limits of those above it.
        for ancestor in (group, *group.parents):
            if not controllers:
                quotas.append(_cores(_words_of(root / "sys/fs/cgroup" / ancestor / "cpu.max")))
            elif "cpu" in controllers.split(","):  # The first version of control groups.
                folder = root / "sys/fs/cgroup/cpu" / ancestor
                quotas.append(_cores(_words_of(folder / "cpu.cfs_quota_us") + _words_of(folder / "cpu.cfs_period_us")))
    return min((quota for quota in quotas if quota), default=0.0)


def _cores(quota_and_period: list[str]) -> float:
    """Without a limit, the quota is "max" or -1."""
    if len(quota_and_period) != 2 or not all(word.isdecimal() for word in quota_and_period):
        return 0.0
    quota, period = map(int, quota_and_period)
    return quota / period if period else 0.0


def _words_of(file: Path) -> list[str]:
    try:
        return file.read_text(errors="replace").split()
    except OSError:
        return []
