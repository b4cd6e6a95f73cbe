"""Finds tables that belong together, such as one for each rank, and turns what their paths say into columns."""

import re
from collections import defaultdict
from dataclasses import replace

from tracetune.readers.common.ranks import rank_in_name, thread_in_name
from tracetune.readers.tables.columns import Table, constant_column
from tracetune.readers.tables.words import all_usual_names, plain_name

_NAMING_GROUPS = ("region", "function", "kernel", "timers")  # the groups below these are named after what was called
_UNKNOWN_PART = "path part"


def with_families(tables: list[Table], file_name: str = "") -> list[Table]:
    """Tables with the same columns and the same depth are a family. `file_name` counts as a part of their paths."""
    alike = defaultdict(list)
    for table in tables:
        alike[table.path.count("/"), frozenset(table.columns)].append(table)
    result = []
    for members in alike.values():
        paths = [table.path.split("/") for table in members]
        pattern = "/".join(parts[0] if len(set(parts)) == 1 else "*" for parts in zip(*paths, strict=True))
        for table in members:
            facts = _facts_of(table, pattern, file_name)
            columns = {name: constant_column(value, table.length) for name, value in facts.items()}
            result.append(replace(table, columns=columns | table.columns, family=pattern if len(members) > 1 else ""))
    return result


def has_known_parts(table: Table) -> bool:
    """Tables called `run1` and `run2` are alike too, but only the user knows whether they are one run."""
    return not any(name.startswith(_UNKNOWN_PART) for name in table.columns)


def _facts_of(table: Table, pattern: str, file_name: str) -> dict[str, int | str]:
    facts: dict[str, int | str] = {}
    if (rank := rank_in_name(file_name)) is not None:
        facts["rank"] = rank
    parts = table.path.split("/")
    for depth, (part, wanted) in enumerate(zip(parts, pattern.split("/"), strict=True)):
        parent = parts[depth - 1] if depth else ""
        numbered = f"{parent}/{part}" if part.isdigit() else part
        numbers = {"rank": rank_in_name(numbered), "thread": thread_in_name(numbered)}
        if plain_name(parent) in _NAMING_GROUPS and not _has_column_for("name", table):
            facts["name"] = part
        elif any(number is not None for number in numbers.values()):
            facts |= {key: number for key, number in numbers.items() if number is not None}
        elif wanted == "*":
            stated = {key: table.attributes.get(key, "") for key in numbers}
            stated_numbers = {key: int(text) for key, text in stated.items() if re.fullmatch("[0-9]{1,9}", text)}
            facts |= stated_numbers
            if not stated_numbers:
                facts[f"{_UNKNOWN_PART} {depth}"] = part
    is_told_twice = {"rank": _has_column_for("process", table, "pid"), "thread": _has_column_for("thread", table)}
    return {name: value for name, value in facts.items() if not is_told_twice.get(name)}


def _has_column_for(role: str, table: Table, weaker: str = "") -> bool:
    names = set(all_usual_names(role)) - {weaker, "location", "locationid", "worker", "workerid"}
    return any(plain_name(name) in names for name in table.columns)
