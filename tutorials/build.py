"""Run the tutorials, and write them as Markdown pages with their output and figures.

python tutorials/build.py            every page
python tutorials/build.py 02 05      these pages
python tutorials/build.py --check    say which pages are out of date, and run nothing
"""

import argparse
import ast
import contextlib
import io
import itertools
import linecache
import re
import sys
import types
from pathlib import Path
from unittest import mock

import course
import jupytext
import legibility
import matplotlib.pyplot as plt
from matplotlib.animation import Animation, PillowWriter
from matplotlib.figure import Figure
from PIL import Image, ImageSequence

from minigcn import plots

HERE = Path(__file__).resolve().parent
DPI, GIF_FPS, GIF_COLOURS = 90, 15, 16

# Whatever a run produces goes between these marks. The rest of a page follows from its source
# alone, so it can be compared exactly on a machine whose last digits and pixels differ.
OPEN, CLOSE = "<!-- output -->", "<!-- end of output -->"
OUTPUT = re.compile(f"\n\n{OPEN}.*?{CLOSE}", re.DOTALL)

PIECES = re.compile(
    r"(?P<code>```.*?```|`[^`]+`)"
    r"|^(?P<indent>[ ]*)\$\$(?P<display>.+?)\$\$"
    r"|(?<!\\)\$(?P<inline>[^$]+)\$"
    r"|\]\((?P<link>[^)\s]+)\)",
    re.DOTALL | re.MULTILINE,
)


def sources(folder=HERE):
    return sorted(folder.glob("[0-9][0-9]_*.py"))


def page_of(source):
    return source.parent / "pages" / f"{source.stem}.md"


def reading_order(folder=HERE):
    """The tutorials' names and titles, in the order of the tables in the course's README."""
    index = folder / "README.md"
    text = index.read_text(encoding="utf-8") if index.exists() else ""
    rows = re.findall(r"^\| (\d+) \| \[(.+?)\]\(pages/(\w+)\.md\)", text, re.MULTILINE)
    return {name: f"{number}. {title}" for number, title, name in rows}


def footer(source):
    """The links under a page: back, to the index, to the source, and on."""
    links = ["[The course](../README.md)", f"[This tutorial's source](../{source.name})"]
    titles = reading_order(source.parent)
    for before, after in itertools.pairwise(titles):
        if after == source.stem:
            links.insert(0, f"[← {titles[before]}]({before}.md)")
        if before == source.stem:
            links.append(f"[{titles[after]} →]({after}.md)")
    return " · ".join(links)


def cells(source):
    notebook = jupytext.reads(source.read_text(encoding="utf-8"), fmt="py:percent")
    return [cell for cell in notebook.cells if cell.source.strip()]


def for_github(markdown):
    """Jupyter's Markdown as GitHub's, for a page that lies one folder below its source.

    GitHub reads `\\,` and `_` between plain dollars as Markdown, but leaves fenced maths alone.
    """

    def tex(text):
        return text.strip().replace(r"\operatorname", r"\mathrm")  # GitHub refuses that macro

    def convert(piece):
        if piece["display"]:
            indent = piece["indent"]
            return f"\n{indent}```math\n{indent}{tex(piece['display'])}\n{indent}```\n"
        if piece["inline"]:
            return f"$`{' '.join(tex(piece['inline']).split())}`$"
        if piece["link"] and not re.match(r"#|\w+:", piece["link"]):
            tutorial = re.fullmatch(r"(\d\d_\w+)\.py(#.*)?", piece["link"])
            if tutorial:
                return f"]({tutorial[1]}.md{tutorial[2] or ''})"
            return f"](../{piece['link']})"
        return piece[0]

    return re.sub(r"\n{3,}", "\n\n", PIECES.sub(convert, markdown)).strip("\n")


def render(source, run=lambda code: []):
    """The page of a tutorial. `run` takes a cell's code, and returns its output as Markdown."""
    blocks = [f"<!-- Written by build.py from {source.name}. Edit that file, not this one. -->"]
    for cell in cells(source):
        if cell.cell_type == "markdown":
            blocks.append(for_github(cell.source))
        elif cell.cell_type == "code":
            blocks.append(f"```python\n{cell.source.strip()}\n```")
            if output := run(cell.source):
                blocks += [OPEN, *output, CLOSE]
    blocks.append(footer(source))
    return "\n\n".join(blocks) + "\n"


