"""Gives a formula's names their meaning in one trace, and makes it a metric."""

from collections.abc import Callable
from dataclasses import replace

from tracetune.analyses.aggregate.metric import Constant, Kind, Metric, Operation, Term, leaves_of
from tracetune.analyses.aggregate.quantities import Quantity, Seconds
from tracetune.analyses.formulas import levels
from tracetune.analyses.formulas.conditions import Comparison, Condition, Filtered, InActivity, InRegion, Logic
from tracetune.analyses.formulas.syntax import COMPARISONS, Node, parse
from tracetune.basics.errors import FormulaError, unknown_name
from tracetune.basics.units import Unit
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

CONDITIONS = {
    "useful": (Activity.USEFUL,),
    "mpi": (Activity.MPI, Activity.MPI_IO),
    "openmp": (Activity.OPENMP,),
    "io": (Activity.IO, Activity.MPI_IO),
    "idle": (Activity.IDLE,),
    "device": (Activity.DEVICE,),
}
LEVELS: dict[str, tuple[Quantity, Unit, str]] = {
    "duration": (levels.Duration(), Unit.SECONDS, "The length of the burst, or of the library call."),
    "process": (levels.Place("process"), Unit.COUNT, "The number of the process."),
    "thread": (levels.Place("thread"), Unit.COUNT, "The number of the thread in its process."),
}
ARITHMETIC = {"min": 2, "max": 2, "abs": 1, "sqrt": 1, "log": 1, "log10": 1}
LOOK_UPS = ("region", "inside", "event", "events")
_KEY_COLUMNS = ("trace", "region", "callpath", "location", "process", "thread", "file", "line")
_MOST_STEPS, _DEEPEST = 2000, 80


def compile_formula(trace: Trace, text: str, known: list[str], named: Callable[[str], Metric | None]) -> Metric:
    """`named` finds the trace's metrics, and `known` lists their keys."""
    program = parse(text)
    if program.name in _KEY_COLUMNS:
        raise FormulaError(text, 0, f"tables have a column '{program.name}' already, so choose another name")
    compiler = _Compiler(trace, text, dict(program.definitions), known, named)
    term = compiler.number(program.body)
    if isinstance(term, Constant) or not (leaves := leaves_of(term)):
        raise FormulaError(text, 0, "this is the same number everywhere: name a metric, such as time")
    about = text[program.start :].strip()
    label = program.name or about
    absent = compiler.absent or next((leaf.unavailable for leaf in leaves if leaf.unavailable), "")
    if isinstance(term, Metric):
        label = (term.label if program.name is None and program.body.kind == "name" else "") or label
        return replace(
            term,
            key=text,
            name=program.name or text,
            label=label,
            about=about,
            parent=None,
            relevant=True,
            unavailable=absent,
        )
    kind = Kind.SUM if _adds_up(term) else Kind.RATIO
    unit = _unit(term) or Unit.COUNT
    return Metric(text, label, unit, about, kind=kind, unavailable=absent, formula=term, name=program.name or text)


