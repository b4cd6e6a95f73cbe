"""Prints results in the format that --format asks for. A layout that only one command uses is in its own file."""

import enum
import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from tracetune.app import terminal
from tracetune.basics.sheet import Sheet
from tracetune.writers import sheets


class Format(enum.StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def print_sheet(sheet: Sheet, output_format: Format) -> None:
    """Prints the rows on standard output, after a warning for each column that is absent or may be off."""
    warn_about(sheet)
    if output_format is Format.JSON:
        terminal.write(sheets.as_json(sheet.records()))
    elif output_format is Format.CSV:
        terminal.write(sheets.as_csv(sheet))
    else:
        terminal.write(sheets.as_table(sheet))


def warn_about(sheet: Sheet) -> None:
    for key, reason in sheet.unavailable.items():
        terminal.warn(f"{key}: {reason}")
    for line in caveat_lines([sheet.caveats]):
        terminal.warn(line)


def print_object(fields: dict[str, Any], output_format: Format, for_people: str = "") -> None:
    """Prints a single result. In the table format that is the text `for_people`, or without it a line a field."""
    sheet = Sheet({key: [value] for key, value in fields.items()}, dict.fromkeys(fields, as_text))
    if output_format is Format.JSON:
        terminal.write(sheets.as_json(fields))
    elif output_format is Format.CSV:
        terminal.write(sheets.as_csv(sheet))
    elif for_people:
        terminal.write(for_people)
    else:
        terminal.write(labelled_lines([(key, sheets.shown(sheet, key)[0]) for key in fields]))


def report_run_and_exit_like_it(result: dict[str, Any], output_format: Format) -> None:
    """Prints the decisions that were taken while the user's program ran. If it failed, exits with its status.

    In the table format the program's own output has gone to standard output, so the decisions go to standard error.
    """
    if output_format is Format.TABLE:
        for decision in result.get("decisions", ()):
            print(f"tracetune: {decision['at_s']:7.3f} s  {sheets.printable(decision['text'])}", file=sys.stderr)
    else:
        print_object(result, output_format)
    status = result.get("status")
    if status:
        terminal.exit_like_program(status)


def as_text(value: Any) -> str:
    """Writes a value on one line, without the brackets and quotes of its Python form."""
    if isinstance(value, dict):
        return ", ".join(f"{key}: {as_text(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, list):
        return " ".join(as_text(item) for item in value)
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(value)


def labelled_lines(rows: Sequence[tuple[str, str]]) -> str:
    """Lays out pairs of a label and a text as two columns."""
    labels = [label for label, _ in rows]
    texts = [text for _, text in rows]
    return sheets.aligned([labels, texts], [True, True])


def caveat_lines(caveats_of_runs: Sequence[dict[str, str]]) -> list[str]:
    return reason_lines(caveats_of_runs, prefix="may be off: ")


def reason_lines(reasons_of_runs: Sequence[dict[str, str]], prefix: str = "") -> list[str]:
    """Returns a line for each distinct reason, with all the keys that it applies to: "KEY, KEY: REASON"."""
    keys_by_reason: dict[str, list[str]] = defaultdict(list)
    for reasons in reasons_of_runs:
        for key, reason in reasons.items():
            if key not in keys_by_reason[reason]:
                keys_by_reason[reason].append(key)
    return [f"{', '.join(keys)}: {prefix}{reason}" for reason, keys in keys_by_reason.items()]
