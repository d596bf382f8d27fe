"""From the repository's Markdown, which is written for GitHub, to Sphinx's source folder.

Pages keep their paths. A link to a source file or a folder leads to a page that shows it.
"""

import functools
import hashlib
import posixpath
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from website import api, definitions, downloads, live, movable, notebooks, practice

PIECES = re.compile(
    r"(?P<code>^ *```.*?^ *```)"
    r"|\$`(?P<maths>[^`]+)`\$"
    r"|(?P<span>`[^`]+`)"
    r"|(?P<image>!?)\[(?P<text>(?:[^\[\]`]|`[^`]+`)*)\]\((?P<link>[^)\s]+)\)"
    r"|<!-- movable: (?P<movable>\w+) -->",
    re.DOTALL | re.MULTILINE,
)
LANGUAGES = {".py": "python", ".toml": "toml", ".txt": "text", ".csv": "text", "": "text"}
ORPHAN = "---\norphan: true\nnosearch: true\n---\n"  # in no menu, and in no search result
WITHHELD = "tutorials/solutions"  # so that a lecturer can publish the site
EQUATIONS = "docs/equations.md"  # where a name with a dot in it is one of minigcn's
ASSIGNMENT, BLANK = "tutorials/assignment/README.md", "tutorials/assignment/my_gcn.py"
LAYER, PLAYGROUND = "docs/website/layer.md", "docs/website/playground.md"
GET_CODE = "{download}`Download minigcn with its course </downloads/minigcn.zip>`"
INSTALL = f"{GET_CODE}, unzip it, and run `pip install .` in its folder."
GET_ASSIGNMENT = (
    "{download}`Download the assignment with its checks </downloads/assignment.zip>`, unzip it, "
    "and run `python check.py` in its folder. There, `python grade.py FOLDER` grades a folder of "
    f"submissions. Both need the library. {INSTALL}"
)


