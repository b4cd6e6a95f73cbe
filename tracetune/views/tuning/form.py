"""An experiment as a form. What the user does not touch stays exactly as it was."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any, get_args

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QScrollArea,
    QWidget,
)

from tracetune.basics.errors import UsageError
from tracetune.basics.toml_files import from_plain, to_plain
from tracetune.tuning.experiments.experiment import Dataset, Experiment, Objective, StrategyName
from tracetune.views.style.icons import icon
from tracetune.views.style.text import plain_label


@dataclass(frozen=True)
class Kind:
    show: Callable[[Any], str]
    read: Callable[[str], Any]
    has_lines: bool = False


def _pairs(text: str) -> dict[str, str]:
    lines = [line.partition("=") for line in text.splitlines() if line.strip()]
    if not all(sign for _, sign, _ in lines):
        raise ValueError("each line must be NAME = VALUES")
    return {name.strip(): value.strip() for name, _, value in lines}


TEXT = Kind(str, str.strip)
NUMBER = Kind(lambda value: f"{value:g}" * bool(value), lambda text: float(text or 0))
WHOLE = Kind(lambda value: str(value or ""), lambda text: int(text or 0))
WORDS = Kind(shlex.join, lambda text: tuple(shlex.split(text)))
WHOLES = Kind(lambda values: " ".join(map(str, values)), lambda text: tuple(map(int, text.replace(",", " ").split())))
LINES = Kind("\n".join, lambda text: tuple(filter(str.strip, text.splitlines())), True)
VALUES = Kind(
    lambda table: "\n".join(f"{name} = {shlex.join(values)}" for name, values in table.items()),
    lambda text: {name: tuple(shlex.split(values)) for name, values in _pairs(text).items()},
    True,
)
DATASETS = Kind(
    lambda table: "\n".join(f"{name} = {each if isinstance(each, str) else each.args}" for name, each in table.items()),
    _pairs,
    True,
)

# By section: the key, its label, its kind (a tuple lists choices, and None is a check box), and an example
_FIELDS: dict[str, list[tuple[str, str, Kind | tuple[str, ...] | None, str]]] = {
    "Program": [
        ("sources", "Sources", WORDS, "solver.c util.c"),
        ("folder", "Folder", TEXT, ""),
        ("args", "Arguments", TEXT, "input.dat"),
        ("compiler", "Compiler", TEXT, "gcc"),
        ("baseline", "Baseline", TEXT, "The flags to beat"),
        ("cflags", "Always with", TEXT, "-Iinclude -fopenmp"),
        ("libs", "Libraries", TEXT, "-lblas"),
    ],
    "Search": [
        ("search.budget", "Seconds", NUMBER, ""),
        ("search.objective", "Objective", get_args(Objective), ""),
        ("search.strategy", "Strategy", get_args(StrategyName), ""),
        ("space.flags", "Flags", ("all", "usual", "none"), ""),
        ("space.lto", "Link-time optimisation", None, ""),
        ("space.pgo", "Profile-guided optimisation", None, ""),
        ("space.fast_math", "Fast math, within the tolerance", None, ""),
        ("search.warm_start", "Start from similar programs", None, ""),
    ],
    "Versions (the first of each is the baseline)": [
        ("space.defines", "Defines", VALUES, "BLOCK = 32 16 64"),
        ("space.threads", "Threads", WORDS, "4 1 2 8"),
        ("space.pinning", "Pinning", None, ""),
        ("space.environment", "Environment", VALUES, "OMP_WAIT_POLICY = active passive"),
        ("space.sources", "Sources", VALUES, "plain = a.c\nblocked = b.c"),
        ("space.compilers", "Compilers", WORDS, "gcc clang"),
        ("space.revisions", "Revisions", WORDS, "main faster-io"),
        ("space.parameters", "Parameters", VALUES, "ranks = 2 4, for {ranks}"),
        ("space.more_flags", "More flags", LINES, "-mavx2 | -mavx512f"),
        ("space.passes", "LLVM passes", WHOLE, "How many to order"),
        ("space.constraints", "Constraints", LINES, "n % BLOCK == 0"),
    ],
    "Build and run": [
        ("build", "Build", TEXT, "make, in place of sources"),
        ("program", "Makes", TEXT, "build/solver"),
        ("run", "Run", TEXT, "mpirun -n 4 {program} {args}"),
        ("sizes", "Sizes", WHOLES, "100 200 400, for {n}"),
        ("datasets", "Datasets", DATASETS, "small = small.dat"),
        ("search.timeout", "Time-out", NUMBER, "Seconds; 5 baselines and 2"),
        ("search.memory_mb", "Memory", NUMBER, "MB; half the machine's"),
        ("search.trials", "Trials", WHOLE, "As many as fit"),
        ("search.seed", "Seed", WHOLE, "0"),
    ],
    "Check of the output": [
        ("check.tolerance", "Tolerance", NUMBER, "Relative; exact if empty"),
        ("check.ignore", "Ignore lines", LINES, "^Elapsed"),
        ("check.files", "Also files", WORDS, "result.dat"),
        ("check.command", "Command", TEXT, "cmp {expected} {output}"),
    ],
}


class ExperimentForm(QScrollArea):
    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, Any] = {}
        self._shown: dict[str, str | bool] = {}
        page = QWidget()
        page.setProperty("role", "page")
        layout = QFormLayout(page)
        layout.setContentsMargins(12, 0, 10, 10)
        layout.setSpacing(5)
        for title, fields in _FIELDS.items():
            heading = plain_label(title, "title")
            heading.setContentsMargins(0, 10, 0, 2)
            layout.addRow(heading)
            for key, label, kind, example in fields:
                self.fields[key] = self._editor(label, kind, example)
                layout.addRow(plain_label(label * (kind is not None), "muted"), self.fields[key])
        browse = self.fields["sources"].addAction(icon("open"), QLineEdit.ActionPosition.TrailingPosition)
        browse.setToolTip("Choose the source files")
        browse.triggered.connect(self._browse)
        self.setWidget(page)
        self.setWidgetResizable(True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * 48))
        self.show_experiment(Experiment(folder=str(Path.cwd())))

    def show_experiment(self, experiment: Experiment) -> None:
        self._base = experiment
        for key, _, kind, _ in (each for fields in _FIELDS.values() for each in fields):
            value, editor = reduce(getattr, key.split("."), experiment), self.fields[key]
            if isinstance(kind, Kind):
                (editor.setPlainText if kind.has_lines else editor.setText)(kind.show(value))
            else:
                (editor.setCurrentText if kind else editor.setChecked)(value)
            self._shown[key] = self._content(key)

    def experiment(self) -> Experiment:
        found: Any = self._base
        for key, label, kind, _ in (each for fields in _FIELDS.values() for each in fields):
            if (content := self._content(key)) != self._shown[key]:
                try:
                    value = kind.read(str(content)) if isinstance(kind, Kind) else content
                except ValueError as error:
                    raise UsageError(f"{label}: {error}") from None
                if kind is DATASETS:
                    value = {name: _with_args(found.datasets.get(name), args) for name, args in dict(value).items()}  # type: ignore[arg-type]
                section, _, name = key.rpartition(".")
                found = replace(
                    found, **{section: replace(getattr(found, section), **{name: value})} if section else {name: value}
                )
        is_same = found.name and found.sources == self._base.sources
        name = found.name if is_same else Path([*found.all_sources, found.program or found.folder][0]).stem
        return from_plain(
            Experiment, to_plain(replace(found, name=name, folder=str(Path(found.folder).expanduser().absolute())))
        )

    def _content(self, key: str) -> str | bool:
        editor = self.fields[key]
        if isinstance(editor, QCheckBox):
            return editor.isChecked()
        read = (
            editor.currentText if isinstance(editor, QComboBox) else getattr(editor, "toPlainText", None) or editor.text
        )
        return str(read())

    def _editor(self, label: str, kind: Kind | tuple[str, ...] | None, example: str) -> QWidget:
        if kind is None:
            return QCheckBox(label)
        if isinstance(kind, tuple):
            box = QComboBox()
            box.addItems(kind)
            return box
        editor = QPlainTextEdit() if kind.has_lines else QLineEdit()
        editor.setPlaceholderText(example)
        if isinstance(editor, QPlainTextEdit):
            editor.setTabChangesFocus(True)
            editor.setProperty("role", "field")
            editor.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 14)
        return editor

    def _browse(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self, "Choose the source files", self.fields["folder"].text())
        if names:
            self.fields["folder"].setText(str(Path(names[0]).parent))
            self.fields["sources"].setText(shlex.join(Path(name).name for name in names))


def _with_args(earlier: Dataset | str | None, args: str) -> Dataset | str:
    return replace(earlier, args=args) if isinstance(earlier, Dataset) else args
