"""LLVM's passes as a pipeline for `opt`."""

import subprocess
from collections.abc import Sequence
from functools import cache

from tracetune.basics.errors import TracetuneError
from tracetune.tuning.toolchain.compilers import Compiler

_LOOP = ("loop-rotate", "indvars", "loop-idiom", "loop-deletion", "loop-unroll-full", "loop-instsimplify")
_FUNCTION = (
    *("early-cse", "instcombine", "simplifycfg", "gvn", "sccp", "reassociate", "jump-threading", "dse", "adce"),
    *("correlated-propagation", "memcpyopt", "tailcallelim", "sink", "mldst-motion", "sroa", "loop-unroll"),
    *("loop-vectorize", "slp-vectorizer", "vector-combine", "loop-distribute", "loop-load-elim", "div-rem-pairs"),
)
# Each as the pass manager must be told of it.
PASSES = {
    **{name: f"function({name})" for name in _FUNCTION},
    **{name: f"function(loop({name}))" for name in _LOOP},
    **{name: f"function(loop-mssa({name}))" for name in ("licm", "simple-loop-unswitch")},
    **{name: f"cgscc({name})" for name in ("inline", "function-attrs")},
    **{name: name for name in ("ipsccp", "globalopt")},
}
# Every order starts from SSA form, without which no pass can do much.
_FIRST = "function(sroa),function(simplifycfg)"


def pipeline(names: Sequence[str]) -> str:
    return ",".join([_FIRST, *(PASSES[name] for name in names)])


@cache
def known_passes(compiler: Compiler) -> tuple[str, ...]:
    if compiler.family != "clang" or not (opt := compiler.tool("opt")):
        raise TracetuneError('searching the order of passes needs compiler = "clang", and opt from its LLVM')

    def works(names: Sequence[str]) -> bool:
        command = [opt, f"-passes={pipeline(names)}", "-disable-output"]
        return subprocess.run(command, input=b"", capture_output=True, check=False).returncode == 0

    return tuple(PASSES) if works(list(PASSES)) else tuple(name for name in PASSES if works([name]))
