"""One HTML page that needs no other file. Everything on it is escaped, and it runs no script."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import Path

from tracetune.basics.sheet import Sheet
from tracetune.overwriting import writing_output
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
        css_class = "muted" if muted else ""
        self._parts.append(f'<p class="{css_class}">{_text(text)}</p>')

    def card(self, title: str, lines: Sequence[str]) -> None:
        body = "".join(f"<p>{_text(line)}</p>" for line in lines if line)
        self._parts.append(f'<div class="card"><p><b>{_text(title)}</b></p>{body}</div>')

    def grid(
        self, header: Sequence[str], rows: Sequence[Sequence[tuple[str, str]]], text_columns: Sequence[bool]
    ) -> None:
        """Adds a table whose cells are each a text and a rating, which is poor, fair, good or empty."""
        alignments = ["text" if is_text else "" for is_text in text_columns]
        html_rows = [_header_row(header, alignments)]
        html_rows += [_body_row(row, alignments) for row in rows]
        self._parts.append(f'<div class="table"><table>{"".join(html_rows)}</table></div>')

    def table(self, sheet: Sheet) -> None:
        """Adds the first rows of the sheet, and says so if it has more."""
        first_rows = Sheet({key: values[:_MOST_ROWS] for key, values in sheet.columns.items()}, sheet.shown_as)
        is_text = []
        for key, values in first_rows.columns.items():
            is_text.append(any(isinstance(value, str | list) for value in values))
            if any(isinstance(value, float) for value in values):
                first_rows.shown_as.setdefault(key, "{:.4g}".format)
        columns = [shown(first_rows, key) for key in first_rows.columns]
        unrated_rows = [[(text, "") for text in row] for row in zip(*columns, strict=True)]
        self.grid(list(first_rows.columns), unrated_rows, is_text)
        if len(sheet) > _MOST_ROWS:
            self.paragraph(f"The first {_MOST_ROWS} of {len(sheet):,} rows.", muted=True)

    def picture(self, content: bytes, description: str, kind: str = "png") -> None:
        encoded = base64.b64encode(content).decode()
        self._parts.append(f'<img alt="{_text(description)}" src="data:image/{kind};base64,{encoded}">')

    def save(self, target: Path) -> None:
        head = (
            f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            f'<meta name="viewport" content="width=device-width">'
            f"<title>{_text(self._title)}</title><style>{_STYLE}</style>"
        )
        body = "\n".join(self._parts)
        page = f'<!doctype html>\n<html lang="en"><head>{head}</head>\n<body>\n{body}\n</body></html>\n'
        with writing_output(target) as partial:
            partial.write_text(page, encoding="utf-8", errors="replace")


def _header_row(names: Sequence[str], alignments: Sequence[str]) -> str:
    cells = [f'<th class="{alignment}">{_text(name)}</th>' for name, alignment in zip(names, alignments, strict=True)]
    return f"<tr>{''.join(cells)}</tr>"


def _body_row(row: Sequence[tuple[str, str]], alignments: Sequence[str]) -> str:
    cells = []
    for (text, rating), alignment in zip(row, alignments, strict=True):
        cells.append(f'<td class="{alignment} {rating}">{_text(text)}</td>')
    return f"<tr>{''.join(cells)}</tr>"


def _text(text: str) -> str:
    return escape(printable(text))
