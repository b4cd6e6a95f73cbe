"""One HTML page that needs no other file. Everything on it is escaped, and it runs no script."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import Path

from tracetune.basics.folders import replacing
from tracetune.basics.sheet import Sheet
from tracetune.writers.sheets import printable, shown

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; max-width: 1180px; margin: 2em auto; padding: 0 1.2em }
h1 { margin-bottom: 0 } h2 { margin-top: 1.8em; border-bottom: 1px solid #d8dce3 }
p { margin: .35em 0; overflow-wrap: anywhere } .muted { color: #5f6978 }
.card { border-left: 4px solid #2468d6; background: #f4f6f9; padding: .5em 1em; margin: .7em 0 }
.table { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .8em; text-align: right; white-space: pre; border-bottom: 1px solid #eef0f4 }
th { color: #5f6978; font-weight: 500 } .text { text-align: left; white-space: pre-wrap; overflow-wrap: anywhere }
.poor { background: #f4a9a3 } .fair { background: #fbe7a6 } .good { background: #b1e0bb }
img { max-width: 100%; border: 1px solid #d8dce3; margin: .5em 0 }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MOST_ROWS = 40


class Page:
    def __init__(self, title: str) -> None:
        self._title = title
        self._parts = [f"<h1>{_text(title)}</h1>"]

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{_text(text)}</h2>")

    def paragraph(self, text: str, muted: bool = False) -> None:
        self._parts.append(f'<p class="{"muted" * muted}">{_text(text)}</p>')

    def card(self, title: str, lines: Sequence[str]) -> None:
        body = "".join(f"<p>{_text(line)}</p>" for line in lines if line)
        self._parts.append(f'<div class="card"><p><b>{_text(title)}</b></p>{body}</div>')

    def grid(
        self, header: Sequence[str], rows: Sequence[Sequence[tuple[str, str]]], text_columns: Sequence[bool]
    ) -> None:
        """A cell is its text and its class: poor, fair, good or none."""
        aligned = ["text" * each for each in text_columns]
        lines = ["".join(f'<th class="{kind}">{_text(name)}</th>' for name, kind in zip(header, aligned, strict=True))]
        lines += [
            "".join(
                f'<td class="{kind} {heat}">{_text(text)}</td>' for (text, heat), kind in zip(row, aligned, strict=True)
            )
            for row in rows
        ]
        self._parts.append(f'<div class="table"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>')

    def table(self, sheet: Sheet) -> None:
        head = Sheet({key: values[:_MOST_ROWS] for key, values in sheet.columns.items()}, sheet.shown_as)
        for key, values in head.columns.items():
            if any(isinstance(value, float) for value in values):
                head.shown_as.setdefault(key, "{:.4g}".format)
        is_text = [any(isinstance(value, str | list) for value in values) for values in head.columns.values()]
        rows = zip(*(shown(head, key) for key in head.columns), strict=True)
        self.grid(list(head.columns), [[(text, "") for text in row] for row in rows], is_text)
        if len(sheet) > _MOST_ROWS:
            self.paragraph(f"The first {_MOST_ROWS} of {len(sheet):,} rows.", muted=True)

    def picture(self, png: bytes, description: str) -> None:
        self._parts.append(
            f'<img alt="{_text(description)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
        )

    def save(self, target: Path) -> None:
        head = (
            f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            f'<meta name="viewport" content="width=device-width">'
            f"<title>{_text(self._title)}</title><style>{_STYLE}</style>"
        )
        body = "\n".join(self._parts)
        with replacing(target) as partial:
            partial.write_text(
                f'<!doctype html>\n<html lang="en"><head>{head}</head>\n<body>\n{body}\n</body></html>\n',
                "utf-8",
                "replace",
            )


def _text(text: str) -> str:
    return escape(printable(text))
