"""Predicts the cycles of a loop's iteration with llvm-mca, which assumes that all data are in the first cache."""

import json
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tracetune.binaries.architectures import Architecture
from tracetune.binaries.instruction import Flow, Instruction
from tracetune.traces.codes import InstructionKind as Kind

_ITERATIONS = 200
_MOST_FORKS = 6
# A loop that is this much slower than its busiest unit allows is waiting for its own results.
_DEPENDENCY_BOUND_FROM = 1.25
_BOUND_BY_UNIT = (
    ("div", "division"),
    ("load|lsu|agu|port23|port[23]$|unitl$", "loads"),
    ("store|port[4789]$", "stores"),
)


@dataclass(frozen=True)
class Prediction:
    bound: str = ""
    cycles: float = float("nan")
    cycles_without_chain: float = float("nan")
    model: str = ""


def is_installed() -> bool:
    return shutil.which("llvm-mca") is not None


def predict(body: Sequence[Instruction], architecture: Architecture, is_native: bool) -> Prediction:
    """There is none for a loop that calls or has no usual path, nor for instructions that llvm-mca does not know."""
    if not is_installed() or not _is_one_path(body):
        return Prediction()
    lines = [architecture.assembly_for_model(instruction) for instruction in body if instruction.kind != Kind.OTHER]
    assembly = "\n".join([architecture.assembly_header, *lines, ""])
    models = ("native", *architecture.stand_in_models) if is_native else architecture.stand_in_models
    for model in models:
        report = _simulated(assembly, architecture, model)
        if report and report["TargetInfo"]["CPUName"] != "generic":
            return _prediction_of(report)
    return Prediction()


def _is_one_path(body: Sequence[Instruction]) -> bool:
    """llvm-mca runs every instruction in every iteration, which is far from true of an interpreter's cases."""
    if any(instruction.kind == Kind.CALL or instruction.flow == Flow.INDIRECT for instruction in body):
        return False
    # A branch that leaves the loop, as an unrolled loop has many of, opens no other path.
    inside = {instruction.address for instruction in body}
    forks = sum(instruction.flow == Flow.CONDITIONAL and instruction.target in inside for instruction in body)
    return forks <= _MOST_FORKS


def _simulated(assembly: str, architecture: Architecture, model: str) -> Any:
    command = ["llvm-mca", f"-mtriple={architecture.name}-linux-gnu", f"-mcpu={model}", f"-iterations={_ITERATIONS}"]
    result = subprocess.run(
        [*command, "-instruction-info=false", "--json"], input=assembly, capture_output=True, text=True, check=False
    )
    if result.returncode or "error:" in result.stderr or not result.stdout.startswith("{"):
        return None
    return json.loads(result.stdout)


def _prediction_of(report: Any) -> Prediction:
    (region,) = report["CodeRegions"]
    summary = region["SummaryView"]
    cycles = summary["TotalCycles"] / summary["Iterations"]

    # The entries after the last instruction's are the sums over all of them.
    pressures = region["ResourcePressureView"]["ResourcePressureInfo"]
    totals = [entry for entry in pressures if entry["InstructionIndex"] == len(region["Instructions"])]
    busiest = max(totals, key=lambda entry: entry["ResourceUsage"], default={"ResourceUsage": 0, "ResourceIndex": 0})
    decoding = summary["TotaluOps"] / summary["Iterations"] / summary["DispatchWidth"]
    without_chain = max(busiest["ResourceUsage"], decoding)

    if cycles > _DEPENDENCY_BOUND_FROM * without_chain + 0.2:
        bound = "dependency"
    elif decoding >= busiest["ResourceUsage"]:
        bound = "front end"
    else:
        bound = _bound_by(report["TargetInfo"]["Resources"][busiest["ResourceIndex"]])
    return Prediction(bound, round(cycles, 2), round(without_chain, 2), report["TargetInfo"]["CPUName"])


def _bound_by(unit: str) -> str:
    for pattern, bound in _BOUND_BY_UNIT:
        if re.search(pattern, unit, re.IGNORECASE):
            return bound
    return "arithmetic"
