"""Text from a trace, made safe for the places where Qt would take it for markup."""

import html
from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from tracetune.analyses.sheets.details import Section
from tracetune.views.style.theme import theme

_LONGEST = 600
_WRAP_FROM = 70


def escaped(text: str) -> str:
    text = text if len(text) <= _LONGEST else text[:_LONGEST] + "…"
    return html.escape(text).replace("\n", "<br>")


def tooltip(text: str) -> str:
    wraps = max(map(len, text.split("\n"))) > _WRAP_FROM
    return f'<p style="white-space: {"pre-wrap" if wraps else "pre"}">{escaped(text)}</p>'


def button_text(text: str, longest: int = 48) -> str:
    """Without mnemonics, and short enough for a button."""
    return (text if len(text) <= longest else f"{text[: longest // 2 - 1]}…{text[-longest // 2 :]}").replace("&", "&&")


def plain_label(text: str = "", role: str = "") -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(text)
    label.setProperty("role", role)
    return label


def sections_html(sections: Iterable[Section]) -> str:
    parts: list[str] = []
    for section in sections:
        colour = theme().warning if section.is_warning else theme().text
        parts.append(
            f'<p style="margin: {12 if parts else 0}px 0 2px 0; color: {colour}"><b>{escaped(section.title)}</b></p>'
        )
        parts += [f'<p style="margin: 0 0 3px 0; color: {theme().muted}">{escaped(note)}</p>' for note in section.notes]
        rows = "".join(
            f'<tr><td style="color: {theme().muted}; white-space: pre">{escaped(label)}  </td>'
            f'<td align="right">{escaped(value)}</td></tr>'
            for label, value in section.facts
        )
        parts.append(f'<table width="100%" cellspacing="0" cellpadding="1">{rows}</table>' if rows else "")
    return "".join(parts)
