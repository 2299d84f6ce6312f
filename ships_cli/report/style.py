"""What the figures share: sizes, colours, and text that stays text."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

WIDTH = 7.2  # inches: a journal's two columns
DPI = 200

INK, FAINT, GREY = "#222222", "#E4E4E4", "#999999"
BLUE, RED = "#0072B2", "#D55E00"
# Okabe and Ito's colours, safe for colour-blind readers, with indigo for their pale yellow.
COLOURS = (BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", RED, "#332288")
# Seven colours and eight shapes: neighbours differ in both, and no pair repeats before the 57th.
MARKERS = ("o", "^", "s", "P", "v", "D", "X", "<")
DISTINCT = len(COLOURS) * len(MARKERS)

_SETTINGS = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.0,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "text.parse_math": False,  # a label may hold $
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}


@dataclass(frozen=True)
class Rendered:
    png: bytes
    pdf: bytes
    inches: float  # the width


def render(draw: Callable[[], Figure]) -> Rendered:
    """Draw under our own settings, whatever the user's matplotlibrc says."""
    png, pdf = io.BytesIO(), io.BytesIO()
    with mpl.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        figure = draw()
        figure.savefig(png, format="png", dpi=DPI)
        figure.set_layout_engine("none")
        figure.savefig(pdf, format="pdf", dpi=300, metadata={"CreationDate": None})
    return Rendered(png.getvalue(), pdf.getvalue(), figure.get_figwidth())


def new_figure(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def readable(text: object, longest: int | None = None) -> str:
    """Users' text, fit to show: bytes that are not UTF-8 and control characters become U+FFFD."""
    shown = "".join(letter if letter.isprintable() else "\ufffd" for letter in str(text))
    return shown if longest is None or len(shown) <= longest else f"{shown[: longest - 1]}…"


def name_point(axes: Axes, name: str, point: np.ndarray, **style: Any) -> None:
    """Write above a point, on a white rim that keeps the name legible over anything."""
    rim = [withStroke(linewidth=1.8, foreground="white")]
    place: dict[str, Any] = {
        "xytext": (0, 4),
        "textcoords": "offset points",
        "ha": "center",
        "zorder": 5,
    }
    style = {**place, **style}
    axes.annotate(name, tuple(point), size=6.5, path_effects=rim, **style)


def count_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_major_formatter("{x:,.0f}")


def log_ticks(axis: Axis, most: int = 9) -> None:
    """Plain numbers on a logarithmic axis. Call it when the limits are final."""
    decades = np.ptp(np.log10(axis.get_view_interval()))
    steps = (1, 2, 5) if 3 * decades < most else (1,)
    axis.set_major_locator(LogLocator(subs=steps, numticks=most))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def point_area(count: float) -> float:
    """In square points: large for a handful of points, small for a crowd."""
    return float(np.clip(400 / np.sqrt(max(count, 1)), 3, 18))


def spaced(positions: np.ndarray, priorities: np.ndarray, gap: float) -> list[int]:
    """Which labels to draw, best first, so that no two are closer than `gap`."""
    kept: list[int] = []
    for index in np.argsort(-priorities, kind="stable"):
        distances = abs(positions[kept] - positions[index]).reshape(len(kept), positions[0].size)
        if (distances >= gap).any(axis=1).all():
            kept.append(int(index))
    return kept
