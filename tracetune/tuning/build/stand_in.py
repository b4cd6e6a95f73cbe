"""`stand_in.py ORDERS LANGUAGE ARGUMENT...` is what a user's build runs in place of its compiler.

It adds a trial's flags last, so that they win whatever the build files say, and it keeps the objects for later builds.
`from_command.py` writes the orders. A build starts this once for each file, so it imports nothing of tracetune.
"""

import hashlib
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

_C_SOURCE = re.compile(r"[^-].*\.(c|cc|cpp|cxx|c\+\+|C)")
_FORTRAN_SOURCE = re.compile(r"[^-].*\.f(or|90|95|03|08)?", re.IGNORECASE)
_TAKES_VALUE = re.compile(
    r"-([oIDULlJBTeuz]|M[FTQ]|X[a-z]+|mllvm|target|-param|-sysroot|dump(dir|base|base-ext)"
    r"|i(nclude(-pch)?|macros|quote|system|dirafter|prefix|withprefix(before)?|sysroot))"
)
_WRITES_DEPENDENCIES = re.compile(r"-M(M?D|P|[FTQ].*)")
_ONLY_FOR_LINKING = re.compile(r"-([lL].*|Wl,.*|Xlinker|shared|static.*|rdynamic|pie|no-pie|T.*|[euzs])|[^-].*")
_MAKES_NO_OBJECT = re.compile(r"-([ES]|MM?|fsyntax-only)")
# These make a call hard to take apart, or make it write further files.
_UNUSUAL = re.compile(r"-|@.*|-x.*|-Wp,-M.*|-gsplit-dwarf|-save-temps.*|--coverage|-fmodules.*")

Option = list[str]  # a word of the command line, with its value if that is a word of its own


def main() -> None:
    orders = json.loads(Path(sys.argv[1]).read_bytes())
    os.environ["PATH"] = orders["path"]
    Path(orders["log"]).touch()
    Call(orders, language=sys.argv[2], arguments=sys.argv[3:]).carry_out()


