"""Gives a formula's names their meaning in one trace, and makes it a metric."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from tracetune.analyses.aggregate.arguments import find_argument
from tracetune.analyses.aggregate.metric import Constant, Kind, Metric, Operation, Term, leaves_of
from tracetune.analyses.aggregate.quantities import Quantity, Seconds
from tracetune.analyses.formulas import levels
from tracetune.analyses.formulas.arguments import ArgumentIs, ArgumentSum, ArgumentValue, TimeWithArgument
from tracetune.analyses.formulas.conditions import Comparison, Condition, Filtered, InActivity, InRegion, Logic
from tracetune.analyses.formulas.inference import adds_up, unit_of
from tracetune.analyses.formulas.parser import COMPARISONS, Node, parse
from tracetune.basics.errors import FormulaError, UsageError, unknown_name
from tracetune.basics.units import Unit
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

CONDITIONS = {
    "useful": (Activity.USEFUL,),
    "mpi": (Activity.MPI, Activity.MPI_IO),
    "openmp": (Activity.OPENMP,),
    "io": (Activity.IO, Activity.MPI_IO),
    "blocked": (Activity.BLOCKED,),
    "spinning": (Activity.SPIN,),
    "idle": (Activity.IDLE,),
    "device": (Activity.DEVICE,),
}
LEVELS: dict[str, tuple[Quantity, Unit, str]] = {
    "duration": (levels.Duration(), Unit.SECONDS, "The length of the burst, or of the library call."),
    "process": (levels.LocationNumber("process"), Unit.COUNT, "The number of the process."),
    "thread": (levels.LocationNumber("thread"), Unit.COUNT, "The number of the thread in its process."),
}
ARITHMETIC = {"min": 2, "max": 2, "abs": 1, "sqrt": 1, "log": 1, "log10": 1}  # with the number of arguments
REGION_FUNCTIONS = ("region", "inside")
EVENT_FUNCTIONS = ("event", "events")
ARGUMENT_FUNCTIONS = ("arg", "arg_sum")
FUNCTIONS = (*ARITHMETIC, *REGION_FUNCTIONS, *EVENT_FUNCTIONS, *ARGUMENT_FUNCTIONS)

_RESERVED_COLUMNS = ("trace", "region", "callpath", "location", "process", "thread", "file", "line")
# Definitions that use each other can make a short text expand without bound.
_MOST_STEPS = 2000
_MOST_DEPTH = 80

FindMetric = Callable[[str], Metric | None]


def compile_formula(trace: Trace, text: str, metric_keys: list[str], find_metric: FindMetric) -> Metric:
    """`find_metric` looks up the trace's own metrics. `metric_keys` are suggested for a mistyped name."""
    formula = parse(text)
    if formula.name in _RESERVED_COLUMNS:
        raise FormulaError(text, 0, f"tables have a column '{formula.name}' already, so choose another name")
    compiler = _Compiler(trace, text, formula.definitions, metric_keys, find_metric)
    term = compiler.number(formula.body)
    if isinstance(term, Constant) or not leaves_of(term):
        raise FormulaError(text, 0, "this is the same number everywhere: name a metric, such as time")

    about = text[formula.body_position :].strip()
    label = formula.name or about
    column = formula.name or text
    unavailable = compiler.unavailable or _why_unavailable(term)
    if isinstance(term, Operation):
        kind = Kind.SUM if adds_up(term) else Kind.RATIO
        unit = unit_of(term) or Unit.COUNT
        return Metric(text, label, unit, about, kind=kind, unavailable=unavailable, formula=term, name=column)

    is_bare_name = formula.name is None and formula.body.kind == "name"
    if is_bare_name and term.label:
        label = term.label
    return replace(
        term, key=text, name=column, label=label, about=about, parent=None, relevant=True, unavailable=unavailable
    )


