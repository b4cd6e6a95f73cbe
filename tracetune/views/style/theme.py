"""The light and the dark look."""

from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files
from string import Template

from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication


@dataclass(frozen=True, eq=False)
class Theme:
    window: str
    surface: str
    hover: str
    border: str
    text: str
    muted: str
    faint: str
    accent: str
    selected: str
    bar: str
    warning: str
    warning_surface: str
    error_surface: str
    heat: tuple[str, str, str]  # poor, borderline, good


LIGHT = Theme(
    window="#eef0f4",
    surface="#ffffff",
    hover="#e4e8ee",
    border="#d8dce3",
    text="#1c2330",
    muted="#5f6978",
    faint="#a3abb8",
    accent="#2468d6",
    selected="#dbe8fd",
    bar="#4c8fe0",
    warning="#9a6100",
    warning_surface="#fdf2d6",
    error_surface="#fde2e0",
    heat=("#f4a9a3", "#fbe7a6", "#b1e0bb"),
)
DARK = Theme(
    window="#14171c",
    surface="#1e222a",
    hover="#2d333e",
    border="#323844",
    text="#e3e7ee",
    muted="#9aa4b3",
    faint="#626c7c",
    accent="#6ba6ff",
    selected="#283e61",
    bar="#5b9bec",
    warning="#f0be5a",
    warning_surface="#3b3119",
    error_surface="#482425",
    heat=("#83322f", "#6c5a1d", "#245c39"),
)

_current = LIGHT


def theme() -> Theme:
    return _current


def apply_theme(chosen: Theme) -> None:
    """Widgets that paint for themselves see it as a change of palette."""
    global _current
    _current = chosen
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    application.setStyleSheet("")
    application.setStyle("Fusion")
    role, palette = QPalette.ColorRole, QPalette(QColor(chosen.window))
    for colour, roles in [
        (chosen.window, [role.Window]),
        (chosen.surface, [role.Base, role.AlternateBase, role.Button, role.ToolTipBase]),
        (chosen.text, [role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText]),
        (chosen.selected, [role.Highlight]),
        (chosen.accent, [role.Link, role.Accent]),
        (chosen.faint, [role.PlaceholderText]),
    ]:
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(chosen.faint))
    palette.setColor(QPalette.ColorGroup.Disabled, role.Text, QColor(chosen.muted))  # unlike a field's example
    application.setPalette(palette)
    application.setStyleSheet(
        Template((files("tracetune.views.style") / "style.qss").read_text()).substitute(asdict(chosen))
    )


@cache
def translucent(colour: str, opacity: float = 1.0) -> QColor:
    """Shared, since parsing a colour for each cell shows in a repaint: do not change the result."""
    result = QColor(colour)
    result.setAlphaF(opacity)
    return result


def blend(first: str, second: str, share_of_second: float) -> QColor:
    a, b = QColor(first), QColor(second)
    pairs = ((a.red(), b.red()), (a.green(), b.green()), (a.blue(), b.blue()))
    red, green, blue = (round(x + (y - x) * share_of_second) for x, y in pairs)
    return QColor(red, green, blue)


def heat_colour(efficiency: float) -> QColor:
    """Red up to 0.6, yellow just below the customary line of 0.8, green from 0.9."""
    return _heat(_current, round(min(efficiency, 1.0), 2))


@cache
def _heat(chosen: Theme, efficiency: float) -> QColor:
    poor, borderline, good = chosen.heat
    if efficiency < 0.77:
        return blend(poor, borderline, max(efficiency - 0.55, 0) / 0.22)
    return blend(borderline, good, min((efficiency - 0.77) / 0.13, 1))


def smaller(font: QFont) -> QFont:
    small = QFont(font)
    if font.pointSizeF() > 0:
        small.setPointSizeF(font.pointSizeF() * 0.9)
    return small
