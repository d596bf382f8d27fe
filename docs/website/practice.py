"""The exercises and the assignment as pages. With --live, each blank is an editor.

A file is cut into parts which, joined again, are the file. static/live.js gets the parts as JSON,
and uses them both to run the reader's work and to download it.
"""

import ast
import json
import re
from dataclasses import dataclass, field
from html import escape


@dataclass
class Part:
    text: str
    kind: str  # "prose", "code", "file" for lines that are not shown, or "download" if not even run
    shown: str = ""  # prose, as Markdown
    task: dict = field(default_factory=dict)  # what its Check button asks of browser.py


def code_parts(text, task=None):
    """The code, apart from the empty lines around it."""
    before, code, after = re.fullmatch(r"(\n*)(.*?)(\n*)", text, re.DOTALL).groups()
    return [Part(before, "file"), Part(code, "code", task=task or {}), Part(after, "file")]


def exercise_parts(text, number):
    """The cells of a file in Jupytext's percent format."""
    last = [node for node in ast.parse(text).body if ast.unparse(node).startswith("check(")]
    checked = {ast.unparse(name) for node in last for name in node.value.args[1:]}
    first, *pieces = re.split(r"(?m)^(# %%.*\n)", text)
    parts = [Part(first, "file")]
    for mark, cell in zip(pieces[::2], pieces[1::2], strict=True):
        parts.append(Part(mark, "file"))
        if "[markdown]" in mark:
            parts.append(Part(cell, "prose", re.sub(r"(?m)^# ?", "", cell).strip()))
        elif re.search(r"(?m)^check\(", cell):
            parts.append(Part(cell, "download"))
        else:
            names = [getattr(node, "name", None) for node in ast.parse(cell).body]
            names = [name for name in names if name in checked]
            parts += code_parts(cell, names and {"tutorial": int(number), "names": names})
    return parts


def assignment_parts(text):
    """my_gcn.py, cut at each comment that starts with "Stage"."""
    first, *pieces = re.split(r"(?m)^(# Stages? \d.*\n(?:# .*\n)*)", text)
    docstring, imports = re.fullmatch(r'(""".*?""")(.*)', first, re.DOTALL).groups()
    sizes = docstring.strip('"\n').split("\n\n")[-1]
    parts = [Part(docstring, "prose", sizes), *code_parts(imports)]
    for comment, code in zip(pieces[::2], pieces[1::2], strict=True):
        words = " ".join(line.removeprefix("# ") for line in comment.splitlines())
        if stage := re.fullmatch(r"Stage (\d+)(: [^.(]*)\.?(.*)", words):
            rest = re.sub(
                r"^\((.*)\)$", lambda m: f"({m[1][0].upper()}{m[1][1:]}.)", stage[3].strip()
            )
            parts.append(Part(comment, "prose", f"## Stage {stage[1]}{stage[2]}\n\n{rest}"))
            parts += code_parts(code, {"stage": int(stage[1])})
        else:
            parts += [Part(comment, "prose", words), Part(code, "file")]
    return parts


def layer_parts(code):
    """The checker's page. The lines that are only downloaded do what its Check button does."""
    start = "from checks.layers import Recorder\n\n_recorder = Recorder(globals())\n\n"
    end = "\n\nraise SystemExit(0 if _recorder.conclude() else 1)\n"
    return [
        Part(start, "download"),
        Part(code, "code", task={"layer": True}),
        Part(end, "download"),
    ]


def label(task):
    return ", ".join(task["names"]) if "names" in task else f"stage {task.get('stage')}"


def raw(html):
    return f"```{{raw}} html\n{html}\n```"


def editor(index, name, code=None, button="Check"):
    """An editor with its buttons and its output. Without `code`, there is no box to write in."""
    box = reset = ""
    if code is not None:
        lines = escape(code).replace("\n", "&#10;").replace("`", "&#96;")
        box = f'<textarea aria-label="Your code for {escape(name)}">{lines}</textarea>'
        reset = '<button type="button" class="reset">Start again</button>'
    return raw(
        f'<div class="live" data-part="{index}" data-name="{escape(name)}">{box}'
        f'<div class="buttons"><button type="button" class="check">{button}</button>'
        f'<button type="button" class="stop" disabled>Stop</button>{reset}'
        '<progress hidden aria-label="Loading Python"></progress><span role="status"></span></div>'
        '<pre class="output" aria-live="polite" hidden></pre></div>'
    )


def markdown(parts, needs=None):
    """The page's text. `needs` says what the page lacks for each function. None: no editors."""
    blocks = []
    for index, part in enumerate(parts):
        if part.kind == "prose":
            display = r"(?ms)^\$\$\s*(.+?)\s*\$\$"
            blocks.append(re.sub(display, lambda m: f"\n```math\n{m[1]}\n```\n", part.shown))
        elif part.kind == "code" and part.text:
            names = part.task.get("names", ())
            lacking = sorted({one for name in names for one in (needs or {}).get(name, ())})
            if part.task and needs is not None and not lacking:
                blocks.append(editor(index, label(part.task), part.text))
                continue
            shown = re.sub(r"  # noqa.*", "", part.text)
            blocks.append(f"```python\n{shown}\n```")
            if lacking:
                blocks.append(
                    f"```{{note}}\nThis exercise needs {' and '.join(lacking)}, which Python in "
                    "the page does not have. Download the file to check it on your computer.\n```"
                )
    return "\n\n".join(blocks)


def tools(name, parts, version, for_download=lambda text: text):
    """The parts as JSON, and the button that downloads them as the file `name`.

    `version` changes with the checks, so that the verdicts of other checks are not shown.
    """
    data = [
        {
            "text": for_download(part.text),
            "code": "" if part.kind == "download" else part.text,
            "task": part.task,
        }
        for part in parts
    ]
    text = json.dumps({"file": name, "version": version, "parts": data})
    text = text.replace("<", r"\u003c").replace("`", r"\u0060")
    return raw(
        f'<script type="application/json" id="live-parts">{text}</script>'
        '<div class="live-help"><p>Write in a box, and press Check or Ctrl+Enter. The first check '
        "loads Python into this page. Your code runs on your own device, and this browser keeps it "
        "for your next visit. Tab indents; to leave a box by keyboard, press Esc and then Tab.</p>"
        '<button type="button" id="live-download">Download my work</button></div>'
    )
