"""An experiment as a form. Whatever the user does not touch stays exactly as it was, even if the form lacks it."""

import shlex
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, get_args

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QFormLayout, QLineEdit, QScrollArea, QWidget

from tracetune.basics.errors import UsageError
from tracetune.basics.toml_files import from_plain, to_plain
from tracetune.tuning.experiments.experiment import Dataset, Experiment, FlagSet, Objective
from tracetune.tuning.experiments.strategy_table import STRATEGY_NAMES
from tracetune.views.style.icons import icon
from tracetune.views.style.text import plain_label
from tracetune.views.tuning.form_editors import (
    ASSIGNMENTS,
    DATASETS,
    GROUPS,
    INTEGER,
    INTEGERS,
    LINES,
    NUMBER,
    SWITCH,
    TEXT,
    VALUES,
    WORDS,
    Editor,
    Menu,
)

_WIDTH_IN_DIGITS = 48


class Field(NamedTuple):
    key: str  # in the experiment, such as "search.budget"
    label: str
    editor: Editor
    example: str = ""  # shown while the field is empty


_SECTIONS = {
    "Program": [
        Field("sources", "Sources", WORDS, "solver.c util.c"),
        Field("folder", "Folder", TEXT),
        Field("args", "Arguments", TEXT, "input.dat"),
        Field("stdin", "Input", TEXT, "A file, as standard input"),
        Field("compiler", "Compiler", TEXT, "gcc"),
        Field("baseline", "Baseline", TEXT, "The flags to beat"),
        Field("cflags", "Always with", TEXT, "-Iinclude -fopenmp"),
        Field("libs", "Libraries", TEXT, "-lblas"),
    ],
    "Search": [
        Field("search.budget", "Seconds", NUMBER),
        Field("search.objective", "Objective", Menu(get_args(Objective))),
        Field("search.objective_from", "Or printed", TEXT, r"Gflop/s: (\S+)"),
        Field("search.higher_is_better", "A higher printed number is better", SWITCH),
        Field("search.strategy", "Strategy", Menu(STRATEGY_NAMES)),
        Field("space.flags", "Flags", Menu(get_args(FlagSet))),
        Field("space.remedies", "Try first", LINES, "-fno-math-errno"),
        Field("space.lto", "Link-time optimisation", SWITCH),
        Field("space.pgo", "Profile-guided optimisation", SWITCH),
        Field("space.fast_math", "Fast math, within the tolerance", SWITCH),
        Field("search.warm_start", "Start from similar programs", SWITCH),
    ],
    "Versions (the first of each is the baseline)": [
        Field("space.defines", "Defines", VALUES, "BLOCK = 32 16 64"),
        Field("space.threads", "Threads", WORDS, "4 1 2 8"),
        Field("space.pinning", "Pinning", SWITCH),
        Field("space.environment", "Environment", VALUES, "OMP_WAIT_POLICY = active passive"),
        Field("space.sources", "Sources", VALUES, "plain = a.c\nblocked = b.c"),
        Field("space.compilers", "Compilers", WORDS, "gcc clang"),
        Field("space.revisions", "Revisions", WORDS, "main faster-io"),
        Field("space.parameters", "Parameters", VALUES, "ranks = 2 4, for {ranks}"),
        Field("space.more_flags", "More flags", LINES, "-mavx2 | -mavx512f"),
        Field("space.passes", "LLVM passes", INTEGER, "How many to order"),
        Field("space.constraints", "Constraints", LINES, "n % BLOCK == 0"),
    ],
    "Generators and models": [
        Field("generate", "Generate", ASSIGNMENTS, "kernel.h = kernel.jinja"),
        Field("space.groups", "Groups", GROUPS, "ROWS COLUMNS\nDEPTH"),
        Field("space.model", "Model", TEXT, "ROWS * COLUMNS; higher is better"),
        Field("prediction.profile", "Profile on", TEXT, "Arguments, for Prediction"),
        Field("prediction.work", "Work from", TEXT, "{args} --fill"),
        Field("prediction.setup_from", "Setup from", TEXT, r"seconds to convert: (\S+)"),
        Field("prediction.calls", "Calls", NUMBER, "That must repay the setup"),
    ],
    "Build and run": [
        Field("build", "Build", TEXT, "make, in place of sources"),
        Field("program", "Makes", TEXT, "build/solver"),
        Field("run", "Run", TEXT, "mpirun -n 4 {program} {args}"),
        Field("sizes", "Sizes", INTEGERS, "100 200 400, for {n}"),
        Field("datasets", "Datasets", DATASETS, "small = small.dat"),
        Field("search.timeout", "Time-out", NUMBER, "Seconds; 5 baselines and 2"),
        Field("search.memory_mb", "Memory", NUMBER, "MB; half the machine's"),
        Field("search.trials", "Trials", INTEGER, "As many as fit"),
        Field("search.seed", "Seed", INTEGER, "0"),
    ],
    "Check of the output": [
        Field("check.tolerance", "Tolerance", NUMBER, "Relative; exact if empty"),
        Field("check.ignore", "Ignore lines", LINES, "^Elapsed"),
        Field("check.files", "Also files", WORDS, "result.dat"),
        Field("check.command", "Command", TEXT, "cmp {expected} {output}"),
    ],
}
_FIELDS = [field for fields in _SECTIONS.values() for field in fields]