class Site:
    def __init__(self, root, folder):
        self.root, self.folder, self.faults, self.done = root, folder, [], set()
        self.tests = definitions.of_tests(root)
        self.reference = api.addresses()
        checks = downloads.zipped(downloads.checks(root) | downloads.assignment_files(root))
        self.version = hashlib.sha256(checks).hexdigest()[:12]

    def save(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def copy(self, name):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.root / name, self.folder / name)

    def page(self, name, ending="", heading="", start="", text=None):
        """Write the page of the file `name`, or of `text`, with `heading` under its title."""
        self.done.add(name)
        text = PIECES.sub(lambda piece: self.convert(piece, name), text or self.read(name))
        text = re.sub(
            r"^# .*\n", lambda title: f"{title[0]}\n{heading}\n", text, count=1, flags=re.M
        )
        self.save(page_name(name), f"{start}{text}\n{ending}")

    def line(self, page, path, number):
        """The address of a line of a source file, from the page whose file is `page`."""
        target = self.publish(path).removesuffix(".md")
        return f"{posixpath.relpath(target, posixpath.dirname(page) or '.')}.html#L-{number}"

    def convert(self, piece, page):
        if name := (piece["span"] or "").strip("`"):
            dotted = page == EQUATIONS and re.fullmatch(r"\w+(\.\w+)+", name)
            if place := definitions.of_name(name) if dotted else self.tests.get(name):
                return f'<a href="{self.line(page_name(page), *place)}">{piece[0]}</a>'
            line = piece.string[piece.string.rfind("\n", 0, piece.start()) + 1 :]
            if (address := api.address(name, self.reference)) and not line.startswith("#"):
                up = "../" * page_name(page).count("/")
                return f'<a href="{up}{address}">{piece[0]}</a>'
        if piece["maths"]:
            return f"{{math}}`{piece['maths']}`"
        if piece["movable"]:
            return f"```{{raw}} html\n{movable.FIGURES[piece['movable']]()}\n```"
        if not piece["link"] or re.match(r"#|\w+:", piece["link"]):
            return piece[0]
        path, _, anchor = piece["link"].partition("#")
        target = posixpath.normpath(posixpath.join(posixpath.dirname(page), unquote(path)))
        if f"{target}/".startswith(f"{WITHHELD}/"):
            return piece["text"]
        if target.startswith(("..", "/")) or not (self.root / target).exists():
            self.faults.append(f"{page}: the link to {piece['link']} leads nowhere")
            return piece["text"]
        if page.startswith("tutorials/exercises/"):  # a tutorial is read as its page
            target = re.sub(r"^tutorials/(\d\d_\w+)\.py$", r"tutorials/pages/\1.md", target)
        anchor = f"#{anchor}" if anchor and target.endswith(".md") else ""
        return f"{piece['image']}[{piece['text']}](/{self.publish(target)}{anchor})"

    def publish(self, name):
        """Put a file or a folder on the site, and return the path that a link to it should have."""
        path = self.root / name
        if path.suffix == ".md":
            if name not in self.done:
                self.page(name, start=ORPHAN)
            return page_name(name)
        if path.is_file() and path.suffix not in LANGUAGES:
            self.copy(name)
            return name
        shown = page_name(name)
        if name not in self.done:
            self.done.add(name)
            self.save(shown, f"{ORPHAN}# `{name}`\n\n{self.contents(name)}\n")
        return shown

    def contents(self, name):
        path = self.root / name
        if path.is_dir():
            inside = sorted(f"{name}/{p.name}" for p in path.iterdir() if p.name[:2] != "__")
            inside = [n for n in inside if n != WITHHELD and not Path(n).name.startswith(".")]
            return "\n".join(f"- [`{Path(n).name}`](/{self.publish(n)})" for n in inside)
        self.copy(name)
        lexer = get_lexer_by_name(LANGUAGES[path.suffix], stripnl=False)
        lines = HtmlFormatter(linespans="L", cssclass="highlight source")
        html = pygments.highlight(self.read(name), lexer, lines)
        offer = f"{{download}}`Download this file </{name}>` · {GET_CODE}"
        if name.startswith("tutorials/assignment/"):  # none of its files runs without the others
            offer = GET_ASSIGNMENT
        elif re.match(r"tutorials/\d\d_", name):  # a tutorial's script needs course.py beside it
            offer = GET_CODE
        return offer + "\n\n" + practice.raw(html.replace("\n", "&#10;").replace("`", "&#96;"))

    def exercise(self, name, needs):
        """A page for a file of exercises. `needs` is as for `practice.markdown`."""
        file, number = Path(name).name, number_of(name)
        parts = practice.exercise_parts(self.read(name), number)
        with_checks = functools.partial(downloads.with_checks, self.root, number)
        self.save(script := f"downloads/{file}", whole := with_checks(self.read(name)))
        self.save(notebook := script.removesuffix(".py") + ".ipynb", notebooks.exercise(whole))
        offer = (
            f"To work on your computer, download these exercises as "
            f"{{download}}`a file </{script}>` or {{download}}`a notebook </{notebook}>`. "
            f"Each holds its checks, which need the library. {INSTALL}\n"
        )
        if needs is not None:
            offer = f"{practice.tools(file, parts, self.version, with_checks)}\n\n{offer}"
        first = next(part for part in parts if part.kind == "prose")
        # The file's own instructions are for an editor, and the page has its own.
        first.shown = re.sub(r"(?s)\s*Replace each `raise.*?(?=\n\n|$)", "", first.shown)
        first.shown += f"\n\nReplace each `raise NotImplementedError` with your code.\n\n{offer}"
        self.page(name, text=practice.markdown(parts, needs))

    def assignment(self, is_live):
        """A page for the assignment's blank file."""
        parts = practice.assignment_parts(self.read(BLANK))
        last = practice.Part("", "file", task={"all": True})
        blocks = [
            "# The assignment's ten stages",
            "Read [the assignment](README.md) first. Then replace each `raise NotImplementedError` "
            "with your code. A stage may call the functions of the stages above it.",
            practice.tools("my_gcn.py", [*parts, last], self.version) * is_live,
            f"To work on your computer: {GET_ASSIGNMENT}",
            practice.markdown(parts, {} if is_live else None),
        ]
        if is_live:
            blocks += [
                "## Train your model",
                "When all ten stages pass, your own code trains beside minigcn's.",
                practice.editor(len(parts), "all stages", button="Check all, and train"),
            ]
        self.page(BLANK, text="\n\n".join(blocks))

    def layer(self):
        """The page that checks any layer."""
        words, code = re.fullmatch(r"(.*)```python\n(.*)\n```\n", self.read(LAYER), re.S).groups()
        with_checks = functools.partial(downloads.with_checks, self.root, None)
        tools = practice.tools("layer.py", practice.layer_parts(code), self.version, with_checks)
        self.page(LAYER, text="\n\n".join([words, practice.editor(1, "your layer", code), tools]))

    def needs(self, exercises):
        """What each exercise needs that the page lacks, as `live.needs` gives it."""
        answers = self.root.glob(f"{WITHHELD}/solution_[0-9][0-9]_*.py")
        names = [*exercises, *(path.relative_to(self.root).as_posix() for path in answers)]
        files = [(number_of(n), practice.exercise_parts(self.read(n), number_of(n))) for n in names]
        return live.needs(self.root, files)


