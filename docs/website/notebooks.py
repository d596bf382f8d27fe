"""A tutorial as a notebook that runs in any folder, wherever minigcn is installed."""

import re

import jupytext
from nbformat.v4 import new_markdown_cell

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
DATA = re.compile(r"\]\(\.\./data/README\.md[^)]*\)")
SHOW = '''# %% [markdown]
# This notebook needs minigcn. In its repository, run `pip install ".[tutorials]"`.

# %%
import matplotlib.pyplot as plt
from IPython.display import HTML, display


def show(figure, description=""):
    """Display a figure or an animation."""
    display(HTML(figure.to_jshtml()) if hasattr(figure, "to_jshtml") else figure)
    plt.close("all")


'''


def convert(source):
    """The .ipynb text for a tutorial's .py file."""
    text = source.read_text(encoding="utf-8").replace("from course import show\n", "")
    notebook = jupytext.reads(SHOW + DATA.sub("](#Where-to-get-the-data)", text), fmt="py:percent")
    if DATA.search(text):  # the page that says where the data are goes along
        page = (source.parents[1] / "data" / "README.md").read_text(encoding="utf-8")
        page = re.sub(r"\A# .*", "# Where to get the data", page)
        notebook.cells.append(new_markdown_cell(page))
    notebook.cells.insert(0, notebook.cells.pop(2))  # the title comes first
    return finished(notebook)


def exercise(text):
    """The .ipynb text for the text of a file of exercises."""
    return finished(jupytext.reads(text, fmt="py:percent"))


def finished(notebook):
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        if cell.cell_type == "markdown":  # the files that it links to are not beside it
            cell.source = re.sub(r"\[([^\[\]]+)\]\((?!\w+:|#Where-)[\w./#-]+\)", r"\1", cell.source)
    notebook.metadata = {"kernelspec": KERNEL}
    return jupytext.writes(notebook, fmt="ipynb")