class _Compiler:
    """Each node compiles to a number, which is a `Term`, or to a `Condition`."""

    def __init__(
        self, trace: Trace, text: str, definitions: Mapping[str, Node], metric_keys: list[str], find_metric: FindMetric
    ) -> None:
        self._trace = trace
        self._text = text
        self._definitions = definitions
        self._metric_keys = metric_keys
        self._find_metric = find_metric
        self._stack: list[Node] = []  # the nodes that are being compiled
        self._steps = 0
        # Why the trace lacks a metric that is filtered or compared. Those in conditions are no leaves of the result.
        self.unavailable = ""

    def number(self, node: Node) -> Term:
        """A condition counts as the share of the time in which it holds."""
        value = self._compile(node)
        if isinstance(value, Condition):
            return _mean_over_time("", "", Unit.FRACTION, "", Filtered(Seconds(), value))
        return value

    def _number_in_time(self, node: Node) -> Term:
        """A number that has a value at each moment, as `where` and the comparisons need."""
        term = self.number(node)
        for leaf in leaves_of(term):
            if not leaf.varies_in_time:
                raise self._error(node, f"{leaf.key} has no value at a moment, so it cannot be filtered or compared")
        self.unavailable = self.unavailable or _why_unavailable(term)
        return term

    def _condition(self, node: Node) -> Condition:
        value = self._compile(node)
        if not isinstance(value, Condition):
            raise self._error(node, "a condition is needed here, such as useful or duration > 1ms")
        return value

    def _compile(self, node: Node) -> Term | Condition:
        self._steps += 1
        if self._is_being_compiled(node):
            name = self._stack[-1]
            raise self._error(name, f"'{name.word}' is defined by itself")
        if self._steps > _MOST_STEPS or len(self._stack) > _MOST_DEPTH:
            raise self._error(node, "this formula is too large")
        self._stack.append(node)
        value = self._meaning(node)
        self._stack.pop()
        return value

    def _meaning(self, node: Node) -> Term | Condition:
        if node.kind == "number":
            return Constant(node.value, node.unit)
        if node.kind == "text":
            raise self._error(node, f'text belongs in a function, such as region("{node.word}")')
        if node.kind == "name":
            return self._name(node)
        if node.kind == "call":
            return self._call(node)
        if node.kind == "where":
            value, condition = node.parts
            return _filtered_term(self._number_in_time(value), self._condition(condition))
        if node.kind in ("and", "or", "not"):
            return Logic(node.kind, tuple(map(self._condition, node.parts)))
        if node.kind in COMPARISONS:
            left, right = node.parts
            if right.kind == "text" and (left.kind, left.word) == ("call", "arg") and node.kind in ("==", "!="):
                is_equal = ArgumentIs(self._argument_name(left), right.word)
                return is_equal if node.kind == "==" else Logic("not", (is_equal,))
            return Comparison(node.kind, (self._number_in_time(left), self._number_in_time(right)))
        return Operation(node.kind, tuple(map(self.number, node.parts)))

    def _name(self, node: Node) -> Term | Condition:
        built_in = self._built_in(node.word)
        definition = self._definitions.get(node.word)
        if definition is not None:
            # A definition hides a built-in name, except inside itself, as in `ipc = ipc where useful`.
            means_built_in = built_in is not None and self._is_being_compiled(definition)
            if not means_built_in:
                return self._compile(definition)
        if built_in is None:
            names = [*self._metric_keys, *CONDITIONS, *LEVELS, *self._definitions]
            raise self._error(node, str(unknown_name("metric", node.word, names)))
        return built_in

    def _built_in(self, name: str) -> Metric | Condition | None:
        if name in CONDITIONS:
            return InActivity(CONDITIONS[name])
        if name in LEVELS:
            level, unit, about = LEVELS[name]
            return _mean_over_time(name, name.capitalize(), unit, about, level)
        return self._find_metric(name)

    def _call(self, call: Node) -> Term | Condition:
        if call.word in ARITHMETIC:
            return self._arithmetic(call)
        if call.word in REGION_FUNCTIONS:
            return self._region(call)
        if call.word in EVENT_FUNCTIONS:
            return self._event(call)
        if call.word in ARGUMENT_FUNCTIONS:
            return self._argument(call)
        raise self._error(call, str(unknown_name("function", call.word, FUNCTIONS)))

    def _arithmetic(self, call: Node) -> Operation:
        if len(call.parts) != ARITHMETIC[call.word]:
            expected = "one value" if ARITHMETIC[call.word] == 1 else "two values"
            raise self._error(call, f"{call.word} takes {expected}")
        return Operation(call.word, tuple(map(self.number, call.parts)))

    def _region(self, call: Node) -> Condition:
        name = self._quoted_argument(call)
        condition = InRegion(name.word, with_callees=call.word == "inside")
        if "*" not in name.word and not condition.paths(self._trace).any():
            raise self._error(name, str(unknown_name("region", name.word, self._trace.names)))
        return condition

    def _event(self, call: Node) -> Metric:
        name = self._quoted_argument(call)
        types = levels.event_types(self._trace)
        if not types:
            raise self._error(name, "this trace has no raw events")
        kind = types.get(name.word, types.get(f"event type {name.word}"))
        if kind is None:
            raise self._error(name, str(unknown_name("event type", name.word, types)))
        if call.word == "events":
            return Metric(name.word, name.word, Unit.COUNT, "", levels.EventCount(kind))
        return _mean_over_time(name.word, name.word, Unit.COUNT, "", levels.EventValue(kind))

    def _argument(self, call: Node) -> Metric:
        name = self._argument_name(call)
        text = self._trace.labels.text[name]
        if call.word == "arg_sum":
            return Metric(text, text, Unit.COUNT, "", ArgumentSum(name))
        return Metric(text, text, Unit.COUNT, "", ArgumentValue(name), per=TimeWithArgument(name), kind=Kind.RATIO)

    def _argument_name(self, call: Node) -> int:
        name = self._quoted_argument(call)
        try:
            return find_argument(self._trace, name.word)
        except UsageError as error:
            raise self._error(name, str(error)) from None

    def _quoted_argument(self, call: Node) -> Node:
        argument = call.parts[0]
        if len(call.parts) != 1 or argument.kind not in ("text", "number"):
            raise self._error(argument, f'{call.word} takes one name in quotes: {call.word}("…")')
        return argument

    def _is_being_compiled(self, node: Node) -> bool:
        return any(outer is node for outer in self._stack)

    def _error(self, node: Node, problem: str) -> FormulaError:
        return FormulaError(self._text, node.position, problem)


def _mean_over_time(key: str, label: str, unit: Unit, about: str, amount: Quantity) -> Metric:
    return Metric(key, label, unit, about, amount, per=Seconds(), kind=Kind.RATIO)


def _why_unavailable(term: Term) -> str:
    for leaf in leaves_of(term):
        if leaf.unavailable:
            return leaf.unavailable
    return ""


def _filtered_term(term: Term, condition: Condition) -> Term:
    """`term where condition`. Filtering the quantities themselves lets tables and charts treat it as any metric."""
    if isinstance(term, Constant):
        return term
    if isinstance(term, Operation):
        return replace(term, parts=tuple(_filtered_term(part, condition) for part in term.parts))
    per = None if term.per is None else _filtered_quantity(term.per, condition)
    return replace(term, amount=_filtered_quantity(term.amount, condition), per=per)


def _filtered_quantity(quantity: Quantity, condition: Condition) -> Filtered:
    if isinstance(quantity, Filtered):
        return Filtered(quantity.quantity, Logic("and", (quantity.condition, condition)))
    return Filtered(quantity, condition)
