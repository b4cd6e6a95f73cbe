"""The MPIs to test with: the distribution's two, and those whose prefixes TRACETUNE_TEST_MPIS lists with colons."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support.needs import need
from tests.support.recording import MPI_ENVIRONMENT, build

MPIS = ["openmpi", "mpich", *filter(None, os.environ.get("TRACETUNE_TEST_MPIS", "").split(":"))]


@dataclass(frozen=True)
class Mpi:
    name: str

    def tool(self, name):
        return f"{self.name}/bin/{name}" if "/" in self.name else need(f"{name}.{self.name}")

    @property
    def is_open_mpi(self):
        return self.name == "openmpi" or Path(self.name, "bin/ompi_info").exists()

    def build(self, folder, source, *flags):
        """Another prefix's mpicc may name a compiler that is not installed, so only its flags are taken."""
        _, *mpi_flags = shlex.split(subprocess.check_output([self.tool("mpicc"), "-show"], text=True))
        run_path = [f"-Wl,-rpath,{self.name}/lib"] if "/" in self.name else []
        return build(folder, "gcc", source, "-g", *flags, *mpi_flags, *run_path, exact=False)

    def launcher(self, ranks):
        return [self.tool("mpirun"), "-n", str(ranks)]

    @property
    def environment(self):
        return os.environ | MPI_ENVIRONMENT | {"MPICC": self.tool("mpicc")}
