"""The remedies that help many real programs although their traces show no single cause.

Their promises are rough, and come from the programs of `benchmarks/real_programs.py`. They only decide the order.
"""

import os
from collections.abc import Iterator
from dataclasses import replace

from tracetune.analyses.findings.remedy import ACTIVE_WAITING, PIN_THREADS, Remedy
from tracetune.basics.errors import FileError
from tracetune.tuning.diagnosis.symptoms import Symptoms
from tracetune.tuning.diagnosis.translating import lead_for, remedy_from_text
from tracetune.tuning.experiments.settings import COMPILER, POST_LINK
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.search.leads import Lead
from tracetune.tuning.toolchain.bolt import find_bolt
from tracetune.tuning.toolchain.compilers import (
    FAST_MATH,
    LTO,
    NATIVE,
    NO_ERRNO,
    PGO,
    UNROLL,
    Compiler,
    flags_of,
    other_compiler,
)

USUAL = "usual"

_WIDEST_VECTORS = "-mprefer-vector-width=512"
_KEEP_MEMORY = (
    "glibc.malloc.mmap_threshold=33554432:glibc.malloc.top_pad=67108864:glibc.malloc.trim_threshold=4000000000"
)
_CHANCE_OF_OTHER_COMPILER = 0.7
_SLIGHT = 0.003  # the promise of a remedy for which the trace shows no sign


def for_the_build(space: Space, symptoms: Symptoms, *, has_one_hot_file: bool) -> list[Lead]:
    leads = [
        *_with_compiler(space, space.compiler, symptoms, has_one_hot_file),
        *_with_other_compiler(space, symptoms, has_one_hot_file),
        _with_bolt(space),
    ]
    return [replace(lead, promise=lead.promise * symptoms.own_code) for lead in leads]


def for_the_run(space: Space, symptoms: Symptoms) -> list[Lead]:
    """A trace does not show the time that goes into translating addresses, so huge pages are always worth a run."""
    memory = symptoms.allocator + symptoms.kernel
    promises: dict[Remedy, float] = {
        remedy_from_text(f"GLIBC_TUNABLES=glibc.malloc.hugetlb=1:{_KEEP_MEMORY}"): 0.02 + memory / 2,
        remedy_from_text(f"GLIBC_TUNABLES={_KEEP_MEMORY}"): symptoms.kernel / 4,
        remedy_from_text("LD_PRELOAD=libmimalloc.so.2"): symptoms.allocator / 2,
        remedy_from_text("LD_PRELOAD=libjemalloc.so.2"): symptoms.allocator / 3,
    }
    if symptoms.openmp_threads:
        promises |= dict(_for_openmp(symptoms))

    set_by_experiment = {*space.experiment.space.environment, *space.environment({})}
    if space.experiment.space.pinning:
        set_by_experiment.add("OMP_PROC_BIND")
    return [
        lead_for(remedy, space, source=USUAL, promise=promise)
        for remedy, promise in promises.items()
        if promise >= _SLIGHT and not set_by_experiment.intersection(dict(remedy.environment))
    ]


def _for_openmp(symptoms: Symptoms) -> Iterator[tuple[Remedy, float]]:
    cores = max(len(os.sched_getaffinity(0)) // symptoms.processes, 1)
    for threads in {cores, max(cores // 2, 1)} - {symptoms.openmp_threads}:
        yield remedy_from_text(f"OMP_NUM_THREADS={threads}"), 0.05
    yield PIN_THREADS, 0.03
    yield ACTIVE_WAITING, 0.03
    yield remedy_from_text("OMP_WAIT_POLICY=passive"), 0.01
    # These reach only the loops that say `schedule(runtime)`.
    for schedule in ("static", "dynamic,16", "guided"):
        yield remedy_from_text(f"OMP_SCHEDULE={schedule}"), 0.01


def _with_compiler(space: Space, compiler: Compiler, symptoms: Symptoms, has_one_hot_file: bool) -> list[Lead]:
    """All that use a profile have the same flags for mathematics, so that one training serves them."""
    choices = space.experiment.space
    special = flags_of(compiler).special
    native = NATIVE if NATIVE in special else ""
    lto = LTO if LTO in special and choices.lto and not has_one_hot_file else ""
    promises = {
        f"-O3 {native} {NO_ERRNO} -fno-trapping-math": 0.03 + symptoms.vector_loops / 2,
        f"-O3 {native} {UNROLL}": 0.02 + symptoms.vector_loops / 2,
        "-O2": 0.01,
    }
    if _WIDEST_VECTORS in space.dimensions:
        promises[f"-O3 {native} {_WIDEST_VECTORS}"] = symptoms.vector_loops / 4
    if choices.fast_math:
        promises[f"-O3 {native} {UNROLL} {FAST_MATH}"] = 0.1
    if PGO in special and choices.pgo:
        promises[f"-O3 {PGO} {NO_ERRNO}"] = 0.05
        promises[f"-O3 {PGO} {NO_ERRNO} {lto}"] = 0.12
        promises[f"-O3 {PGO} {NO_ERRNO} {lto} {native}"] = 0.12
    elif lto:
        promises[f"-O3 {lto}"] = 0.04

    leads = [lead_for(remedy_from_text(text), space, source=USUAL, promise=promises[text]) for text in promises]
    return [replace(lead, text=" ".join(lead.settings.values())) for lead in leads if lead.promise >= _SLIGHT]


def _with_other_compiler(space: Space, symptoms: Symptoms, has_one_hot_file: bool) -> list[Lead]:
    experiment = space.experiment
    name = other_compiler(space.compiler)
    if not name or experiment.space.compilers:
        return []
    if experiment.compiler:
        return [_impossible(name, "the experiment names its compiler")]
    if "{flags}" in experiment.build and "{cc}" not in experiment.build:
        return [_impossible(name, "the build command has no {cc}")]
    try:
        compiler = space.compiler_of({COMPILER: name})
    except FileError:
        return [_impossible(name, "it is not installed")]

    # It gets the most promising flags that need no profile, and the most promising that do.
    leads = _with_compiler(space, compiler, symptoms, has_one_hot_file)
    chosen = []
    for uses_profile in (False, True):
        if group := [lead for lead in leads if (PGO in lead.settings) == uses_profile]:
            lead = max(group, key=lambda lead: lead.promise)
            settings = {COMPILER: name, **lead.settings}
            promise = _CHANCE_OF_OTHER_COMPILER * lead.promise
            chosen.append(replace(lead, settings=settings, text=f"{name} {lead.text}", promise=promise))
    return chosen


def _with_bolt(space: Space) -> Lead:
    if find_bolt() is None:
        return _impossible("BOLT", "llvm-bolt is not installed")
    if space.experiment.build and not space.experiment.program:
        return _impossible("BOLT", "the experiment names no program")
    return Lead(settings={POST_LINK: "bolt"}, text="BOLT", source=USUAL, promise=0.02, comes_last=True)


def _impossible(text: str, obstacle: str) -> Lead:
    return Lead(settings={}, text=text, source=USUAL, promise=0.0, obstacle=obstacle)
