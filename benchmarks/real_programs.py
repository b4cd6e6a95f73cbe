"""Debian's programs that the tuner is measured on: where their sources are, and a workload of about half a second.

An experiment here says only how to build and run its program. It holds no hint of what makes that faster.
"""

import random
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

_SCRIPT = """
local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
local function tree(depth) if depth == 0 then return {} end return {tree(depth - 1), tree(depth - 1)} end
local function size(node) return node[1] and 1 + size(node[1]) + size(node[2]) or 1 end
local nodes = 0
for _ = 1, 12 do nodes = nodes + size(tree(14)) end
local numbers, seed = {}, 1
for i = 1, 150000 do seed = seed * 48271 % 2147483647; numbers[i] = seed end
table.sort(numbers)
local counts = {}
for i = 1, 400000 do local key = "k" .. numbers[i % 5000 + 1]; counts[key] = (counts[key] or 0) + 1 end
local sum = 0
for i = 1, 4000000 do sum = sum + math.sqrt(i) / (i % 7 + 1) end
print(fib(32), nodes, numbers[777], counts["k" .. numbers[1]], sum)
"""


class RealProgram(NamedTuple):
    package: str  # Debian's source package
    prepare: Callable[[Path], dict[str, Any]]  # writes the input into the sources' folder, and returns the experiment


def _sources(folder: Path, *patterns: str, without: str = "") -> list[str]:
    files = [file for pattern in patterns for file in sorted(folder.glob(pattern)) if file.name != without]
    return [str(file.relative_to(folder)) for file in files]


def _write_text(file: Path, size: int) -> None:
    """Words with the frequencies of a natural language, which compress to about a third."""
    rng = random.Random(1)
    words = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(2, 9))) for _ in range(20_000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    file.write_text(" ".join(rng.choices(words, weights, k=size // 6)))


def _random_points(count: int) -> list[str]:
    rng = random.Random(1)
    return [f"{rng.random():.9f} {rng.random():.9f} {rng.random():.9f}" for _ in range(count)]


def _lua(folder: Path) -> dict[str, Any]:
    (folder / "work.lua").write_text(_SCRIPT)
    # Debian's packaging writes this header, which only names the folders of modules.
    (folder / "src/lua5.4-deb-multiarch.h").write_text('#define DEB_HOST_MULTIARCH "any"\n')
    return {"sources": _sources(folder, "src/*.c", without="luac.c"), "cflags": "-DLUA_USE_POSIX", "args": "work.lua"}


def _lz4(folder: Path) -> dict[str, Any]:
    _write_text(folder / "text", 12_000_000)
    return {"sources": _sources(folder, "lib/*.c", "programs/*.c"), "cflags": "-Ilib", "args": "-9 -c text"}


def _bzip2(folder: Path) -> dict[str, Any]:
    _write_text(folder / "text", 8_000_000)
    names = ["blocksort", "huffman", "crctable", "randtable", "compress", "decompress", "bzlib", "bzip2"]
    return {"sources": [f"{name}.c" for name in names], "args": "-c text"}


def _qhull(folder: Path) -> dict[str, Any]:
    points = _random_points(25_000)
    (folder / "points").write_text("\n".join(["3", str(len(points)), *points, ""]))
    sources = _sources(folder, "src/libqhull_r/*.c", "src/qhull/unix_r.c")
    return {"sources": sources, "cflags": "-Isrc", "args": "d Qt i TI points"}


def _tetgen(folder: Path) -> dict[str, Any]:
    points = [f"{number} {point}" for number, point in enumerate(_random_points(70_000), 1)]
    (folder / "cloud.node").write_text("\n".join([f"{len(points)} 3 0 0", *points, ""]))
    return {"build": "make", "program": "tetgen", "args": "-Q cloud.node"}


def _raster3d(folder: Path) -> dict[str, Any]:
    sources = ["render.f", "parse.f", "qinp.f", "quadric.f", "r3dtogd.f", "local.c", "ungz.c"]
    scene = "-size 2400x2400 < examples/example3.r3d"
    return {"sources": sources, "cflags": "-std=legacy -ffixed-line-length-132 -w", "args": scene}


REAL_PROGRAMS = {
    "lua": RealProgram("lua5.4", _lua),
    "lz4": RealProgram("lz4", _lz4),
    "qhull": RealProgram("qhull", _qhull),
    "bzip2": RealProgram("bzip2", _bzip2),
    "tetgen": RealProgram("tetgen", _tetgen),
    "raster3d": RealProgram("raster3d", _raster3d),
}


def unpack(package: str, given: Path | None, scratch: Path) -> Path:
    """Returns a copy of a package's sources: of its folder below `given`, or else from Debian."""
    origin = given or _download(package, scratch / "debian")
    folders = [folder for folder in sorted(origin.glob(f"{package}-*")) if folder.is_dir()]
    if not folders:
        raise SystemExit(f"{origin}: has no folder {package}-VERSION, as `apt-get source {package}` makes")
    return Path(shutil.copytree(folders[-1], scratch / package))


def _download(package: str, folder: Path) -> Path:
    """Uses the machine's own mirrors, with lists of sources that are kept apart from the machine's lists."""
    options = [f"-oDir::Etc::SourceParts={folder}/parts", f"-oDir::State::Lists={folder}/lists"]
    apt = ["apt-get", "-qq", "-oDir::Etc::SourceList=/dev/null", "-oAPT::Sandbox::User=root", *options]
    if not folder.exists():
        (folder / "lists/partial").mkdir(parents=True)
        (folder / "parts").mkdir()
        for file in [*Path("/etc/apt").glob("sources.list"), *Path("/etc/apt/sources.list.d").glob("*")]:
            of_sources = re.sub(r"^(Types: *)?deb(?= |$)", r"\1deb-src", file.read_text(), flags=re.MULTILINE)
            (folder / "parts" / file.name).write_text(of_sources)
        subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "source", package], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder
