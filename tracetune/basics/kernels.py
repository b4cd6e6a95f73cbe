"""Hot loops: numba compiles them once, and later processes load the machine code without it.

Importing numba and loading its own cache takes longer than reading ten million events. A kernel can do without numba at
run time because it follows some rules:

- It allocates nothing and links to no library, so its caller passes in the arrays for its results.
- Its arguments are numbers and contiguous arrays, annotated with the types of `basics/arrays.py`.
- It returns an integer or nothing, and it may call only functions marked `@helper`.

A kernel runs without the GIL. Calling it relies on how numba passes arguments, which is not a public interface. So
pyproject.toml bounds numba's version, and `_with_entry` checks the convention whenever it compiles.
"""

import ctypes
import enum
import hashlib
import inspect
import os
import struct
import threading
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar, get_type_hints

import numpy as np

from tracetune.basics.native import NativeCode
from tracetune.basics.progress import Progress

P = ParamSpec("P")
R = TypeVar("R")

_Entry = Callable[[Any, bytes], int]  # takes a place for the result and the packed arguments; returns a status

NATIVE_ARGUMENTS = 12
_ENTRY = "enter_kernel"
_RETURNED = (0, -2)  # numba's statuses for a value and for None; any other is an exception
_kernels: list["Kernel[..., Any]"] = []
_unregistered_helpers: list[Callable[..., Any]] = []
_loading = threading.RLock()


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Lets kernels call this function."""
    _unregistered_helpers.append(function)
    return function


def prefetch(array: Any, index: int) -> None:
    """In a kernel, asks the processor for an element that will be needed soon. Any index is harmless."""


def call_native(function: int, words: Any) -> int:
    """In a kernel, calls the C function at this address with the first NATIVE_ARGUMENTS of these 64-bit words.

    Returns its `int`. A function that takes fewer arguments does not see the others.
    """
    raise NotImplementedError("only a kernel can call this")


class Kernel(Generic[P, R]):
    """A function that is compiled for the one signature that its annotations give."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self._entry: _Entry | None = None
        annotations = get_type_hints(function, include_extras=True)
        self._returns_integer = annotations.pop("return") is int
        self._parameters = {name: _kind_of(annotation) for name, annotation in annotations.items()}
        # The arguments are passed as one block of 64-bit words.
        self._words = struct.Struct("".join(_word_codes(kind) for kind in self._parameters.values()))
        _kernels.append(self)

    def __call__(self, *args: P.args, **_: P.kwargs) -> R:
        words: list[Any] = []
        value: Any
        for (name, kind), value in zip(self._parameters.items(), args, strict=True):
            if kind is int or kind is float:
                words.append(value)
                continue
            flags = value.flags
            has_layout = value.dtype == kind.dtype and value.ndim == kind.dimensions and flags.c_contiguous
            if not (has_layout and flags.aligned and (flags.writeable or not kind.writable)):
                raise TypeError(f"{self._function.__name__}: {name} must be contiguous and of {kind}")
            # numba's array: two owners (none here), the number and size of its items, the data, shape and strides.
            address = value.__array_interface__["data"][0]  # `ctypes.data` runs an import, which Qt makes slow
            words += (0, 0, value.size, value.itemsize, address, *value.shape, *value.strides)
        entry = self._entry or self.load()
        result = ctypes.c_int64()
        status = entry(ctypes.byref(result), self._words.pack(*words))
        if status not in _RETURNED:
            raise IndexError(f"{self._function.__name__}: an index is out of bounds")
        return result.value if self._returns_integer else None  # type: ignore[return-value]

    @cached_property
    def code(self) -> NativeCode:
        facts = [
            _digest(__file__),
            _digest(self._function.__code__.co_filename),
            os.environ.get("NUMBA_BOUNDSCHECK"),
            *_globals_used(self._function),
        ]
        return NativeCode(self._function.__name__.strip("_"), facts, self._compile)

    def load(self) -> _Entry:
        with _loading:
            if self._entry is None:
                address_of = self.code.load()
                self._entry = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p)(address_of(_ENTRY))
            return self._entry

    def _compile(self) -> Any:
        import numba
        from numba.extending import register_jitable

        options = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        _define_prefetch()
        _define_native_call()
        while _unregistered_helpers:
            register_jitable(forceinline=True, **options)(_unregistered_helpers.pop())
        signature = tuple(_numba_type(kind) for kind in self._parameters.values())
        compiled = numba.njit([signature], **options)(self._function)
        name = compiled.overloads[signature].fndesc.llvm_func_name
        return _with_entry(compiled.inspect_llvm(signature), name, self._words.format)


kernel = Kernel


def load_kernels(progress: Progress) -> None:
    """Loads the kernels of every module imported so far, and reports on those that must be compiled."""
    kernels = list(_kernels)
    for done, next_kernel in enumerate(kernels):
        if not next_kernel.code.is_cached():
            progress("Compiling for this machine (once)", done / len(kernels))
        next_kernel.load()


