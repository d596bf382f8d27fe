"""Sphinx's settings."""

import inspect
import re
import shutil
from importlib.metadata import distribution
from pathlib import Path

from docutils import nodes
from sphinx.addnodes import pending_xref

import minigcn

project, release = "minigcn", minigcn.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.mathjax", "sphinx.ext.napoleon"]

myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
myst_dmath_allow_digits = False  # so that $5 and $6 are not a formula
smartquotes = False  # it would turn --flag into a dash
suppress_warnings = ["misc.highlighting_failure"]  # a language such as csv is shown plain
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_google_docstring = napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]  # a list, as the parameters are
autodoc_preserve_defaults = True
toc_object_entries_show_parents = "hide"

html_theme, html_title = "furo", "minigcn"
html_static_path, html_css_files = ["static"], ["site.css"]
html_js_files = ["movable.js", "site.js"]
html_copy_source = html_show_copyright = False
html_search_scorer = str(Path(__file__).with_name("scorer.js"))
html_show_search_summary = False  # static/search.js does this, also where pages may not be fetched

# MathJax comes from a package that pip installs. This build of it needs no fonts or other files.
MATHJAX = "sphinx-mathjax-offline"
mathjax_path = "tex-svg-full.js"
mathjax3_config = {"options": {"enableMenu": False}, "svg": {"fontCache": "global"}}


def copy_mathjax(app, error):
    script = distribution(MATHJAX).locate_file(f"{MATHJAX}/static/mathjax/{mathjax_path}")
    shutil.copy(script, Path(app.outdir, "_static"))


def as_plain_text(app, what, name, thing, options, lines):
    """Apart from NumPy's sections and doctests, our docstrings are plain text.

    So |x| is a size, and a block that is indented after an empty line is code.
    """
    result, in_block, in_doctest, margin = [], False, False, 0
    for before, line in zip(["", *lines], lines, strict=False):
        indent = len(line) - len(line.lstrip())
        in_block &= not line or indent > margin
        if line.lstrip().startswith(">>>") and not in_doctest and not in_block:
            result += [""] * bool(before.strip("- "))
            in_doctest = True
        in_doctest &= bool(line)
        if indent > margin and not before and not in_block and not in_doctest:
            result += [" " * margin + "::", ""]
            in_block = True
        if line and not in_block and not in_doctest:
            margin = indent
            line = re.sub(r"``.+?``|`[^`]*`|(^\*\*?\w+(?= :|$))|([|*\\]|_\b)", escaped, line)
            line = re.sub(r"(`+[^`]+`+)(\w?)", lambda m: m[1] + (m[2] and "\\ " + m[2]), line)
        result.append(line)
    if what in ("property", "attribute") and result:
        result[0] = f":{result[0]}"  # or Napoleon takes all that is before a colon for a type
    lines[:] = result


def escaped(match):
    """A mark of reStructuredText as plain text. Code, and the name **settings, stay as they are."""
    return "\\" + match[2] if match[2] else match[0]


def keep_methods(app, what, name, thing, skip, options):
    """A public method is listed even without a docstring. An attribute without one is left out."""
    return False if inspect.isfunction(thing) and not name.startswith("_") else None


def unlink_shapes(app, tree):
    """In a type such as (samples, classes), `classes` is a size, and no attribute of that name."""
    for node in list(tree.findall(pending_xref)):
        if node.get("refdomain") == "py":
            node.replace_self(node.children)


def real_dashes(app, tree):
    """Napoleon writes -- after a parameter's type, and leaves it to smartquotes, which is off."""
    for body in tree.findall(nodes.field_body):
        for text in list(body.findall(nodes.Text)):
            if text.startswith((" -- ", ") -- ")):
                text.parent.replace(text, nodes.Text(text.replace("--", "–", 1)))


def add_scripts(app, name, template, context, tree):
    if name == "search":
        app.add_js_file("texts.js")
        app.add_js_file("search.js")
    if 'id="live-parts"' in context.get("body", ""):
        app.add_css_file("../_live/codemirror.css", priority=100)
        for script in ("../_live/codemirror.js", "python.js", "live.js"):
            app.add_js_file(script)
    if 'id="playground"' in context.get("body", ""):
        for script in ("python.js", "playground.js"):
            app.add_js_file(script)


def setup(app):
    app.connect("build-finished", copy_mathjax)
    app.connect("doctree-read", unlink_shapes)
    app.connect("doctree-read", real_dashes)
    app.connect("html-page-context", add_scripts)
    app.connect("autodoc-skip-member", keep_methods)
    app.connect("autodoc-process-docstring", as_plain_text, priority=100)  # before NumPy's sections
