"""Reads an event table from a CSV or Parquet file, or from such a file for each rank."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.readers.common.source import Source, Unreadable, head_of, text_head
from tracetune.readers.common.text_stream import TextStream
from tracetune.readers.frames.files import PARQUET_SIGNATURE, heading_of
from tracetune.readers.tables.columns import Column, Contents, Table, column_in_memory
from tracetune.readers.tables.events import read_tables
from tracetune.traces.building.builder import BuiltGroup
from tracetune.traces.building.definitions import Definitions

_BLOCK_BYTES = 1 << 20
_SAMPLE_CELLS = 200
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:.*")


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    is_parquet = head_of(source.path).startswith(PARQUET_SIGNATURE)
    contents = {}
    problems: list[str] = []
    bad_lines = 0
    for path in (source.path, *source.files):
        progress("Reading the table", 0.0)
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                frame = _read_parquet(path) if is_parquet else _read_csv(path, scratch, problems)
        except (ValueError, OSError, NotImplementedError, KeyError, TypeError) as error:
            raise Unreadable(f"the table in {path.name} is damaged: {' '.join(str(error).split())}") from error
        bad_lines += sum(str(warning.message).count("Skipping line") for warning in caught)
        columns = {str(name).strip(): _column_of(values) for name, values in frame.items()}
        attributes = {str(key).lower(): str(value) for key, value in frame.attrs.items()}
        contents[path.name] = Contents([Table("/table", len(frame), columns, attributes)])

    events = read_tables("Parquet" if is_parquet else "CSV", contents, source.columns, progress)
    events.definitions.warnings += problems
    if bad_lines:
        events.definitions.warnings.append(f"Left out {counted(bad_lines, 'line')} with more cells than columns")
        events.definitions.ledger.left["lines with too many cells"] += bad_lines
    return events.build(scratch, progress)


def _read_parquet(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
    return frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame


def _read_csv(path: Path, scratch: Path, problems: list[str]) -> pd.DataFrame:
    comment_lines, delimiter, _ = heading_of(path)
    has_decimal_commas = delimiter != "," and re.search("[0-9],[0-9]", text_head(path))
    text = TextStream(path, _BLOCK_BYTES)
    plain = scratch / "table.csv"
    with plain.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in text.lines() if line.strip(" \t\x1a"))
    if text.problem:
        problems.append(f"{path.name} {text.problem}; what lies before was read")
    return pd.read_csv(
        plain,
        sep=delimiter,
        skiprows=comment_lines,
        decimal="," if has_decimal_commas else ".",
        skipinitialspace=True,
        index_col=False,
        keep_default_na=False,  # a function may be called `null`
        na_values=[""],
        on_bad_lines="warn",
        low_memory=False,
        float_precision="round_trip",
        dtype_backend="numpy_nullable",
    )


def _column_of(values: "pd.Series[Any]") -> Column:
    values = _with_real_type(values)
    if values.dtype.kind in "mM":
        since_zero = values - pd.Timestamp(0, tz=values.dt.tz) if values.dtype.kind == "M" else values
        ticks = since_zero.to_numpy("timedelta64[ns]").view(np.int64)  # a missing time is too far off to be taken
        return replace(column_in_memory(ticks), attributes={"unit": "ns"})
    if values.dtype.kind not in "iuf":
        return column_in_memory(values.astype(object).where(values.notna(), "").map(str).to_numpy(object))
    is_missing = values.isna().to_numpy()
    numbers = values.fillna(0).to_numpy(f"{values.dtype.kind}8" if values.dtype.kind != "f" else None)
    if is_missing.any():  # a long double still has every digit of an integer
        numbers = np.where(
            is_missing, np.nan, numbers.astype(np.float64 if numbers.dtype.kind == "f" else np.longdouble)
        )
    return column_in_memory(numbers)


def _with_real_type(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """Dates are text in CSV, and so is a column of numbers in which one cell says "n/a"."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object).convert_dtypes()
    sample = values.dropna()[:_SAMPLE_CELLS]
    if values.dtype.kind not in "OUT" or sample.empty or not all(isinstance(cell, str) for cell in sample):
        return values
    if all(_DATE.fullmatch(cell) for cell in sample):
        return pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True)
    is_number = pd.to_numeric(sample, errors="coerce").notna()
    if is_number.mean() > 0.5 and sample[~is_number].nunique() <= 2:
        return pd.to_numeric(values, errors="coerce", dtype_backend="numpy_nullable")
    return values
