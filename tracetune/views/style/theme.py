"""The light and the dark look."""

from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files
from string import Template

from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication


@dataclass(frozen=True, eq=False)
class Theme:
    """The colours of one look. `style.qss` refers to them by name, such as `$accent`."""

    window: str  # the background between the panes
    surface: str  # the background within them
    hover: str
    border: str
    text: str
    muted: str  # for text of less importance
    faint: str  # for what is disabled or absent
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

_BORDERLINE_EFFICIENCY = 0.77  # just below the customary limit of 0.8
_POOR_TO_BORDERLINE = 0.22
_POOR_EFFICIENCY = 0.55
_BORDERLINE_TO_GOOD = 0.13

_current = LIGHT


def theme() -> Theme:
    return _current


def apply_theme(chosen: Theme) -> None:
    """Gives the whole application this look. Widgets that paint themselves see that as a change of palette."""
    global _current
    _current = chosen
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    application.setStyleSheet("")
    application.setStyle("Fusion")
    application.setPalette(_palette(chosen))
    style_sheet = Template((files("tracetune.views.style") / "style.qss").read_text())
    application.setStyleSheet(style_sheet.substitute(asdict(chosen)))


def _palette(chosen: Theme) -> QPalette:
    Role = QPalette.ColorRole
    palette = QPalette(QColor(chosen.window))
    for colour, roles in [
        (chosen.window, [Role.Window]),
        (chosen.surface, [Role.Base, Role.AlternateBase, Role.Button, Role.ToolTipBase]),
        (chosen.text, [Role.WindowText, Role.Text, Role.ButtonText, Role.ToolTipText, Role.HighlightedText]),
        (chosen.selected, [Role.Highlight]),
        (chosen.accent, [Role.Link, Role.Accent]),
        (chosen.faint, [Role.PlaceholderText]),
    ]:
        for role in roles:
            palette.setColor(role, QColor(colour))
    disabled = QPalette.ColorGroup.Disabled
    palette.setColor(disabled, Role.WindowText, QColor(chosen.faint))
    palette.setColor(disabled, Role.ButtonText, QColor(chosen.faint))
    # The text in a disabled field is not faint, or it would look like a placeholder.
    palette.setColor(disabled, Role.Text, QColor(chosen.muted))
    return palette


@cache
def translucent(colour: str, opacity: float = 1.0) -> QColor:
    """The colour with an opacity. Do not change the result, which is shared.

    Parsing a colour anew for each cell of a table makes a repaint noticeably slower.
    """
    parsed = QColor(colour)
    parsed.setAlphaF(opacity)
    return parsed


def blend(first: str, second: str, share_of_second: float) -> QColor:
    def mixed(start: int, end: int) -> int:
        return round(start + (end - start) * share_of_second)

    a, b = QColor(first), QColor(second)
    return QColor(mixed(a.red(), b.red()), mixed(a.green(), b.green()), mixed(a.blue(), b.blue()))


def heat_colour(efficiency: float) -> QColor:
    """The colour of an efficiency: red up to 0.55, yellow at 0.77 and green from 0.9, with blends between."""
    return _heat_colour(_current, round(min(efficiency, 1.0), 2))


@cache
def _heat_colour(chosen: Theme, efficiency: float) -> QColor:
    poor, borderline, good = chosen.heat
    if efficiency < _BORDERLINE_EFFICIENCY:
        return blend(poor, borderline, max(efficiency - _POOR_EFFICIENCY, 0) / _POOR_TO_BORDERLINE)
    return blend(borderline, good, min((efficiency - _BORDERLINE_EFFICIENCY) / _BORDERLINE_TO_GOOD, 1))


def smaller(font: QFont) -> QFont:
    small = QFont(font)
    if font.pointSizeF() > 0:  # a font that is sized in pixels has no size in points
        small.setPointSizeF(font.pointSizeF() * 0.9)
    return small
