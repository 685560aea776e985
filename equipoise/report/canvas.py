"""What all plots share: size, colours, and the way to SVG."""

import io
import re
import warnings
from collections.abc import Callable, Sequence

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from equipoise.report.wording import shortened

WIDTH = 7.5
# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes and dashes differ as well.
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#666666"
COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9")
MARKERS = "osD^vPX*<>"
STYLE = {
    # Text stays text, so the reader's own fonts draw any script.
    "svg.fonttype": "none",
    "svg.hashsalt": "equipoise",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
}


def to_svg(draw: Callable[[], Figure]) -> str:
    """The same bytes for the same figure."""
    with mpl.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        text = io.StringIO()
        draw().savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    svg = text.getvalue()
    # Without the prologue, and the group ids that would clash between plots, it can also stand inside a page.
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def panels(count: int = 1, height: float = 3.2, left: float = 0.8, right: float = 0.25) -> tuple[Figure, list[Axes]]:
    """Side by side. Margins are in inches and fixed, as the reader's fonts cannot be measured here."""
    figure = Figure(figsize=(WIDTH, height))
    margins = {"left": left / WIDTH, "right": 1 - right / WIDTH, "bottom": 0.55 / height, "top": 1 - 0.55 / height}
    return figure, list(
        figure.subplots(1, count, sharey=True, squeeze=False, gridspec_kw=margins | {"wspace": 0.08})[0]
    )


def labelled_rows(labels: Sequence[str]) -> tuple[Figure, Axes]:
    """A row for each label, from the top down."""
    labels = [shortened(label, 38) for label in labels]
    widest = max(len(label) + sum(not char.isascii() for char in label) for label in labels)
    figure, (axes,) = panels(height=1.3 + 0.21 * max(len(labels), 4), left=0.4 + 0.078 * min(widest, 40))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.grid(axis="y", color="#eeeeee")
    axes.set_axisbelow(True)
    return figure, axes


def legend_above(figure: Figure, axes: Axes) -> None:
    """In one line, at the right."""
    figure.legend(*axes.get_legend_handles_labels(), loc="upper right", ncols=4)
