"""Compiles the sources of the hot loops again, side by side, and gives each function its remarks or why it has none."""

import hashlib
import os
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from tracetune.binaries.control_flow import Loop
from tracetune.binaries.debug_info import Unit, is_readable_file, printable
from tracetune.binaries.producers import parse_producer
from tracetune.binaries.remarks import flags
from tracetune.binaries.remarks.compiling import REMARK_FLAGS, Compiler, driver_name, find_compiler, run_compiler
from tracetune.binaries.remarks.questions import Question
from tracetune.binaries.remarks.reasons import LoopFacts, Remark, remarks_on
from tracetune.binaries.remarks.reports import Place, Report, read_report
from tracetune.binaries.remarks.same_code import ObjectFile

TIME_LIMIT = 15.0  # seconds, for all files together
# Clang notes no flags. These are tried in turn, until one gives the code that ran, or guessing has taken too long.
_USUAL_FLAGS = ("-O2", "-O3", "-O2 -fno-math-errno", "-O3 -ffast-math", "-O3 -fno-math-errno", "-O2 -ffast-math")
_SHARE_OF_TIME_FOR_GUESSING = 0.4
_BY_HAND = {"GCC": "-fopt-info-vec-missed", "Clang": "-Rpass-analysis=loop-vectorize"}


@dataclass(frozen=True)
class Answer:
    remarks: list[Remark] = field(default_factory=list)
    none_because: str = ""


class _NoRemarksError(Exception):
    """Its text completes the sentence "There are no remarks because"."""


def answers_to(questions: Sequence[Question]) -> dict[Question, Answer]:
    by_unit: dict[tuple[Path, Unit], list[Question]] = defaultdict(list)
    for question in sorted(questions, key=lambda question: -sum(question.function.samples)):
        by_unit[question.binary, question.unit].append(question)
    deadline = time.monotonic() + TIME_LIMIT
    answers: dict[Question, Answer] = {}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as executor:
        for some in executor.map(lambda group: _Recompilation(group, deadline).answers(), by_unit.values()):
            answers |= some
    return answers


