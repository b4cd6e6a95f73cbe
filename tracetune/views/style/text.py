"""Text from a trace, made safe for the places where Qt would take it for markup."""

import html
from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from tracetune.analyses.sheets.details import Section
from tracetune.views.style.theme import theme

_LONGEST_TEXT = 600
_LONGEST_UNWRAPPED_LINE = 70


def escaped(text: str) -> str:
    """The text as HTML, cut short if it is very long."""
    if len(text) > _LONGEST_TEXT:
        text = text[:_LONGEST_TEXT] + "…"
    return html.escape(text).replace("\n", "<br>")


def tooltip(text: str) -> str:
    """The text as the HTML of a tooltip, which wraps only if it has a long line."""
    longest_line = max(len(line) for line in text.split("\n"))
    white_space = "pre-wrap" if longest_line > _LONGEST_UNWRAPPED_LINE else "pre"
    return f'<p style="white-space: {white_space}">{escaped(text)}</p>'


def button_text(text: str, longest: int = 48) -> str:
    """Shortens the text in the middle, and doubles each "&", which Qt would take for the mark of a shortcut."""
    if len(text) > longest:
        head = text[: longest // 2 - 1]
        tail = text[-longest // 2 :]
        text = f"{head}…{tail}"
    return text.replace("&", "&&")


def plain_label(text: str = "", role: str = "") -> QLabel:
    """A label that never takes its text for HTML. `role` picks its look in `style.qss`."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(text)
    label.setProperty("role", role)
    return label


def sections_html(sections: Iterable[Section]) -> str:
    """Each section as a bold title, followed by a table of its facts, and then its notes, which may be long."""
    parts: list[str] = []
    for section in sections:
        colour = theme().warning if section.is_warning else theme().text
        gap_above = 12 if parts else 0
        parts.append(f'<p style="margin: {gap_above}px 0 2px 0; color: {colour}"><b>{escaped(section.title)}</b></p>')
        if section.facts:
            rows = "".join(_fact_html(label, value) for label, value in section.facts)
            parts.append(f'<table width="100%" cellspacing="0" cellpadding="1">{rows}</table>')
        for note in section.notes:
            parts.append(f'<p style="margin: 1px 0 2px 0; color: {theme().muted}">{escaped(note)}</p>')
    return "".join(parts)


def _fact_html(label: str, value: str) -> str:
    return (
        f'<tr><td style="color: {theme().muted}; white-space: pre">{escaped(label)}  </td>'
        f'<td align="right">{escaped(value)}</td></tr>'
    )
