"""What all the figures share: colours, a grid of panels, labels, and saving."""

import io
import math
import warnings
from pathlib import Path
from textwrap import fill

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image  # Matplotlib's own dependency

from minigcn.errors import brief
from minigcn.files import written

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
BLUE, ORANGE = COLOURS[:2]
GREY = "#999999"
SEQUENTIAL, DIVERGING = "Blues", "RdBu"  # in both, positive is blue and zero is nearly white
MISSING_GLYPHS = (
    "Some names show as boxes in the figures, because Matplotlib's font lacks their characters. "
    "Set font.family in your matplotlibrc to a font that has them, such as one of the Noto family."
)


def grid(count: int) -> tuple[int, int]:
    """Rows and columns for `count` panels, up to four a row."""
    rows = math.ceil(count / 4)
    return rows, math.ceil(count / rows)


def panels(
    count: int, size: tuple[float, float], margin: tuple[float, float] = (0, 0)
) -> tuple[Figure, list[Axes]]:
    """`count` axes of `size` inches, with `margin` inches more for labels."""
    rows, columns = grid(count)
    inches = columns * size[0] + margin[0], rows * size[1] + margin[1]
    figure = plt.figure(figsize=inches, layout="compressed")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def tidy(ax: Axes, title: str = "", xlabel: str = "", ylabel: str = "") -> None:
    """Label a chart, and take off its top and right edges. No text is read as TeX."""
    ax.set_title(title, fontsize=11, parse_math=False)
    ax.set_xlabel(xlabel, parse_math=False)
    ax.set_ylabel(ylabel, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)


def explain_figure(figure: Figure, key: str) -> None:
    """Say how to read the figure, in small print above it."""
    width = int(15 * figure.get_figwidth())
    figure.suptitle(fill(key, width), fontsize=9, color="0.3", parse_math=False)


def shorten(name: object, length: int = 24) -> str:
    """A name that cannot crowd out the plot."""
    return brief(name, length)


def save(figure: Figure, path: str | Path, dpi: int = 110) -> Path:
    """Write a figure, in the format of the path's ending, and close it.

    A PNG is cut to 256 colours, which makes it much smaller. An interrupt leaves an old file whole.
    """
    kind = Path(path).suffix.lower()[1:] or "png"
    try:
        with warnings.catch_warnings(record=True, action="always") as caught, written(path) as file:
            if kind == "png":
                png = io.BytesIO()
                figure.savefig(png, format=kind, dpi=dpi, bbox_inches="tight", facecolor="white")
                image = Image.open(png).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
                image.save(file, format=kind, optimize=True)
            else:
                figure.savefig(file, format=kind, dpi=dpi, bbox_inches="tight")
    finally:
        plt.close(figure)
    # Matplotlib warns once for each character that its font lacks.
    about_fonts, texts = ("Glyph", "Matplotlib currently"), (str(w.message) for w in caught)
    for text in dict.fromkeys(MISSING_GLYPHS if t.startswith(about_fonts) else t for t in texts):
        warnings.warn(text, stacklevel=2)
    return Path(path)