def number_of(name):
    """The two digits in the file name of a tutorial, its exercises or their answers, or None."""
    number = re.search(r"(\d\d)_", Path(name).name)
    return number and number[1]


def page_name(name):
    if name == "README.md":
        return "index.md"
    if name in (LAYER, PLAYGROUND):
        return name.replace("website/", "")
    return name if name.endswith(".md") else f"source/{name}.md"


def menu(names, caption=""):
    entries = "\n".join(f"/{name.removesuffix('.md').removesuffix('.rst')}" for name in names)
    caption = caption and f":caption: {caption}\n"
    return f"\n```{{toctree}}\n:hidden:\n{caption}\n{entries}\n```\n" if names else ""


def in_order_of(index, folder, names):
    """`names` as the Markdown `index`, in `folder`, lists them. Those that it omits come last.

    A link in a table counts ahead of one in a sentence, which may only be looking forward.
    """

    def place(name):
        link = rf"\]\({re.escape(posixpath.relpath(name, folder))}[)#]"
        found = re.search(rf"(?m)^\|.*?({link})", index) or re.search(f"({link})", index)
        return found.start(1) if found else len(index)

    return sorted(names, key=place)


def write(root, folder, is_live=False):
    """Fill `folder` from the repository at `root`. Returns a line for each link to nowhere."""
    site = Site(root, folder)

    def found(*patterns):
        return list(downloads.files(root, *patterns))

    index, exercises = found("tutorials/README.md"), found("tutorials/exercises/exercise_*.py")
    course = [
        n for n in found("tutorials/pages/*.md", "tutorials/*.md", ASSIGNMENT) if n not in index
    ]
    course = index + in_order_of("".join(map(site.read, index)), "tutorials", course)
    manual = in_order_of(site.read("README.md"), ".", found("docs/*.md", "data/README.md"))
    manual += found("CHANGELOG.md")
    site.done |= {"README.md", *course, *manual, *exercises, BLANK}
    site.save("downloads/minigcn.zip", downloads.code(root))
    site.save("downloads/assignment.zip", downloads.assignment(root))

    needs = site.needs(exercises) if is_live else {}
    for name in exercises:
        site.exercise(name, needs.get(number_of(name), {}) if is_live else None)
    for name in course + manual:
        heading, below = f"{GET_CODE}\n" * (name in index), []
        if name.startswith("tutorials/pages/") and number_of(name):
            notebook = f"notebooks/{Path(name).stem}.ipynb"
            site.save(notebook, notebooks.convert(root / "tutorials" / f"{Path(name).stem}.py"))
            below = [page_name(e) for e in exercises if number_of(e) == number_of(name)]
            heading = f"{{download}}`Download this tutorial as a notebook </{notebook}>`"
            heading += "".join(f" · [Its exercises](/{page})" for page in below) + "\n"
        if name == ASSIGNMENT:
            site.assignment(is_live)
            below = [page_name(BLANK)]
            here = f"**[Write and check the ten stages in your browser.](/{below[0]})**\n\n"
            heading = f"{here * is_live}{GET_ASSIGNMENT}\n"
        if name == "docs/gradcheck.md" and is_live:
            heading = f"**[Check a layer of your own, in your browser.](/{page_name(LAYER)})**\n"
        site.page(name, menu(below), heading)
    reference = api.pages(functools.partial(site.line, "api/page"))
    for name, text in reference.items():
        site.save(name, text)
    heading = f"{GET_CODE}\n"
    if is_live:
        site.layer()
        site.page(PLAYGROUND)
        course = [page_name(PLAYGROUND), *course, page_name(LAYER)]
        heading = (
            f"With nothing to install: **[watch a network learn its graph](/{course[0]})**, "
            f"[try the first exercises](/{page_name(exercises[0])}), or "
            f"[check a layer of your own](/{page_name(LAYER)}). {heading}"
        )
    menus = menu(course, "Course") + menu(manual, "Manual") + menu(reference, "API")
    site.page("README.md", menus, heading)
    return site.faults