@cache
def _define_prefetch() -> None:
    """Teaches numba to compile `prefetch` into LLVM's intrinsic."""
    from llvmlite import ir
    from numba import types
    from numba.extending import lower_builtin, type_callable

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, index = arguments
        data = context.make_array(signature.args[0])(context, builder, array).data
        address = builder.bitcast(builder.gep(data, [index]), ir.IntType(8).as_pointer())
        int32 = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        intrinsic = builder.module.declare_intrinsic("llvm.prefetch.p0i8", fnty=function_type)
        for_reading = int32(0)
        into_every_cache = int32(3)
        as_data = int32(1)
        builder.call(intrinsic, [address, for_reading, into_every_cache, as_data])
        return context.get_dummy_value()

    type_callable(prefetch)(lambda _: lambda array, index: types.none)
    lower_builtin(prefetch, types.Array, types.Integer)(lower)


@cache
def _define_native_call() -> None:
    from llvmlite import ir
    from numba import types
    from numba.extending import lower_builtin, type_callable

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, array = arguments
        word = ir.IntType(64)
        data = context.make_array(signature.args[1])(context, builder, array).data
        words = [builder.load(builder.gep(data, [word(index)])) for index in range(NATIVE_ARGUMENTS)]
        function_type = ir.FunctionType(ir.IntType(32), [word] * NATIVE_ARGUMENTS)
        return builder.sext(builder.call(builder.inttoptr(address, function_type.as_pointer()), words), word)

    type_callable(call_native)(lambda _: lambda function, words: types.int64)
    lower_builtin(call_native, types.int64, types.Array)(lower)


def _with_entry(assembly: str, name: str, word_codes: str) -> Any:
    """Returns numba's LLVM module, with an entry point that ctypes can call."""
    from llvmlite import binding

    module = binding.parse_assembly(assembly)
    module.get_function(name).linkage = "external"

    # numba's function takes a place for its result, a place for its exception, and then the words.
    type_names = {"q": "integer", "d": "double", "P": "pointer"}
    expected = ["pointer", "pointer", *(type_names[code] for code in word_codes)]
    if [argument.type.type_kind.name for argument in module.get_function(name).arguments] != expected:
        raise RuntimeError("this version of numba passes arguments in a way that tracetune does not know")
    # LLVM would abort the process on a symbol that only numba's own runtime has.
    for function in module.functions:
        if function.is_declaration and function.name.startswith(("numba", "NRT", "Py")):
            raise RuntimeError(f"a kernel must not need {function.name}")

    module.link_in(binding.parse_assembly(_entry_assembly(module, name, word_codes)))
    return module


def _entry_assembly(module: Any, name: str, word_codes: str) -> str:
    """Returns `int enter_kernel(int64 *result, int64 *words)`, which calls `name` with the words as its arguments."""
    from llvmlite import ir

    int32 = ir.IntType(32)
    word = ir.IntType(64)
    pointer = word.as_pointer()
    type_of_code = {"q": word, "d": ir.DoubleType(), "P": pointer}
    argument_types = [type_of_code[code] for code in word_codes]

    entry_module = ir.Module()
    entry_module.triple = module.triple
    entry_module.data_layout = module.data_layout
    target = ir.Function(entry_module, ir.FunctionType(int32, [pointer, pointer, *argument_types]), name)
    entry = ir.Function(entry_module, ir.FunctionType(int32, [pointer, pointer]), _ENTRY)
    builder = ir.IRBuilder(entry.append_basic_block())
    result, words = entry.args
    arguments = []
    for index, argument_type in enumerate(argument_types):
        place = builder.bitcast(builder.gep(words, [word(index)]), argument_type.as_pointer())
        arguments.append(builder.load(place))
    exception = builder.alloca(word)
    builder.ret(builder.call(target, [result, exception, *arguments]))
    return str(entry_module)


def _kind_of(annotation: Any) -> Any:
    """Returns `int`, `float`, or an array's `Layout`."""
    return annotation if annotation in (int, float) else annotation.__metadata__[0]


def _word_codes(kind: Any) -> str:
    """Returns the `struct` codes of the words that one argument takes."""
    if kind is int:
        return "q"
    if kind is float:
        return "d"
    return "PPqqP" + "qq" * int(kind.dimensions)


def _numba_type(kind: Any) -> Any:
    import numba

    if kind is int:
        return numba.int64
    if kind is float:
        return numba.float64
    element = numba.from_dtype(np.dtype(kind.dtype))
    return numba.types.Array(element, kind.dimensions, "C", readonly=not kind.writable)


@cache
def _digest(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


def _globals_used(function: Callable[..., Any]) -> Iterator[object]:
    """Yields what identifies the helpers and constants that are compiled into a function, from whichever file."""
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if inspect.isfunction(value):
            yield _digest(value.__code__.co_filename)
            yield from _globals_used(value)
        elif isinstance(value, enum.EnumType):
            yield list(value)
        elif isinstance(value, int | float):
            yield value
