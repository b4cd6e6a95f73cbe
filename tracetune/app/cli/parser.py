"""argparse's parser, adapted to arguments that hold compiler flags or whole command lines."""

import argparse
from typing import Any, NoReturn

from tracetune.basics.errors import UsageError


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self._options_taking_flags: set[str] = set()
        self._ends_in_users_command = False
        self._may_end_in_users_command = False

    def add_option_taking_flags(self, name: str, **options: Any) -> None:
        """Adds an option whose value may begin with a dash, as in `--libs -lm`."""
        self._options_taking_flags.add(name)
        self.add_argument(name, **options)

    def add_users_command(self, **options: Any) -> None:
        """Takes the rest of the line, unparsed, as a command of the user's. It arrives as the list `args.command`."""
        self._ends_in_users_command = True
        self.add_argument("command", nargs=argparse.REMAINDER, **options)

    def allow_users_command(self) -> None:
        """Takes what follows `--` as the list `args.command`, which is empty without that."""
        self._may_end_in_users_command = True

    def parse(self, words: list[str]) -> argparse.Namespace:
        """Parses a command's arguments. Options may stand anywhere, except inside a command of the user's."""
        if self._may_end_in_users_command:
            end = words.index("--") if "--" in words else len(words)
            args = self.parse_intermixed_args(self._with_flags_attached(words[:end]))
            args.command = words[end + 1 :]
            return args
        if not self._ends_in_users_command:
            return self.parse_intermixed_args(self._with_flags_attached(words))
        args = self.parse_args(words)
        if args.command[:1] == ["--"]:
            del args.command[0]
        return args

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")

    def _with_flags_attached(self, words: list[str]) -> list[str]:
        """Rewrites `--libs -lm` as `--libs=-lm`, because argparse would take `-lm` for an option of ours."""
        attached = []
        remaining = iter(words)
        for word in remaining:
            if word in self._options_taking_flags:
                value = next(remaining, "")
                attached.append(f"{word}={value}")
            else:
                attached.append(word)
        return attached
