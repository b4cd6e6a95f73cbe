"""Decides which tables hold the events, which column is which, and in what unit the times are.

Where any of that is unclear it does not guess, but raises an Unreadable that asks the user.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import Any

from tracetune.readers.common.source import Unreadable
from tracetune.readers.tables.columns import Contents, Table, text_of
from tracetune.readers.tables.families import has_known_parts, with_families
from tracetune.readers.tables.indexes import with_indexes
from tracetune.readers.tables.names import candidates_for_names, names_by_id
from tracetune.readers.tables.roles import TIME_ROLES, RoleGuess, guess_roles
from tracetune.readers.tables.words import SECONDS_PER_UNIT, USUAL_NAMES, words_of
from tracetune.traces.building.warnings import listed

_UNIT_ATTRIBUTES = ("unit", "units", "time_unit", "time_units", "timeunit", "timestamp_unit")
_RATE_ATTRIBUTES = ("ticks_per_second", "timer_resolution", "clock_rate", "frequency")
_WHOLE_NUMBER = re.compile(r"[1-9][0-9]{0,14}(\.0)?")
_MOST_LISTED_PATHS = 12
_MOST_LISTED_COLUMNS = 36
_MOST_OFFERED = 200
_PREVIEW_ROWS = 5
_PREVIEW_CHARACTERS = 80
_EXAMPLE_MAPPING = "table=PATH,name=COLUMN,start=COLUMN,end=COLUMN,process=COLUMN,unit=us"


@dataclass(frozen=True)
class Layout:
    table: Table
    roles: dict[str, str]  # the name of the column for each role
    units: dict[str, Fraction]  # for each role that is a time, its unit in seconds
    names: dict[int, str]  # the regions' names, if the column for the role "name" holds ids
    restart: str  # where a sum of differences begins anew: one of RESTARTS


def choose_layouts(contents: Contents, mapping: Mapping[str, str], file_name: str = "") -> list[Layout]:
    """Returns the layout of each event table. `mapping` is the user's `--columns`, and may give any part.

    `file_name` is given if the file is one of several, each for one rank.
    """
    tables = with_families(with_indexes(contents.tables, mapping.get("index")), file_name)
    contents = replace(contents, tables=tables)
    if mapping.get("index") and all(table.group_starts is None for table in tables):
        raise _question(contents, f"{mapping['index']} holds no offsets into a table")
    layouts = []
    text_tables = [table for table in tables if any(column.is_text for column in table.columns.values())]
    for guess in _choose_tables(contents, mapping):
        if guess.doubts:
            raise _question(contents, guess.doubts[0])
        units = _choose_units(contents, guess, mapping)
        names = _choose_names(contents, text_tables, guess.table, guess.roles["name"], mapping.get("names"))
        layouts.append(Layout(guess.table, guess.roles, units, names, _choose_restart(contents, guess, mapping)))
    return layouts


def other_event_tables(contents: Contents, layouts: list[Layout]) -> list[Table]:
    """The tables that have times, and were not chosen."""
    chosen = {layout.table.path for layout in layouts}
    others = [table for table in contents.tables if table.path not in chosen]
    return [table for table in others if not guess_roles(table, {}).roles.keys().isdisjoint(TIME_ROLES)]


def _choose_tables(contents: Contents, mapping: Mapping[str, str]) -> list[RoleGuess]:
    tables = contents.tables
    if "table" in mapping:
        wanted = mapping["table"].strip("/")
        tables = [table for table in tables if table.path.strip("/") == wanted]
        tables = tables or [table for table in contents.tables if fnmatchcase(table.path.strip("/"), wanted)]
        if not tables:
            raise _question(contents, f"there is no table {mapping['table']}")

    guesses = [guess_roles(table, mapping) for table in tables]
    complete = [guess for guess in guesses if guess.is_complete]
    families = {guess.table.family for guess in complete}
    is_one_family = len(families) == 1 and all(families) and has_known_parts(complete[0].table)
    if len(complete) == 1 or is_one_family or (complete and "*" in mapping.get("table", "")):
        return complete
    if complete:
        paths = listed([guess.table.path for guess in complete])
        raise _question(contents, f"several tables could be the events ({paths})")
    if missing := _missing_columns(tables, mapping):
        raise _question(contents, f"there is no column for {', '.join(missing)}")
    raise _question(contents, "no event table was recognised in this file")


def _choose_restart(contents: Contents, guess: RoleGuess, mapping: Mapping[str, str]) -> str:
    if "delta" not in guess.roles or "restart" in mapping:
        return mapping.get("restart", "never")
    if guess.table.group_starts is not None:
        return "group"
    locations = [guess.table.columns[guess.roles[role]] for role in ("process", "thread") if role in guess.roles]
    if any(len(set(column.read(slice(None)).tolist())) > 1 for column in locations):
        doubt = f"{guess.roles['delta']} may add up through all rows (restart=never) or by thread (restart=location)"
        raise _question(contents, doubt)
    return "never"


def _missing_columns(tables: list[Table], mapping: Mapping[str, str]) -> list[str]:
    """Returns those of the user's `role=column` pairs whose column is in none of the tables."""
    missing = []
    for role, column in mapping.items():
        if role in USUAL_NAMES and column and not any(column in table.columns for table in tables):
            missing.append(f"{role}={column}")
    return missing


