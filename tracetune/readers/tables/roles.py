"""Guesses from the names of a table's columns which one is the start, the end, the region's name and so on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tracetune.readers.tables.columns import Column, Table, text_of
from tracetune.readers.tables.words import USUAL_NAMES, all_usual_names, is_enter, plain_name

TIME_ROLES = ("start", "delta", "end", "duration")
_STARTING_ROLES = {"start", "delta"}
_ENDING_ROLES = {"end", "duration", "event"}  # any one of these tells when a call ends
_LOCATION_ROLES = {"process", "thread"}
_PROCESSOR_NAMES = ("cpu", "cpuid", "core", "coreid")
_SAMPLE_ROWS = 1000


@dataclass
class RoleGuess:
    table: Table
    roles: dict[str, str] = field(default_factory=dict)  # the name of the column for each role
    doubts: list[str] = field(default_factory=list)  # why the guess may be wrong, in words for the user

    @property
    def is_complete(self) -> bool:
        """Whether these roles are enough to read the table as events."""
        return "name" in self.roles and not _STARTING_ROLES.isdisjoint(self.roles) and self.has_ending

    @property
    def has_ending(self) -> bool:
        return not _ENDING_ROLES.isdisjoint(self.roles)


def guess_roles(table: Table, mapping: Mapping[str, str]) -> RoleGuess:
    """Takes the roles that the user's `mapping` gives, and guesses the others.

    A role that is mapped to an empty name gets no column. If the table lacks a mapped column, it gets no roles at all.
    """
    mapped_roles = {role: mapping[role] for role in USUAL_NAMES if mapping.get(role)}
    if any(column not in table.columns for column in mapped_roles.values()):
        return RoleGuess(table)

    guess = RoleGuess(table, mapped_roles)
    for role in USUAL_NAMES:
        if role in mapping or (role in _ENDING_ROLES and guess.has_ending):
            continue
        if role in _STARTING_ROLES and not _STARTING_ROLES.isdisjoint(guess.roles):
            continue
        candidates = _candidates_for(role, guess)
        if candidates:
            guess.roles[role] = candidates[0]
        if len(candidates) > 1:
            guess.doubts.append(f"the {role} in {table.path} could be {' or '.join(candidates)}")

    # Threads move between processors, so a processor's number counts only if nothing else tells locations apart.
    processors = [name for name in table.columns if plain_name(name) in _PROCESSOR_NAMES]
    if processors and _LOCATION_ROLES.isdisjoint([*guess.roles, *mapping]):
        guess.roles["process"] = processors[0]

    is_guessed_as_intervals = guess.is_complete and "event" not in guess.roles and _ENDING_ROLES.isdisjoint(mapping)
    if is_guessed_as_intervals:
        for name in _columns_of_enters_and_leaves(guess):
            guess.doubts.append(f"the rows of {table.path} could be intervals, or enters and leaves told by {name}")
    return guess


def _candidates_for(role: str, guess: RoleGuess) -> list[str]:
    """Returns the columns that are still free and have one of the best of the role's usual names."""
    free_columns = []
    for name, column in guess.table.columns.items():
        has_wrong_type = role in TIME_ROLES and column.is_text
        if name not in guess.roles.values() and not has_wrong_type:
            free_columns.append(name)
    for usual_names in USUAL_NAMES[role]:
        candidates = [name for name in free_columns if plain_name(name) in usual_names]
        if candidates:
            return candidates
    return []


def _columns_of_enters_and_leaves(guess: RoleGuess) -> list[str]:
    names = []
    for name, column in guess.table.columns.items():
        may_be_event_type = name != guess.roles["name"] and plain_name(name) in all_usual_names("event")
        if may_be_event_type and _has_enters_and_leaves(column):
            names.append(name)
    return names


def _has_enters_and_leaves(column: Column) -> bool:
    sample = column.read(slice(_SAMPLE_ROWS)).tolist()
    event_types = {column.names.get(value) or text_of(value) for value in sample}
    meanings = {is_enter(event_type, event_types) for event_type in event_types}
    return True in meanings and False in meanings
