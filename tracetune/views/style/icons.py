"""Line icons on a 24 × 24 grid, in a grey that reads on both themes."""

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

_LENS = "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5l5 5"
_PATHS = {
    "open": "M3 19V5h6l2 3h10v11z",
    "back": "M20 12H5M11 5l-7 7 7 7",
    "forward": "M4 12h15M13 5l7 7-7 7",
    "previous": "M15 5l-7 7 7 7",
    "next": "M9 5l7 7-7 7",
    "zoom-in": f"{_LENS}M7.5 10.5h6M10.5 7.5v6",
    "zoom-out": f"{_LENS}M7.5 10.5h6",
    "fit": "M3 5v14M21 5v14M7 12h10M10 9l-3 3 3 3M14 9l3 3-3 3",
    "stacks": "M3 6h18M6 12h12M9 18h5",
    "sort": "M4 6h16M4 12h10M4 18h5",
    "arrows": "M3 4h7M14 20h7M7 7l9 9M16 10v6h-6",
    "path": "M2 6h7v12h7v-7h6",
    "hot": "M12 3c1 4 6 6 6 12a6 6 0 0 1-12 0c0-2 1-4 2.5-5 .5 2 1.5 3 2.5 3 1-3-1-6 1-10z",
    "more": "M12 5v.6M12 11.7v.6M12 18.4v.6",
    "close": "M7 7l10 10M17 7L7 17",
    "theme": "M20 14.5A8.5 8.5 0 1 1 9.5 4a7 7 0 0 0 10.5 10.5z",
    "keys": "M2.5 6h19v12h-19zM7 10h.1M12 10h.1M17 10h.1M8 14.5h8",
    "warning": "M12 4l9.5 16h-19zM12 10v4.5M12 17.2v.1",
}
_LOGO = (
    '<rect width="24" height="24" rx="5" fill="#1c2330"/><path d="M4 5h9v3.6H4z" fill="#4c8fe0"/>'
    '<path d="M14 5h6v3.6h-6z" fill="#de3f46"/><path d="M4 10.2h12v3.6H4z" fill="#3db58a"/>'
    '<path d="M17 10.2h3v3.6h-3z" fill="#de3f46"/><path d="M4 15.4h16V19H4z" fill="#9a7be0"/>'
)


def icon(name: str, colour: str = "#7c8797") -> QIcon:
    """The icon in several sizes, each with a faded version for a disabled action."""
    stroke = f'fill="none" stroke="{colour}" stroke-width="2.1" stroke-linecap="round" stroke-linejoin="round"'
    line_icon = _rendered(f'<path d="{_PATHS[name]}" {stroke}/>', sizes=(16, 24, 32, 48))
    for size in line_icon.availableSizes():
        faded = _rendered(f'<path d="{_PATHS[name]}" {stroke} opacity=".35"/>', sizes=(size.width(),))
        line_icon.addPixmap(faded.pixmap(size, 1.0), QIcon.Mode.Disabled)
    return line_icon


def logo() -> QIcon:
    return _rendered(_LOGO, sizes=(32, 64, 128, 256))


def _rendered(shapes: str, sizes: tuple[int, ...]) -> QIcon:
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">{shapes}</svg>'
    renderer = QSvgRenderer(QByteArray(svg.encode()))
    rendered = QIcon()
    for size in sizes:
        pixmap = QPixmap(size, size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            renderer.render(painter)
        rendered.addPixmap(pixmap)
    return rendered
