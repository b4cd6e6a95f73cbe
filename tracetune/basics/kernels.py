"""Hot loops: numba compiles them once, and later processes load the machine code without it.

Importing numba and loading its own cache takes longer than reading ten million events. A kernel can do
without it because it allocates nothing and calls no library: its caller passes the outputs. It takes
numbers and contiguous arrays, returns an integer or nothing, and runs without the GIL.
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

_ENTRY = "enter_kernel"
_RETURNED = (0, -2)  # numba's statuses for a value and for None; any other is an exception
_kernels: list["Kernel[..., Any]"] = []
_unregistered_helpers: list[Callable[..., Any]] = []
_loading = threading.RLock()


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call this function."""
    _unregistered_helpers.append(function)
    return function


def prefetch(array: Any, index: int) -> None:
    """In a kernel: ask the processor for an element that will be needed soon. Any index is harmless."""


class Kernel(Generic[P, R]):
    """A function that is compiled for the one signature that its annotations give."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self._entry: Callable[[Any, bytes], int] | None = None
        hints = get_type_hints(function, include_extras=True)
        self._returns = hints.pop("return") is int
        # By name: int, float, or an array's layout.
        self._parameters = {name: getattr(hint, "__metadata__", [hint])[0] for name, hint in hints.items()}
        self._words = struct.Struct("".join(map(_word_codes, self._parameters.values())))
        _kernels.append(self)

    def __call__(self, *args: P.args, **_: P.kwargs) -> R:
        words: list[Any] = []
        value: Any
        for (name, kind), value in zip(self._parameters.items(), args, strict=True):
            if kind is int or kind is float:
                words.append(value)
                continue
            flags = value.flags
            fits = value.dtype == kind.dtype and value.ndim == kind.dimensions and flags.c_contiguous
            if not (fits and flags.aligned and (flags.writeable or not kind.writable)):
                raise TypeError(f"{self._function.__name__}: {name} must be contiguous and of {kind}")
            # numba's array: its owners (none), the number and size of its items, the data, shape and strides.
            words += (0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
        result = ctypes.c_int64()
        if (self._entry or self.load())(ctypes.byref(result), self._words.pack(*words)) not in _RETURNED:
            raise IndexError(f"{self._function.__name__}: an index is out of bounds")
        return result.value if self._returns else None  # type: ignore[return-value]

    @cached_property
    def code(self) -> NativeCode:
        sources = map(_digest, (__file__, self._function.__code__.co_filename))
        facts = [*sources, os.environ.get("NUMBA_BOUNDSCHECK"), *_globals_used(self._function)]
        return NativeCode(self._function.__name__.strip("_"), facts, self._compile)

    def load(self) -> Callable[[Any, bytes], int]:
        with _loading:
            if self._entry is None:
                self._entry = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p)(self.code.load()(_ENTRY))
            return self._entry

    def _compile(self) -> Any:
        import numba
        from numba.extending import register_jitable

        options = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        _define_prefetch()
        while _unregistered_helpers:
            register_jitable(forceinline=True, **options)(_unregistered_helpers.pop())
        signature = tuple(map(_numba_type, self._parameters.values()))
        compiled = numba.njit([signature], **options)(self._function)
        name = compiled.overloads[signature].fndesc.llvm_func_name
        return _with_entry(compiled.inspect_llvm(signature), name, self._words.format)


kernel = Kernel


def load_kernels(progress: Progress) -> None:
    """Load the kernels of every module imported so far, reporting on those that must be compiled."""
    kernels = list(_kernels)
    for done, each in enumerate(kernels):
        if not each.code.is_cached():
            progress("Compiling for this machine (once)", done / len(kernels))
        each.load()


@cache
def _define_prefetch() -> None:
    from llvmlite import ir
    from numba import types
    from numba.extending import lower_builtin, type_callable

    def lower(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, code, arguments[0]).data
        address, number = code.bitcast(code.gep(data, [arguments[1]]), ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        to_read, to_keep, as_data = number(0), number(3), number(1)
        code.call(code.module.declare_intrinsic("llvm.prefetch.p0i8", fnty=kind), [address, to_read, to_keep, as_data])
        return context.get_dummy_value()

    type_callable(prefetch)(lambda _: lambda array, index: types.none)
    lower_builtin(prefetch, types.Array, types.Integer)(lower)


def _with_entry(assembly: str, name: str, word_codes: str) -> Any:
    """The module, with `int entry(int64 *result, words)`, which spreads the words over the function's arguments."""
    from llvmlite import binding, ir

    module = binding.parse_assembly(assembly)
    module.get_function(name).linkage = "external"
    word, pointer = ir.IntType(64), ir.IntType(64).as_pointer()
    types = [{"q": word, "d": ir.DoubleType(), "P": pointer}[code] for code in word_codes]
    expected = ["pointer", "pointer", *({"q": "integer", "d": "double", "P": "pointer"}[code] for code in word_codes)]
    if [argument.type.type_kind.name for argument in module.get_function(name).arguments] != expected:
        raise RuntimeError("this version of numba passes arguments in a way that tracetune does not know")
    # LLVM would abort the process on a symbol that only numba's own runtime has.
    for function in module.functions:
        if function.is_declaration and function.name.startswith(("numba", "NRT", "Py")):
            raise RuntimeError(f"a kernel must not need {function.name}")

    shim = ir.Module()
    shim.triple, shim.data_layout = module.triple, module.data_layout
    target = ir.Function(shim, ir.FunctionType(ir.IntType(32), [pointer, pointer, *types]), name)
    entry = ir.Function(shim, ir.FunctionType(ir.IntType(32), [pointer, pointer]), _ENTRY)
    code, (result, words) = ir.IRBuilder(entry.append_basic_block()), entry.args
    arguments = [
        code.load(code.bitcast(code.gep(words, [word(index)]), kind.as_pointer())) for index, kind in enumerate(types)
    ]
    code.ret(code.call(target, [result, code.alloca(word), *arguments]))
    module.link_in(binding.parse_assembly(str(shim)))
    return module


def _word_codes(kind: Any) -> str:
    return "q" if kind is int else "d" if kind is float else "PPqqP" + "qq" * kind.dimensions


def _numba_type(kind: Any) -> Any:
    import numba

    if kind in (int, float):
        return numba.int64 if kind is int else numba.float64
    return numba.types.Array(numba.from_dtype(np.dtype(kind.dtype)), kind.dimensions, "C", readonly=not kind.writable)


@cache
def _digest(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


def _globals_used(function: Callable[..., Any]) -> Iterator[object]:
    """Helpers and constants are compiled in, and may come from other files."""
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if inspect.isfunction(value):
            yield _digest(value.__code__.co_filename)
            yield from _globals_used(value)
        elif isinstance(value, enum.EnumType):
            yield list(value)
        elif isinstance(value, int | float):
            yield value