class ExperimentForm(QScrollArea):
    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, Any] = {}  # the widgets, by key
        self._shown_contents: dict[str, Any] = {}  # by key, to tell which fields the user has changed since

        page = QWidget()
        page.setProperty("role", "page")
        layout = QFormLayout(page)
        layout.setContentsMargins(12, 0, 10, 10)
        layout.setSpacing(5)
        for title, fields in _SECTIONS.items():
            self._add_section(layout, title, fields)

        browse = self.fields["sources"].addAction(icon("open"), QLineEdit.ActionPosition.TrailingPosition)
        browse.setToolTip("Choose the source files")
        browse.triggered.connect(self._browse)

        self.setWidget(page)
        self.setWidgetResizable(True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * _WIDTH_IN_DIGITS))
        self.show_experiment(Experiment(folder=str(Path.cwd())))

    def show_experiment(self, experiment: Experiment) -> None:
        self._shown_experiment = experiment
        for field in _FIELDS:
            widget = self.fields[field.key]
            field.editor.show(widget, attrgetter(field.key)(experiment))
            self._shown_contents[field.key] = field.editor.content(widget)

    def experiment(self) -> Experiment:
        """Returns the experiment that was shown, with the user's changes. Raises a UsageError for a bad field."""
        experiment = self._shown_experiment
        for field in _FIELDS:
            content = field.editor.content(self.fields[field.key])
            if content != self._shown_contents[field.key]:
                experiment = _with_content(experiment, field, content)

        if not experiment.name or experiment.sources != self._shown_experiment.sources:
            experiment = replace(experiment, name=_name_for(experiment))
        experiment = replace(experiment, folder=str(Path(experiment.folder).expanduser().absolute()))
        return from_plain(Experiment, to_plain(experiment))  # which checks the values as those of a file are

    def _add_section(self, layout: QFormLayout, title: str, fields: list[Field]) -> None:
        heading = plain_label(title, "title")
        heading.setContentsMargins(0, 10, 0, 2)
        layout.addRow(heading)
        for field in fields:
            widget = field.editor.create(field.label, field.example, self.fontMetrics())
            label = "" if field.editor is SWITCH else field.label  # a check box shows its own
            layout.addRow(plain_label(label, "muted"), widget)
            self.fields[field.key] = widget

    def _browse(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self, "Choose the source files", self.fields["folder"].text())
        if names:
            self.fields["folder"].setText(str(Path(names[0]).parent))
            self.fields["sources"].setText(shlex.join(Path(name).name for name in names))


def _with_content(experiment: Experiment, field: Field, content: Any) -> Experiment:
    try:
        value = field.editor.parse(content)
    except ValueError as error:
        raise UsageError(f"{field.label}: {error}") from None
    if field.editor is DATASETS:
        value = {name: _with_args(experiment.datasets.get(name), args) for name, args in value.items()}

    table, _, key = field.key.rpartition(".")
    if not table:
        return replace(experiment, **{key: value})
    changed_table = replace(getattr(experiment, table), **{key: value})
    return replace(experiment, **{table: changed_table})


def _with_args(earlier: Dataset | str | None, args: str) -> Dataset | str:
    """The form shows only a dataset's arguments, so its features must be carried over."""
    return replace(earlier, args=args) if isinstance(earlier, Dataset) else args


def _name_for(experiment: Experiment) -> str:
    if experiment.all_sources:
        return Path(experiment.all_sources[0]).stem
    return Path(experiment.program or experiment.folder).stem