class _Compiler:
    def __init__(
        self,
        trace: Trace,
        text: str,
        definitions: dict[str, Node],
        known: list[str],
        named: Callable[[str], Metric | None],
    ) -> None:
        self._trace, self._text, self._definitions, self._known, self._named = trace, text, definitions, known, named
        self._open: list[Node] = []
        self._steps = 0
        self.absent = ""  # why a metric in a condition is

    def number(self, node: Node) -> Term:
        """A condition counts as the share of the time in which it holds."""
        value = self._value(node)
        if isinstance(value, Condition):
            return Metric("", "", Unit.FRACTION, "", Filtered(Seconds(), value), Seconds(), Kind.RATIO)
        return value

    def _condition(self, node: Node) -> Condition:
        if not isinstance(value := self._value(node), Condition):
            raise FormulaError(self._text, node.at, "a condition is needed here, such as useful or duration > 1ms")
        return value

    def _value(self, node: Node) -> Term | Condition:
        self._steps += 1
        if any(each is node for each in self._open):
            raise FormulaError(self._text, self._open[-1].at, f"'{self._open[-1].word}' is defined by itself")
        if self._steps > _MOST_STEPS or len(self._open) > _DEEPEST:
            raise FormulaError(self._text, node.at, "this formula is too large")
        self._open.append(node)
        value = self._meaning(node)
        self._open.pop()
        return value

    def _meaning(self, node: Node) -> Term | Condition:
        if node.kind == "number":
            return Constant(node.value, node.unit)
        if node.kind == "text":
            raise FormulaError(self._text, node.at, f'text belongs in a function, such as region("{node.word}")')
        if node.kind == "name":
            return self._name(node)
        if node.kind == "call":
            return self._call(node)
        if node.kind == "where":
            return _filtered(self._timed(node.parts[0]), self._condition(node.parts[1]))
        if node.kind in ("and", "or", "not"):
            return Logic(node.kind, tuple(map(self._condition, node.parts)))
        if node.kind in COMPARISONS:
            return Comparison(node.kind, (self._timed(node.parts[0]), self._timed(node.parts[1])))
        return Operation(node.kind, tuple(map(self.number, node.parts)))

    def _timed(self, node: Node) -> Term:
        term = self.number(node)
        for leaf in leaves_of(term):
            self.absent = self.absent or leaf.unavailable
            if not leaf.varies_in_time:
                raise FormulaError(
                    self._text, node.at, f"{leaf.key} has no value at a moment, so it cannot be filtered or compared"
                )
        return term

    def _name(self, node: Node) -> Term | Condition:
        word, definition = node.word, self._definitions.get(node.word)
        # In `ipc = ipc where useful`, the second is the trace's own.
        is_built_in = word in CONDITIONS or word in LEVELS or self._named(word)
        if definition and not (is_built_in and any(each is definition for each in self._open)):
            return self._value(definition)
        if word in CONDITIONS:
            return InActivity(CONDITIONS[word])
        if word in LEVELS:
            amount, unit, about = LEVELS[word]
            return Metric(word, word.capitalize(), unit, about, amount, Seconds(), Kind.RATIO)
        if metric := self._named(word):
            return metric
        names = [*self._known, *CONDITIONS, *LEVELS, *self._definitions]
        raise FormulaError(self._text, node.at, str(unknown_name("metric", word, names)))

    def _call(self, node: Node) -> Term | Condition:
        if node.word in ARITHMETIC:
            if len(node.parts) != ARITHMETIC[node.word]:
                raise FormulaError(
                    self._text, node.at, f"{node.word} takes {['one value', 'two values'][ARITHMETIC[node.word] - 1]}"
                )
            return Operation(node.word, tuple(map(self.number, node.parts)))
        if node.word not in LOOK_UPS:
            raise FormulaError(self._text, node.at, str(unknown_name("function", node.word, [*ARITHMETIC, *LOOK_UPS])))
        name = node.parts[0]
        if len(node.parts) != 1 or name.kind not in ("text", "number"):
            raise FormulaError(self._text, name.at, f'{node.word} takes one name in quotes: {node.word}("…")')
        if node.word in ("region", "inside"):
            condition = InRegion(name.word, node.word == "inside")
            if "*" not in name.word and not condition.paths(self._trace).any():
                raise FormulaError(self._text, name.at, str(unknown_name("region", name.word, self._trace.names)))
            return condition
        types = levels.event_types(self._trace)
        if (kind := types.get(name.word, types.get(f"event type {name.word}"))) is None:
            problem = str(unknown_name("event type", name.word, types)) if types else "this trace has no raw events"
            raise FormulaError(self._text, name.at, problem)
        if node.word == "events":
            return Metric(name.word, name.word, Unit.COUNT, "", levels.EventCount(kind))
        return Metric(name.word, name.word, Unit.COUNT, "", levels.EventValue(kind), Seconds(), Kind.RATIO)


def _filtered(term: Term, condition: Condition) -> Term:
    def only(quantity: Quantity) -> Quantity:
        if isinstance(quantity, Filtered):
            return Filtered(quantity.quantity, Logic("and", (quantity.condition, condition)))
        return Filtered(quantity, condition)

    if isinstance(term, Metric):
        return replace(term, amount=only(term.amount), per=term.per and only(term.per))
    return (
        term
        if isinstance(term, Constant)
        else replace(term, parts=tuple(_filtered(each, condition) for each in term.parts))
    )


def _adds_up(term: Term) -> bool:
    if not isinstance(term, Operation):
        return isinstance(term, Metric) and term.kind is Kind.SUM and not term.balance
    if term.operator in ("+", "-"):
        return all(map(_adds_up, term.parts))
    varying = [part for part in term.parts if leaves_of(part)]
    is_scaled = term.operator == "*" or (term.operator == "/" and not leaves_of(term.parts[1]))
    return is_scaled and len(varying) == 1 and _adds_up(varying[0])


def _unit(term: Term) -> Unit | None:
    """None for a bare number."""
    if not isinstance(term, Operation):
        return term.unit
    units = [_unit(part) for part in term.parts]
    given = [unit for unit in units if unit]
    if term.operator in ("+", "-", "min", "max", "abs"):
        return given[0] if len(set(given)) == 1 else None
    if term.operator == "*" and len(given) == 1 and given[0] is not Unit.FRACTION:
        return given[0]
    if term.operator == "/" and units[0] is Unit.SECONDS and units[1] is Unit.SECONDS and leaves_of(term.parts[1]):
        return Unit.FRACTION
    if term.operator == "/" and units[0] in (Unit.SECONDS, Unit.BYTES) and units[1] in (None, Unit.COUNT):
        return units[0]
    return Unit.COUNT if given else None
