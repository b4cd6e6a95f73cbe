"""Random MPI programs, run on paper, as sketches."""

from tests.support.sketch import call, sketch
from tracetune.traces.building.summaries import Grain


def random_run(random, skew=0, loss=0.0):
    """With `skew` the ranks' clocks differ by up to that much; `loss` is the share of records that go missing."""
    ranks = int(random.integers(2, 6))
    now, lines = random.integers(0, 5, ranks), [[] for _ in range(ranks)]

    def spend(rank, until, name, what=""):
        lines[rank].append((int(now[rank]), int(until), name, what if random.random() >= loss else ""))
        now[rank] = until

    def meet(name, what, needed):
        arrived = now.copy()
        for rank in range(ranks):
            spend(rank, arrived[[rank, *needed(rank)]].max() + random.integers(0, 4), name, what)

    meet("MPI_Init", "", lambda rank: range(ranks))
    for _ in range(random.integers(1, 25)):
        for rank in range(ranks):
            spend(rank, now[rank] + random.integers(0, 12), random.choice(["a", "b", "c"]))
        root, other = random.choice(ranks, 2, replace=False).tolist()
        patterns = {
            "Barrier": lambda rank: range(ranks),
            "Allreduce": lambda rank: range(ranks),
            "Bcast": lambda rank, root=root: [root],
            "Reduce": lambda rank, root=root: range(ranks) if rank == root else [],
            "Scan": range,
        }
        if (name := random.choice([*patterns, *["message"] * 5])) == "message":
            sent = now[root]
            spend(root, sent + random.integers(0, 3), "MPI_Send", f"send={other}")
            spend(other, max(now[other], sent) + random.integers(0, 4), "MPI_Recv", f"recv={root}")
        else:
            meet(f"MPI_{name}", f"{name}={root}", patterns[name])
    for rank in range(ranks):
        spend(rank, now[rank] + 1, "a")
    meet("MPI_Finalize", "", lambda rank: range(ranks))
    offsets = random.integers(0, skew + 1, ranks)
    texts = [
        "".join(call(start + offset, end + offset, *rest) for start, end, *rest in line)
        for line, offset in zip(lines, offsets, strict=True)
    ]
    return sketch(*texts, grain=Grain(block_rows=int(random.choice([4, 2048])), tile_rows=4))