class _Recompilation:
    """Of one unit, for the questions about its functions."""

    def __init__(self, questions: list[Question], deadline: float) -> None:
        self._questions = questions
        self._deadline = deadline
        self._unit = questions[0].unit
        self._binary = questions[0].binary
        self._producer = parse_producer(self._unit.producer)
        self._name = self._unit.source.name
        self._answers: dict[Question, Answer] = {}

    def answers(self) -> dict[Question, Answer]:
        try:
            self._check_sources()
            with tempfile.TemporaryDirectory(prefix="tracetune-") as folder:
                self._ask(self._compiler(), Path(folder))
            reason = ""
        except _NoRemarksError as error:
            reason = str(error)
        except subprocess.TimeoutExpired:
            reason = f"compiling {self._name} again would take over {TIME_LIMIT:.0f} s; {self._by_hand()}"
        except (OSError, subprocess.CalledProcessError) as error:
            reason = f"{self._name} could not be compiled again: {error}"
        unanswered = Answer(none_because=printable(reason))
        return {question: self._answers.get(question, unanswered) for question in self._questions}

    def _by_hand(self) -> str:
        return f"compile it with {_BY_HAND[self._producer.family]} to see them"

    def _check_sources(self) -> None:
        if self._producer.is_link_time:
            raise _NoRemarksError("its code was made when it was linked; record a build without -flto")
        if self._unit.source == self._unit.folder:
            raise _NoRemarksError("its debug information is split; build without -gsplit-dwarf")
        if not self._producer.family or not self._unit.language:
            raise _NoRemarksError("only GCC and Clang can be asked, about C, C++ and Fortran")
        if not self._unit.source.is_absolute() or not is_readable_file(self._unit.source):
            raise _NoRemarksError(f"its source {self._unit.source} is not here; record where it was built")

        # Lines may have moved although the code is the same.
        sums = {os.path.normpath(file): checksum for file, checksum in self._questions[0].files}
        loops = [loop for question in self._questions for loop in question.loops.values()]
        for name in {os.path.normpath(self._unit.source), *(loop.statement[0] for loop in loops)}:
            if is_readable_file(Path(name)) and self._has_changed(Path(name), sums.get(name, b"")):
                raise _NoRemarksError(f"{Path(name).name} has changed since the build; build and record again")

    def _has_changed(self, file: Path, checksum: bytes) -> bool:
        if any(checksum):
            now = hashlib.md5(file.read_bytes(), usedforsecurity=False).digest()
            return checksum not in (now, now[::-1])  # assemblers differ in the order of its bytes
        return file.stat().st_mtime > self._binary.stat().st_mtime

    def _compiler(self) -> Compiler:
        compiler = find_compiler(self._producer, self._unit.language)
        if not compiler:
            name = driver_name(self._producer, self._unit.language)
            raise _NoRemarksError(f"{name} is not on the PATH; record with the compiler that built it at hand")
        return compiler

    def _ask(self, compiler: Compiler, folder: Path) -> None:
        end_of_guessing = time.monotonic() + _SHARE_OF_TIME_FOR_GUESSING * TIME_LIMIT
        for candidate in self._candidate_flags():
            report = self._compile(compiler, candidate, folder)
            compiled = ObjectFile(folder / "unit.o", self._questions[0].architecture)
            for question in self._questions:
                if question not in self._answers:
                    alike = compiled.loops_alike(question.function)
                    if question.hot_loops <= alike:
                        self._answers[question] = self._answer(question, alike, report)
            if len(self._answers) == len(self._questions):
                return
            if time.monotonic() > end_of_guessing:
                break
        raise _NoRemarksError(f"compiling {self._name} again gave other code; {self._advice(compiler)}")

    def _advice(self, compiler: Compiler) -> str:
        if not compiler.is_same_version:
            return f"put {self._producer.family} {self._producer.version} on the PATH"
        if any(flag.startswith("-fprofile-use") for flag in self._producer.flags):
            return "record a build without -fprofile-use"
        if self._producer.family == "Clang" and not self._producer.flags:
            return "build with -grecord-command-line, so that its flags are known"
        return f"its defines are not known: have the build write compile_commands.json, or {self._by_hand()}"

    def _candidate_flags(self) -> Iterator[list[str]]:
        noted = flags.allowed(self._producer.flags, self._unit.folder)
        listed = flags.from_compilation_database(self._unit)
        includes = flags.guessed_includes(self._unit, [file for file, _ in self._questions[0].files])
        if listed:
            yield [*listed, *noted, *includes]
        if noted:
            yield [*noted, *includes]  # also if the database is that of another build
        else:
            for usual in _USUAL_FLAGS:
                yield [*listed, *self._evident_flags(), *usual.split(), *includes]

    def _evident_flags(self) -> list[str]:
        """Those that show in the code or in the file."""
        functions = [question.function for question in self._questions]
        evident = []
        if any(re.search(r"^v|\bz\d", item.text) for function in functions for item in function.flow.instructions):
            evident.append("-march=native")  # AVX or SVE
        if any("omp_outlined" in function.name for function in functions):
            evident.append("-fopenmp")
        if ".so" in self._binary.suffixes:
            evident.append("-fPIC")
        if self._unit.language == "c++":
            evident.append("-std=gnu++17")
        return evident

    def _compile(self, compiler: Compiler, chosen: list[str], folder: Path) -> Report:
        command = [compiler.path, *chosen, *REMARK_FLAGS[self._producer.family], "-w", "-c", "-o", "unit.o"]
        if self._producer.family == "Clang":
            command += ["-fno-caret-diagnostics", "-x", self._unit.language]
        has_compiled, output = run_compiler([*command, str(self._unit.source)], folder, self._deadline)
        if not has_compiled and "-std=gnu++17" in chosen:
            newer = [*command, "-std=gnu++20", str(self._unit.source)]
            has_compiled, output = run_compiler(newer, folder, self._deadline)
        if not has_compiled:
            error = re.search(r"[Ee]rror: (.{1,100})", output)
            cause = f" ({error[1]})" if error else ""
            raise _NoRemarksError(f"{self._name} did not compile again{cause}; {self._advice(compiler)}")
        return read_report(output)

    def _answer(self, question: Question, alike: set[Loop], report: Report) -> Answer:
        if not report.verdicts:
            return Answer(none_because="the compiler does not try to vectorise with these flags; it does with -O3")
        copies: dict[Place, list[LoopFacts]] = defaultdict(list)
        for loop, facts in question.loops.items():
            if loop in alike:
                copies[facts.statement].append(facts)
        return Answer([remark for same in copies.values() for remark in remarks_on(same, question.statements, report)])
