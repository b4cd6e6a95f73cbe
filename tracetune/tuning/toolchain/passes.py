"""LLVM's passes, and an order of them as a pipeline for `opt`."""

import subprocess
from collections.abc import Sequence
from functools import cache

from tracetune.basics.errors import TracetuneError
from tracetune.tuning.toolchain.compilers import Compiler

_FUNCTION_PASSES = (
    "early-cse",
    "instcombine",
    "simplifycfg",
    "gvn",
    "sccp",
    "reassociate",
    "jump-threading",
    "dse",
    "adce",
    "correlated-propagation",
    "memcpyopt",
    "tailcallelim",
    "sink",
    "mldst-motion",
    "sroa",
    "loop-unroll",
    "loop-vectorize",
    "slp-vectorizer",
    "vector-combine",
    "loop-distribute",
    "loop-load-elim",
    "div-rem-pairs",
)
_LOOP_PASSES = ("loop-rotate", "indvars", "loop-idiom", "loop-deletion", "loop-unroll-full", "loop-instsimplify")
_MEMORY_SSA_LOOP_PASSES = ("licm", "simple-loop-unswitch")
_CALL_GRAPH_PASSES = ("inline", "function-attrs")
_MODULE_PASSES = ("ipsccp", "globalopt")

# In a pipeline, each pass must be wrapped in the name of the unit that it works on.
PASSES = {
    **{name: f"function({name})" for name in _FUNCTION_PASSES},
    **{name: f"function(loop({name}))" for name in _LOOP_PASSES},
    **{name: f"function(loop-mssa({name}))" for name in _MEMORY_SSA_LOOP_PASSES},
    **{name: f"cgscc({name})" for name in _CALL_GRAPH_PASSES},
    **{name: name for name in _MODULE_PASSES},
}
# No pass can do much without SSA form.
_INTO_SSA_FORM = "function(sroa),function(simplifycfg)"
DEFAULT_PIPELINE = "default<O3>"  # Clang's own


def pipeline(names: Sequence[str]) -> str:
    """Returns the value of `opt -passes=` that runs these passes in this order."""
    steps = [PASSES.get(name, name) for name in names]
    if DEFAULT_PIPELINE not in steps[:1]:
        steps.insert(0, _INTO_SSA_FORM)
    return ",".join(steps)


@cache
def known_passes(compiler: Compiler) -> tuple[str, ...]:
    """Returns those of `PASSES` that the `opt` of this Clang has."""
    opt = compiler.tool("opt")
    if compiler.family != "clang" or opt is None:
        raise TracetuneError('searching the order of passes needs compiler = "clang", and opt from its LLVM')
    if _accepts(opt, list(PASSES)):
        return tuple(PASSES)
    return tuple(name for name in PASSES if _accepts(opt, [name]))


def _accepts(opt: str, names: Sequence[str]) -> bool:
    command = [opt, f"-passes={pipeline(names)}", "-disable-output"]
    return subprocess.run(command, input=b"", capture_output=True, check=False).returncode == 0
