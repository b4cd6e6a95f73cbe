"""`generator.py GENERATOR VALUES TARGET` writes one generated file.

It is a process of its own, under the limits of any step of a build, since a generator is the user's code.
"""

import inspect
import json
import runpy
import sys
from pathlib import Path
from typing import Any


def from_function(file: Path, name: str, values: dict[str, Any]) -> str:
    """The function gets those of the parameters and of the machine's facts that it has arguments for."""
    sys.path.insert(0, str(file.parent))
    function = runpy.run_path(str(file)).get(name)
    if not callable(function):
        sys.exit(f"error: {file.name} has no function {name}")
    arguments = inspect.signature(function).parameters
    takes_all = any(argument.kind is argument.VAR_KEYWORD for argument in arguments.values())
    text = function(**{key: value for key, value in values.items() if takes_all or key in arguments})
    if not isinstance(text, str):
        sys.exit(f"error: {name} in {file.name} must return the text of the file")
    return text


def from_template(file: Path, values: dict[str, Any]) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(file.parent, encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    try:
        return environment.get_template(file.name).render(values)
    except jinja2.TemplateSyntaxError as error:
        sys.exit(f"error: {file.name}, line {error.lineno}: {error.message}")
    except (jinja2.TemplateError, UnicodeError) as error:
        sys.exit(f"error: {file.name}: {error}")


def main(generator: str, values: str, target: str) -> None:
    stem, is_function, name = generator.rpartition(".py:")
    if is_function:
        text = from_function(Path(f"{stem}.py").absolute(), name, json.loads(values))
    else:
        text = from_template(Path(generator), json.loads(values))
    Path(target).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
