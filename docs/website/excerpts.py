"""The text of every page, for the excerpts under search hits. See static/search.js.

Sphinx would fetch each hit's page for that, which a site that is opened as a file may not do.
"""

import json
import re
from html.parser import HTMLParser

BLOCKS = {"p", "pre", "li", "td", "th", "dt", "dd", "div", "h1", "h2", "h3", "h4"}


class _Sections(HTMLParser):
    """The article's text, as pairs of an anchor and the words from there to the next anchor."""

    def __init__(self, html):
        super().__init__()
        self.sections, self.silent = [["", ""]], None
        article = re.search(r"<article.*</article>", html, re.DOTALL)
        self.feed(article[0] if article else "")

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        classes = (attributes.get("class") or "").split()
        if tag in ("section", "dt") and attributes.get("id"):
            self.sections.append([attributes["id"], ""])
        unread = tag in ("script", "svg", "button", "h1") or {"headerlink", "live-help"} & {
            *classes
        }
        if unread and not self.silent:
            self.silent = tag

    def handle_endtag(self, tag):
        self.silent = None if tag == self.silent else self.silent
        self.sections[-1][1] += " " * (tag in BLOCKS)

    def handle_data(self, data):
        if not self.silent:
            formula = re.fullmatch(r"\s*\\[(\[](.*)\\[)\]]\s*", data, re.DOTALL)
            if formula:  # a short formula reads well as it is typed, and LaTeX does not
                data = "…" if re.search(r"[\\{]", formula[1]) else formula[1]
            self.sections[-1][1] += data


def write(folder):
    texts = {}
    for path in sorted(folder.rglob("*.html")):
        html = path.read_text(encoding="utf-8")
        if 'id="L-1"' not in html:  # a file of source code is never a hit
            sections = ((at, " ".join(text.split())) for at, text in _Sections(html).sections)
            texts[path.relative_to(folder).as_posix()] = [pair for pair in sections if pair[1]]
    script = f"const PAGE_TEXTS = {json.dumps(texts, ensure_ascii=False)};\n"
    (folder / "_static" / "texts.js").write_text(script, encoding="utf-8")
