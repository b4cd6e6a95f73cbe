"""Short forms of function names, for people to read. Files and scripts keep the whole ones."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

_OPERATOR = re.compile(r"\boperator ?(\(\)|<=>|<<=?|>>=?|->\*?|<=?|>=?)")
_QUALIFIERS = re.compile(r"(?<=\x00)( (const|volatile|&&?|noexcept))+")
_RETURN_TYPE = re.compile(
    r"^(?!operator)((const|unsigned|long|struct|class) )*[\w:\x00]+[*&]*( const)?[*&]* (?=(operator\S+?|[\w:~]+)\x00)"
)
_FOLDERS = re.compile(r"(?<![^\s(])(\w:)?[^\s(]*[/\\](?=[^/\\]*$)")  # as in `run (/usr/lib/python3/runpy.py:88)`
_CLONE = re.compile(r" \((\.\w+)+\)$")  # as in `solve(int) (.isra.0)`
_LINE_NUMBER = re.compile(r"\([0-9]+\)")
_NAMED_BY_FILE = re.compile(r"(?P<name>[^/\\]+: )(\w:|\.{0,2})[/\\](.*[/\\])?(?P<file>[^/\\]+)")
_CLOSING = {"(": ")", "<": ">"}
_LONGEST_PATH_TEXT = 64
_MARK = "\x00"  # stands where brackets were, until the return type and the qualifiers have gone too


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Each name without its arguments, template arguments and folders, as far as it stays unlike the others."""
    short = {name: name for name in names}
    undecided = list(short)
    for dropped in ("(<", "(", "<"):
        forms = {name: shortened(name, dropped) for name in undecided}
        uses = Counter(forms.values())
        short |= {name: form for name, form in forms.items() if uses[form] == 1}
        undecided = [name for name, form in forms.items() if uses[form] > 1]
    return short


@lru_cache(1 << 16)
def shortened(name: str, dropped: str = "(<") -> str:
    """`dropped` has the opening brackets of the lists that go."""
    if dropped == "(<" and (named := _NAMED_BY_FILE.fullmatch(name)):
        return named["name"] + named["file"]
    text = name.replace("(anonymous namespace)::", "").replace("[abi:cxx11]", "")
    kept = []
    position = 0
    while position < len(text):
        if operator := text[position] == "o" and _OPERATOR.match(text, position):
            kept.append(operator[0])
            position = operator.end()
            continue
        follows_name = position > 0 and (text[position - 1].isalnum() or text[position - 1] in "_<>)]=*+-")
        end = _end_of_brackets(text, position) if text[position] in _CLOSING and follows_name else position + 1
        is_list = end > position + 1 and not _LINE_NUMBER.fullmatch(text, position, end)
        if is_list and text[position] in dropped:
            kept.append(_MARK)
        else:
            kept.append(text[position:end])
        position = end
    text = _RETURN_TYPE.sub("", _QUALIFIERS.sub("", "".join(kept))).replace(_MARK, "")
    if dropped == "(<":
        text = _CLONE.sub("", text)
        if re.search(r"[/\\][^/\\]*\.\w", text):
            text = _FOLDERS.sub("", text)
    return text.strip(" ") or name


def short_path_texts(texts: list[str]) -> list[str]:
    """Call paths such as `main/solve/MPI_Wait`, with short names. A long one keeps its last steps."""
    paths = [_steps_of(text) for text in texts]
    short = short_names(step for steps in paths for step in steps)
    shortest = []
    for steps in paths:
        kept = [short[step] for step in steps]
        lengths = [len(step) + 1 for step in kept]
        excess = sum(lengths) - _LONGEST_PATH_TEXT
        first = 0
        while excess > 0 and first < len(kept) - 2:
            excess -= lengths[first]
            first += 1
        shortest.append("/".join(["…", *kept[first:]] if first else kept))
    return shortest


def _steps_of(text: str) -> list[str]:
    """A slash within parentheses belongs to a name."""
    steps: list[str] = []
    for part in text.split("/"):
        if steps and steps[-1].count("(") > steps[-1].count(")"):
            steps[-1] += f"/{part}"
        else:
            steps.append(part)
    return steps


def _end_of_brackets(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`, or after that one itself if none does."""
    opening, closing = text[start], _CLOSING[text[start]]
    depth = 0
    for position in range(start, len(text)):
        depth += (text[position] == opening) - (text[position] == closing)
        if depth == 0:
            return position + 1
    return start + 1
