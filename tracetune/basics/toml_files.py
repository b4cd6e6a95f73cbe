"""TOML files that people edit, read into frozen dataclasses whose fields are the keys."""

import codecs
import dataclasses
import tomllib
import types
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from tracetune.basics.errors import FileError, UsageError, unknown_name
from tracetune.basics.folders import replacing

T = TypeVar("T")
_LARGEST_MIB = 4
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


def read_toml(path: Path, kind: type[T], what: str, version: int) -> T:
    """Reads a file into the dataclass `kind`, whose defaults stand in for the keys that the file leaves out.

    `version` is the newest that can be read; a file that names none is of version 1. `what` names such files in
    messages, as in "view".
    """
    try:
        data = tomllib.loads(read_text(path, what, _LARGEST_MIB))
    except (ValueError, RecursionError) as error:
        raise FileError(path, f"this is no {what} file, or its TOML is broken: {error}") from None
    file_version = data.pop("version", 1)
    if type(file_version) is not int or file_version < 1:
        raise FileError(path, "version must be a whole number from 1")
    if file_version > version:
        raise FileError(
            path, f"written by a newer tracetune ({what} version {file_version}; this one reads up to {version})"
        )
    try:
        return from_plain(kind, data)
    except UsageError as error:
        raise FileError(path, str(error)) from None


def read_text(path: Path, what: str, largest_mib: int) -> str:
    """Reads a text file, with whichever encoding and line endings an editor has saved it."""
    try:
        with path.open("rb") as file:
            content = file.read((largest_mib << 20) + 1)
        if len(content) > largest_mib << 20:
            raise FileError(path, f"this is no {what} file: it is larger than {largest_mib} MiB")
        return _decoded(content)
    except OSError as error:
        raise FileError(path, error) from error
    except UnicodeError:
        raise FileError(path, f"this is no {what} file: it is not text") from None


def write_toml(path: Path, value: Any, version: int, comment: str) -> None:
    import tomlkit

    plain = {"version": version, **to_plain(value)}
    with replacing(path) as partial:
        partial.write_text(f"# {comment}\n{tomlkit.dumps(plain)}", encoding="utf-8", errors="replace")


def from_plain(kind: type[T], data: Any, where: str = "") -> T:
    """Checks plain dictionaries and lists against `kind`, and converts them. `where` is their key, for messages."""
    value: T = _converted(kind, data, where)
    return value


def to_plain(value: Any) -> Any:
    """Converts dataclasses and tuples to dictionaries and lists. Fields at their defaults are left out."""
    if dataclasses.is_dataclass(value):
        plain = {}
        for field in dataclasses.fields(value):
            field_value = getattr(value, field.name)
            if field_value != _default(field):
                plain[field.name] = to_plain(field_value)
        return plain
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [to_plain(item) for item in value]
    return value


def _default(field: dataclasses.Field[Any]) -> Any:
    """Returns dataclasses.MISSING for a field that has none."""
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


def _decoded(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = content.decode("utf-16")
    else:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = content.decode("cp1252")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _converted(kind: Any, value: Any, where: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if dataclasses.is_dataclass(kind):
        return _table(kind, value, where)
    if origin in (Union, types.UnionType):
        return _first_that_fits([option for option in arguments if option is not type(None)], value, where)
    if origin is Literal:
        return _choice(arguments, value, where)
    if origin is tuple:
        items = value if isinstance(value, list) else [value]  # one item needs no brackets
        return tuple(_converted(arguments[0], item, where) for item in items)
    if origin is dict:
        return {key: _converted(arguments[1], item, f"{where}.{key}") for key, item in _mapping(value, where).items()}
    is_number = type(value) in (int, float)
    if type(value) is kind or (is_number and kind in (float, str)):
        return kind(value)
    raise UsageError(f"{where} must be {_TYPE_NAMES[kind]}")


def _first_that_fits(kinds: list[Any], value: Any, where: str) -> Any:
    problems = []
    for kind in kinds:
        try:
            return _converted(kind, value, where)
        except UsageError as error:
            problems.append(error)
    raise problems[0]


def _choice(choices: tuple[str, ...], value: Any, where: str) -> str:
    """Case does not matter, nor whether words are joined by a space, a hyphen or an underscore."""
    word = str(value).strip().lower().replace("_", "-").replace(" ", "-")
    for choice in choices:
        if choice.replace("_", "-") == word:
            return choice
    raise UsageError(f"{where}: {unknown_name('choice', str(value), choices)}")


def _mapping(value: Any, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UsageError(f"{where} must be a table: [{where}], and its keys on the lines below")
    return value


def _table(kind: Any, data: Any, where: str) -> Any:
    annotations = get_type_hints(kind)
    fields = {field.name: field for field in dataclasses.fields(kind)}
    prefix = f"{where}." if where else ""
    values = {}
    for key, value in _mapping(data, where).items():
        name = key.lower().replace("-", "_").replace("color", "colour")
        if name not in fields:
            problem = unknown_name("key", key, fields)
            raise UsageError(f"[{where}] has {problem}") if where else problem
        values[name] = _converted(annotations[name], value, prefix + key)
        _check_range(fields[name], values[name], prefix + key)
    for name, field in fields.items():
        if name not in values and _default(field) is dataclasses.MISSING:
            raise UsageError(f"{prefix}{name} is missing")
    return kind(**values)


def _check_range(field: dataclasses.Field[Any], value: Any, where: str) -> None:
    """A field gives its bounds as `metadata={"range": (least, most)}`."""
    if "range" in field.metadata:
        least, most = field.metadata["range"]
        if not least <= value <= most:
            raise UsageError(f"{where} must lie between {least:,} and {most:,}")
