"""Writes the straight-line transforms of fft.c. Each is written once, for vectors of complex numbers."""

import math

SIZES = [*range(2, 21), 25, 32]


class Block:
    """Statements in which every value gets a new name."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def let(self, expression: str) -> str:
        self.lines.append(f"vector t{len(self.lines)} = {expression};")
        return f"t{len(self.lines) - 1}"

    def rotated(self, value: str, turn: int, whole: int) -> str:
        """The value times exp(−2πi × turn / whole)."""
        quarters, rest = divmod(4 * turn % (4 * whole), whole)
        if rest == 0:
            return self.let([value, f"-times_i({value})", f"-{value}", f"times_i({value})"][quarters])
        angle = -2 * math.pi * turn / whole
        return self.let(f"{math.cos(angle)!r} * {value} + {math.sin(angle)!r} * times_i({value})")

    def transform(self, inputs: list[str]) -> list[str]:
        size = len(inputs)
        if size == 2:
            return [self.let(f"{inputs[0]} + {inputs[1]}"), self.let(f"{inputs[0]} - {inputs[1]}")]
        factors = [factor for factor in range(2, size) if size % factor == 0]
        if not factors:
            return self._of_odd_prime(inputs)
        coprime = [factor for factor in factors if math.gcd(factor, size // factor) == 1]
        if coprime:
            return self._by_coprime_factors(inputs, coprime[0])
        return self._by_twiddles(inputs, 4 if size % 16 == 0 else factors[0])

    def _of_odd_prime(self, inputs: list[str]) -> list[str]:
        """Outputs k and −k share their cosine terms, and have opposite sine terms."""
        size = len(inputs)
        halves = range(1, size // 2 + 1)
        sums = {j: self.let(f"{inputs[j]} + {inputs[-j]}") for j in halves}
        differences = {j: self.let(f"times_i({inputs[j]} - {inputs[-j]})") for j in halves}
        outputs = [self.let(" + ".join([inputs[0], *sums.values()]))] * size
        for k in halves:
            angles = {j: 2 * math.pi * (j * k % size) / size for j in halves}
            even = self.let(" + ".join([inputs[0], *(f"{math.cos(angles[j])!r} * {sums[j]}" for j in halves)]))
            odd = self.let(" + ".join(f"{math.sin(angles[j])!r} * {differences[j]}" for j in halves))
            outputs[k] = self.let(f"{even} - {odd}")
            outputs[-k] = self.let(f"{even} + {odd}")
        return outputs

    def _by_coprime_factors(self, inputs: list[str], radix: int) -> list[str]:
        """Good and Thomas's way of numbering the points needs no twiddle factors."""
        size = len(inputs)
        rest = size // radix
        parts = [self.transform([inputs[(j * rest + i * radix) % size] for i in range(rest)]) for j in range(radix)]
        columns = [self.transform([part[k] for part in parts]) for k in range(rest)]
        return [columns[k % rest][k % radix] for k in range(size)]

    def _by_twiddles(self, inputs: list[str], radix: int) -> list[str]:
        size = len(inputs)
        rest = size // radix
        parts = [self.transform(inputs[j::radix]) for j in range(radix)]
        columns = [self.transform([self.rotated(parts[j][k], j * k, size) for j in range(radix)]) for k in range(rest)]
        return [columns[k % rest][k // rest] for k in range(size)]


def _function(macro: str, size: int, load: str, store: str) -> str:
    block = Block()
    outputs = block.transform([block.let(f"{load}({j})") for j in range(size)])
    body = [*block.lines, *(f"{store}({k}, {output});" for k, output in enumerate(outputs))]
    return "\n".join([f"{macro}({size},", *(f"    {line}" for line in body), ")\n"])


def codelets(vector_bytes: int) -> str:
    """fft_vectors.h defines the macros that these use."""
    parts = [f"#define LANES {2 if vector_bytes >= 32 else 1}", '#include "fft_vectors.h"']
    for size in SIZES:
        parts.append(_function("BASE_CASE", size, "INPUT", "OUTPUT"))
        parts.append(_function("COMBINATION", size, "TWIDDLED", "RESULT"))
    entries = ", ".join(f"[{size}] = {{base_case_{size}, combination_{size}}}" for size in SIZES)
    parts.append(f"enum {{ LARGEST_CODELET = {SIZES[-1]} }};")
    parts.append(f"static const struct codelets codelets[] = {{{entries}}};\n")
    return "\n".join(parts)
