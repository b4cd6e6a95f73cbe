"""Real traces: the small ones in tests/data/corpus, and the rest in a folder outside the repository."""

import os
from pathlib import Path

from tests.support.needs import lacking

TESTS = Path(__file__).parents[1]
DATA = TESTS / "data"
_BUNDLED = DATA / "corpus"
_OUTSIDE = Path(os.environ.get("TRACETUNE_CORPUS") or TESTS.parents[1] / "shared" / "corpus")


class Corpus:
    """Both folders as one: `corpus / "scorep/halo"` is a path, or skips the test if neither folder has it."""

    def __truediv__(self, name):
        for folder in (_BUNDLED, _OUTSIDE):
            if (folder / name).exists():
                return folder / name
        return lacking(f"{name} is missing; TRACETUNE_CORPUS names the folder of the large and public traces")

    def names_with(self, patterns):
        """The traces whose folders hold a file that matches one of the patterns."""
        names = set()
        for folder in (_BUNDLED, _OUTSIDE):
            for pattern in patterns:
                names |= {str(file.parent.relative_to(folder)) for file in folder.rglob(pattern)}
        return sorted(names)


def of_other_tools(name):
    """A file in another tool's format, from the folder `formats` beside the corpus."""
    path = _OUTSIDE.with_name("formats") / name
    return path if path.exists() else lacking(f"{name} is missing from the folder `formats` beside TRACETUNE_CORPUS")
