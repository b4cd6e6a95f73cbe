"""Machine code from LLVM modules, compiled once for each kind of processor and kept in the cache folder."""

import contextlib
import hashlib
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding

from tracetune.basics.errors import FileError
from tracetune.basics.folders import cache_folder, replacing

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_engines: list[Any] = []  # kept alive, since they own the machine code
_lock = threading.RLock()


class NativeCode:
    def __init__(self, name: str, facts: object, module: Callable[[], Any]) -> None:
        """`module` makes the parsed LLVM module. `facts` is all that the module depends on, and keys the cache."""
        digest = hashlib.sha256(repr([facts, llvmlite.__version__, _processor()]).encode()).hexdigest()
        self._file = cache_folder("kernels") / f"{name}-{digest[:16]}.o"
        self._module = module

    def is_cached(self) -> bool:
        return self._file.exists()

    def load(self) -> Callable[[str], int]:
        """Loads the code, compiling it if need be. Returns a function that gives the address of a symbol."""
        with _lock:
            code = _read(self._file)
            if code is None:
                code = _target_machine().emit_object(self._module())
                _write(self._file, code)
            engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target_machine())
            engine.add_object_file(binding.ObjectFileRef.from_data(code))
            engine.finalize_object()
            _engines.append((engine, code))
        look_up: Callable[[str], int] = engine.get_function_address
        return look_up


def _write(file: Path, code: bytes) -> None:
    """Damaged machine code would crash, so a checksum comes first. On a full disk it is just compiled again."""
    with contextlib.suppress(FileError), replacing(file) as partial:
        partial.write_bytes(hashlib.sha256(code).digest() + code)


def _read(file: Path) -> bytes | None:
    try:
        content = file.read_bytes()
    except OSError:
        return None
    code = content[_CHECKSUM_BYTES:]
    return code if hashlib.sha256(code).digest() == content[:_CHECKSUM_BYTES] else None


@cache
def _processor() -> tuple[str, str, str]:
    """Describes this processor. It is part of the cache's key: one home folder often serves several kinds of node."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:
        features = ""
    return binding.get_process_triple(), binding.get_host_cpu_name(), features


def _target_machine() -> Any:
    triple, cpu, features = _processor()
    target = binding.Target.from_triple(triple)
    relocation = "default"
    if target.name.startswith("x86"):
        relocation = "static"
    elif target.name.startswith("ppc"):
        relocation = "pic"
    return target.create_target_machine(cpu, features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True)
