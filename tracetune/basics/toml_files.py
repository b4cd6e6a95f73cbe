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
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


def read_toml(path: Path, kind: type[T], what: str, version: int) -> T:
    """A file without `version` is of the first. `what` names such files in messages."""
    try:
        data = tomllib.loads(read_text(path, what, _LARGEST_MIB))
    except (ValueError, RecursionError) as error:
        raise FileError(path, f"this is no {what} file, or its TOML is broken: {error}") from None
    found = data.pop("version", 1)
    if type(found) is not int or found < 1:
        raise FileError(path, "version must be a whole number from 1")
    if found > version:
        raise FileError(path, f"written by a newer tracetune ({what} version {found}; this one reads up to {version})")
    try:
        return from_plain(kind, data)
    except UsageError as error:
        raise FileError(path, str(error)) from None


def read_text(path: Path, what: str, largest_mib: int) -> str:
    """In whichever encoding, and with whichever line endings, an editor saved it."""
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
    """`where` is the dotted key of the data, for messages."""
    value: T = _converted(kind, data, where)
    return value


def to_plain(value: Any) -> Any:
    """Without what is at its default, which keeps a file short."""
    if dataclasses.is_dataclass(value):
        own = [(field, getattr(value, field.name)) for field in dataclasses.fields(value)]
        return {field.name: to_plain(each) for field, each in own if each != _default(field)}
    if isinstance(value, dict):
        return {key: to_plain(each) for key, each in value.items()}
    return [to_plain(each) for each in value] if isinstance(value, tuple) else value


def _default(field: dataclasses.Field[Any]) -> Any:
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
        problems = []
        for each in (each for each in arguments if each is not type(None)):
            try:
                return _converted(each, value, where)
            except UsageError as error:
                problems.append(error)
        raise problems[0]
    if origin is Literal:
        word = str(value).strip().lower().replace("_", "-").replace(" ", "-")
        if match := next((each for each in arguments if each.replace("_", "-") == word), None):
            return match
        raise UsageError(f"{where}: {unknown_name('choice', str(value), arguments)}")
    if origin is tuple:
        return tuple(_converted(arguments[0], each, where) for each in (value if isinstance(value, list) else [value]))
    if origin is dict:
        return {key: _converted(arguments[1], each, f"{where}.{key}") for key, each in _mapping(value, where).items()}
    if type(value) is kind or (type(value) in (int, float) and kind in (float, str)):
        return kind(value)
    raise UsageError(f"{where} must be {_KINDS[kind]}")


def _mapping(value: Any, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UsageError(f"{where} must be a table: [{where}], and its keys on the lines below")
    return value


def _table(kind: Any, data: Any, where: str) -> Any:
    hints, fields, values = get_type_hints(kind), {field.name: field for field in dataclasses.fields(kind)}, {}
    for key, value in _mapping(data, where).items():
        name, full = key.lower().replace("-", "_").replace("color", "colour"), f"{where}.{key}".lstrip(".")
        if name not in fields:
            raise UsageError(f"[{where}] has " * bool(where) + str(unknown_name("key", key, fields)))
        values[name] = _converted(hints[name], value, full)
        if (bounds := fields[name].metadata.get("range")) and not bounds[0] <= values[name] <= bounds[1]:
            raise UsageError(f"{full} must lie between {bounds[0]:,} and {bounds[1]:,}")
    for name, field in fields.items():
        if name not in values and _default(field) is dataclasses.MISSING:
            raise UsageError(f"{where}.{name} is missing".lstrip("."))
    return kind(**values)