def save_gif(animation, path):
    """Write an animation with a few colours, the same in every frame, which keeps it small."""
    path.parent.mkdir(parents=True, exist_ok=True)
    animation.save(path, writer=PillowWriter(fps=GIF_FPS), dpi=DPI)
    with Image.open(path) as gif:
        frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(gif)]
    palette = frames[len(frames) // 2].quantize(GIF_COLOURS, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(path, save_all=True, append_images=rest, duration=1000 / GIF_FPS, loop=0)


class Runner:
    """Runs one tutorial's cells in turn, as a notebook would, and keeps what they show."""

    def __init__(self, source, folder):
        self.source, self.folder = source, folder
        self.module = types.ModuleType(f"tutorial_{source.stem}")
        self.printed, self.output, self.images, self.count = io.StringIO(), [], [], 0

    def __call__(self, code):
        self.output = []
        with (
            contextlib.redirect_stdout(self.printed),
            mock.patch.object(course, "show", self.show),
            mock.patch.object(plt, "show", self.show_open_figures),
        ):
            value = self.execute(code)
            if value is not None and not isinstance(value, Figure):
                print(repr(value))
        self.show_open_figures()
        return self.output

    def execute(self, code):
        """Run a cell, and return the value of its last line if that is an expression."""
        self.count += 1
        name = f"<{self.source.name}, code cell {self.count}>"
        # With its lines on record, a cell shows up in tracebacks and in Hypothesis's reports.
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
        sys.modules[self.module.__name__] = self.module
        tree = ast.parse(code)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, name, "exec"), vars(self.module))
        return last and eval(compile(ast.Expression(last.value), name, "eval"), vars(self.module))

    def show(self, figure, description=""):
        self.flush()
        animated = isinstance(figure, Animation)
        name = f"{self.source.stem}_{len(self.images) + 1}.{'gif' if animated else 'png'}"
        if animated:
            save_gif(figure, self.folder / name)
        else:
            if faults := legibility.faults(figure):
                raise ValueError(f"{name} is hard to read. " + "; ".join(faults))
            plots.save(figure, self.folder / name, dpi=DPI)
        self.images.append(name)
        self.output.append(f"![{description or f'Figure {len(self.images)}'}](figures/{name})")

    def show_open_figures(self, **_):
        self.flush()
        for number in plt.get_fignums():
            self.show(plt.figure(number))

    def flush(self):
        lines = self.printed.getvalue().strip("\n").splitlines()
        if lines:
            self.output.append("\n".join(["```text", *map(str.rstrip, lines), "```"]))
        self.printed.seek(0)
        self.printed.truncate()


def build(source):
    """Run a tutorial, and write its page and figures."""
    page = page_of(source)
    runner = Runner(source, page.parent / "figures")
    with plt.rc_context():
        text = render(source, runner)
    page.parent.mkdir(exist_ok=True)
    page.write_text(text, encoding="utf-8")
    for image in runner.folder.glob(f"{source.stem}_*"):
        if image.name not in runner.images:
            image.unlink()


def fault(source):
    """Why a tutorial's page is out of date, or None if it is current."""
    page = page_of(source)
    if not page.exists():
        return "it does not exist"
    text = page.read_text(encoding="utf-8")
    if OUTPUT.sub("", text) != render(source):
        return f"its text or code differs from {source.name}"
    for image in re.findall(r"\]\((figures/[^)]+)\)", text):
        if not (page.parent / image).exists():
            return f"{image} is missing"
    return None


def main(arguments=None, folder=HERE):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("numbers", nargs="*", type=int, metavar="NN", help="default: all")
    parser.add_argument("--check", action="store_true", help="exit with 1 if a page is out of date")
    options = parser.parse_args(arguments)
    found = {int(source.name[:2]): source for source in sources(folder)}
    if unknown := set(options.numbers) - set(found):
        parser.error(f"there is no tutorial {min(unknown)}: choose from {sorted(found)}")

    status = 0
    for number in options.numbers or found:
        source = found[number]
        if not options.check:
            build(source)
        if why := fault(source):
            status = 1
            why = f"is out of date: {why}. Run python tutorials/build.py {number:02}"
        print(f"pages/{page_of(source).name} {why or 'is current'}")
    return status


if __name__ == "__main__":
    sys.exit(main())