class Call:
    def __init__(self, orders: dict[str, Any], language: str, arguments: list[str]) -> None:
        self._orders = orders
        self._language = language
        self._tree = orders["tree"]
        self._options = _options_in([self._made_relative(word) for word in arguments])
        self._sources = [word for word, *_ in self._options if _is_source(word)]
        self._output = _value_of("-o", self._options)

    def carry_out(self) -> None:
        names = [name for name, *_ in self._options]
        links = "-c" not in names
        # Where a call also links, its file of dependencies is named after the program.
        names_dependencies = links and any(map(_WRITES_DEPENDENCIES.fullmatch, names))
        if any(map(_MAKES_NO_OBJECT.fullmatch, names)) or not (self._sources or links):
            _run(self._command("cold", self._options))
        elif any(map(_UNUSUAL.fullmatch, names)) or names_dependencies or not self._sources:
            _run([*self._command("hot", self._options), *(self._orders["link_flags"] if links else ())])
        elif links:
            self._compile_and_link()
        else:
            for source in self._sources:
                self._compile(source, self._output or f"{Path(source).stem}.o")

    def _made_relative(self, word: str) -> str:
        """Each build has its own copy of the folder, whose name must reach neither the objects nor the profile."""
        prefix = "-I" if word.startswith("-I") else ""
        path = word.removeprefix(prefix)
        if path == self._tree or path.startswith(f"{self._tree}/"):
            return prefix + os.path.relpath(path)
        return word

    def _command(self, kind: str, options: list[Option]) -> list[str]:
        toolchain = self._orders[kind]
        words = [word for option in options for word in option]
        return [toolchain["commands"][self._language], *words, *toolchain["flags"]]

    def _compile_and_link(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            objects = {source: f"{folder}/{number}.o" for number, source in enumerate(self._sources)}
            for source, target in objects.items():
                self._compile(source, target)
            options = [[objects.get(name, name), *value] for name, *value in self._options]
            _run([*self._command("hot", options), *self._orders["link_flags"]])

    def _compile(self, source: str, target: str) -> None:
        orders = self._orders
        name = os.path.relpath(source, self._tree)
        kind = "hot" if name in orders["hot_files"] or not orders["hot_files"] else "cold"
        own = [option for option in self._options if _is_for_compiling(option[0])]
        further = [*orders["file_flags"].get(name, ()), source]
        command = [*self._command(kind, own), *further]
        if "-dumpdir" in command:
            command += ["-dumpbase", orders["object_names"].get(name, Path(source).stem)]

        products = [target]
        if any(option[0] in ("-MD", "-MMD") for option in own):
            products.append(_value_of("-MF", own) or str(Path(target).with_suffix(".d")))
        without_dependencies = [option for option in own if not _WRITES_DEPENDENCIES.fullmatch(option[0])]
        entry = self._entry(command, source, [*self._command(kind, without_dependencies), *further])

        if entry and entry.exists():
            if _FORTRAN_SOURCE.fullmatch(source):
                _run([*command, "-fsyntax-only"])  # which writes its modules
            seconds = _restore(entry, products)
        else:
            began = _seconds_of_children()
            _run([*command, f"-fdebug-prefix-map={self._tree}={orders['folder']}", "-c", "-o", target])
            seconds = _seconds_of_children() - began
            if entry:
                _keep(entry, products, seconds)
        if name in orders["given_objects"]:
            shutil.copyfile(orders["given_objects"][name], target)

        own_command = [command[0], *(word for option in without_dependencies for word in option)]
        record = {
            "file": name,
            "seconds": seconds,
            "own_flags": [word for word, *value in own if not value],
            "call": [str(Path.cwd()), own_command, source, str(entry / "0") if entry and entry.exists() else ""],
        }
        with Path(orders["log"]).open("a") as log:
            log.write(json.dumps(record) + "\n")

    def _entry(self, command: list[str], source: str, preprocessing: list[str]) -> Path | None:
        """Returns the folder in which this object is kept. Its name is a hash of all that the object depends on."""
        if not self._orders["objects"]:
            return None
        if _FORTRAN_SOURCE.fullmatch(source):
            # What it includes, and the modules that it uses, are the same within one version of the sources.
            text = Path(source).read_bytes() + self._orders["version"].encode() if Path(source).is_file() else b""
        else:
            # Without -g0 the text would name the current folder.
            result = subprocess.run([*preprocessing, "-E", "-g0"], capture_output=True, check=False)
            text = b"" if result.returncode else result.stdout
            command = [word for word in command if not re.fullmatch("-D.+", word)]
        if not text:
            return None
        place = os.path.relpath(".", self._tree)
        return Path(self._orders["objects"], hashlib.sha256(repr((place, command)).encode() + text).hexdigest())


def _options_in(arguments: list[str]) -> list[Option]:
    options: list[Option] = []
    words = iter(arguments)
    for word in words:
        options.append([word, next(words, "")] if _TAKES_VALUE.fullmatch(word) else [word])
    return options


def _value_of(name: str, options: list[Option]) -> str:
    values = ["".join(option).removeprefix(name) for option in options if option[0].startswith(name)]
    return values[-1] if values else ""


def _is_source(word: str) -> bool:
    return bool(_C_SOURCE.fullmatch(word) or _FORTRAN_SOURCE.fullmatch(word))


def _is_for_compiling(name: str) -> bool:
    return not (name == "-c" or name.startswith("-o") or _ONLY_FOR_LINKING.fullmatch(name))


def _keep(entry: Path, products: list[str], seconds: float) -> None:
    if not all(Path(product).is_file() for product in products):  # as with -o /dev/null
        return
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        partial = Path(scratch, "entry")
        partial.mkdir()
        for number, product in enumerate(products):
            shutil.copyfile(product, partial / str(number))
        (partial / "seconds").write_text(str(seconds))
        try:
            partial.rename(entry)
        except OSError:  # another build has just made the same object
            return


def _restore(entry: Path, products: list[str]) -> float:
    for number, product in enumerate(products):
        shutil.copyfile(entry / str(number), product)
    return float((entry / "seconds").read_text())


def _seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run(command: list[str]) -> None:
    # The descriptors stay open, since make shares out its jobs through them.
    if status := subprocess.run(command, close_fds=False, check=False).returncode:
        sys.exit(status)


if __name__ == "__main__":
    main()
