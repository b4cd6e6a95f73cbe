"""OTF2 has no activities. A region gets the paradigm and the role from which a reader will derive its activity."""

import re

from tracetune.readers.common.classify import activity_of
from tracetune.readers.otf2.catalogue import PARADIGMS, ROLES
from tracetune.traces.codes import COPY_ROLE, Activity
from tracetune.traces.tables import Regions

PARADIGM_CODES = {name: code for code, name in PARADIGMS.items()}
ROLE_CODES = {name: code for code, name in ROLES.items()}

_USUAL_PARADIGM_AND_ROLE = {
    Activity.MPI: ("mpi", "function"),
    Activity.MPI_IO: ("mpi", "file_io"),
    Activity.OPENMP: ("openmp", "barrier"),
    Activity.THREADS: ("pthread", "wrapper"),
    Activity.ACCELERATOR_API: ("cuda", "wrapper"),
    Activity.IO: ("none", "file_io"),
    Activity.OVERHEAD: ("measurement_system", "artificial"),
    Activity.ONE_SIDED: ("shmem", "rma"),
    Activity.BLOCKED: ("none", "wrapper"),
    Activity.SPIN: ("none", "wrapper"),
}
# An MPI call gets the first role that has a word which is part of its name.
_WORDS_OF_MPI_ROLES = {
    "barrier": ("barrier",),
    "coll_all2all": ("all", "reduce_scatter"),
    "coll_one2all": ("bcast", "scatter"),
    "coll_all2one": ("gather", "reduce"),
    "coll_other": ("scan",),
    "point2point": ("send", "recv"),
}
# Although their names hold one of those words.
_NOT_COLLECTIVE = re.compile(r".*(waitall|testall|startall|mpi_win_.*|mpi_alloc_mem|mpi_reduce_local|errhandler)")
# Scalasca tells a library's calls by their source file, which Score-P gives these names.
_FILES_OF_PARADIGMS = {"mpi": "MPI", "pthread": "PTHREAD", "shmem": "SHMEM"}


def paradigm_and_role(regions: Regions, region: int) -> tuple[str, str]:
    """The region's own, if OTF2 knows them and they lead back to its activity; otherwise the usual ones for that."""
    name = regions.name[region]
    paradigm = regions.paradigm[region]
    role = regions.role[region]
    activity = Activity(regions.activity[region])
    if activity is Activity.MPI and paradigm == "mpi" and role == "function":
        role = _role_of_mpi_call(name.lower()) or role
    if paradigm in PARADIGM_CODES and role in ROLE_CODES and _implies(name, paradigm, role, activity):
        return paradigm, role

    usual_paradigm, usual_role = _USUAL_PARADIGM_AND_ROLE.get(activity, ("compiler", "function"))
    if activity is Activity.MPI:
        return usual_paradigm, _role_of_mpi_call(name.lower()) or usual_role
    if role == COPY_ROLE and activity in (Activity.USEFUL, Activity.DEVICE):
        return usual_paradigm, role
    if activity is Activity.OPENMP and role.endswith("barrier") and role in ROLE_CODES:
        return usual_paradigm, role  # an implicit barrier stays one
    return usual_paradigm, usual_role


def source_file(regions: Regions, region: int, paradigm: str) -> str:
    if paradigm == "openmp" and regions.name[region].startswith("omp_"):
        return "OMP"
    is_library_call = regions.activity[region] != Activity.USEFUL and regions.role[region] != "artificial"
    if is_library_call and paradigm in _FILES_OF_PARADIGMS:
        return _FILES_OF_PARADIGMS[paradigm]
    return regions.file[region]


def _implies(name: str, paradigm: str, role: str, activity: Activity) -> bool:
    if activity is Activity.MPI and paradigm != "mpi":
        return False  # tracetune would know the call by its name, but other programs go by the paradigm
    return activity_of(name, paradigm, role) == activity


def _role_of_mpi_call(name: str) -> str | None:
    if _NOT_COLLECTIVE.fullmatch(name):
        return None
    for role, words in _WORDS_OF_MPI_ROLES.items():
        if any(word in name for word in words):
            return role
    return None