def _choose_units(contents: Contents, guess: RoleGuess, mapping: Mapping[str, str]) -> dict[str, Fraction]:
    """Returns the unit of each time. A column that states no unit takes that of the other one."""
    roles = [role for role in TIME_ROLES if role in guess.roles]
    stated = {role: _stated_unit(guess.table, guess.roles[role], mapping) for role in roles}
    distinct_units = {unit for unit in stated.values() if unit}
    if None in stated.values() and len(distinct_units) != 1:
        raise _question(contents, f"the unit of the times in {guess.table.path} is not given")
    common_unit = next(iter(distinct_units))
    return {role: unit or common_unit for role, unit in stated.items()}


def _stated_unit(table: Table, column: str, mapping: Mapping[str, str]) -> Fraction | None:
    """Returns a column's unit in seconds, from the most specific place that states one."""
    column_attributes = table.columns[column].attributes
    statements = [mapping.get("unit")]
    statements += [column_attributes.get(attribute) for attribute in _UNIT_ATTRIBUTES]
    statements += [table.attributes.get(f"{column.lower()}_{suffix}") for suffix in ("unit", "units")]
    words = words_of(column)
    if len(words) > 1:
        statements.append(words[-1])  # as in `start_us`
    statements += [table.attributes.get(attribute) for attribute in _UNIT_ATTRIBUTES]
    for statement in statements:
        if statement and statement.lower() in SECONDS_PER_UNIT:
            return SECONDS_PER_UNIT[statement.lower()]

    attributes = table.attributes | column_attributes
    for attribute in _RATE_ATTRIBUTES:
        ticks_per_second = attributes.get(attribute, "")
        if _WHOLE_NUMBER.fullmatch(ticks_per_second):
            return 1 / Fraction(ticks_per_second)
    return SECONDS_PER_UNIT.get(table.attributes.get("implied_unit", ""))


def _choose_names(
    contents: Contents, tables: list[Table], events: Table, name_column: str, dataset: str | None
) -> dict[int, str]:
    """Returns the name of each id in `name_column`. `dataset` is where the user says that the names are."""
    column = events.columns[name_column]
    if column.is_text or (column.names and not dataset):
        return column.names
    candidates = candidates_for_names(tables, events, name_column, dataset)
    if len(candidates) > 1 or (dataset and not candidates):
        raise _question(contents, f"it is unclear which strings name the ids in {name_column}; give names=DATASET")
    if not candidates:
        return {}
    return names_by_id(candidates[0], events, name_column)


def _question(contents: Contents, doubt: str) -> Unreadable:
    """Returns an error that states the doubt and lists what the file holds, with the choices for a dialog."""
    tables = [table for table in contents.tables if len(table.columns) > 1]
    first_of_family = {table.family: table for table in reversed(tables) if table.family}
    tables = [*(replace(table, path=family) for family, table in first_of_family.items()), *tables[:_MOST_OFFERED]]
    tables.sort(key=lambda table: -len(table.columns))
    message = f"{doubt}. Found: {_inventory(tables, contents.datasets)}."
    if contents.external:
        external = ", ".join(contents.external[:_MOST_LISTED_PATHS])
        message += f" Not followed, since they lead to other files: {external}."
    if not tables:
        return Unreadable(message)

    # The tables of one group share its path. The widest of them comes last here, so it is the one that is offered.
    choices = {}
    for table in reversed(tables):
        choices[table.path] = {
            "columns": list(table.columns),
            "roles": guess_roles(table, {}).roles,
            "first_rows": _first_rows(table),
        }
    message += f" Say what is what with --columns {_EXAMPLE_MAPPING}"
    return Unreadable(message, choices={"doubt": doubt, "tables": choices})


def _first_rows(table: Table) -> list[Any]:
    columns = []
    for column in table.columns.values():
        values = column.read(slice(_PREVIEW_ROWS)).tolist()
        columns.append([(column.names.get(value) or text_of(value))[:_PREVIEW_CHARACTERS] for value in values])
    return list(zip(*columns, strict=True))


def _inventory(tables: list[Table], datasets: list[str]) -> str:
    """Lists the tables with their columns, and then the datasets that are part of none."""
    entries = []
    for table in tables:
        columns = list(table.columns)[:_MOST_LISTED_COLUMNS]
        entries.append(f"{table.path} (columns {', '.join(columns)})")
    table_paths = tuple(table.path.partition("*")[0] for table in tables)
    entries += [path for path in datasets if not path.startswith(table_paths)]
    if not entries:
        return "no datasets"
    text = "; ".join(entries[:_MOST_LISTED_PATHS])
    if len(entries) > _MOST_LISTED_PATHS:
        text += f" and {len(entries) - _MOST_LISTED_PATHS} more"
    return text
