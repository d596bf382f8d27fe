"""Build the site: the course, the manual and the API reference, to be read offline or served.

python docs/build.py --out DIR          offline; then open DIR/index.html
python docs/build.py --out DIR --live   adds Python to the site, so that code runs in the page

It needs `pip install ".[docs]"`. It runs no tutorial: their output comes from tutorials/pages/.
It exits with 1 if a link is broken, or if a page would load anything from another host.
docs/development.md says more.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
MARK = ".minigcn-site"  # only a folder with this file in it is ever replaced


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--live", action="store_true", help="add Python, fetched by npm and pip")
    options = parser.parse_args(arguments)
    out = options.out
    if out.exists() and not (out / MARK).exists() and (out.is_file() or any(out.iterdir())):
        parser.error(f"{out} holds something other than this site: choose a new or empty folder")
    try:
        from sphinx.cmd.build import build_main
        from website import excerpts, links, live, sources
    except ImportError as error:
        parser.error(f'{error}. In the repository, run: pip install ".[docs]"')

    with tempfile.TemporaryDirectory() as folder:
        source, html = Path(folder, "source"), Path(folder, "html")
        try:
            if options.live:
                live.install(HERE.parent, html / "_live")
            faults = sources.write(HERE.parent, source, options.live)
        except (live.Unavailable, OSError) as error:
            parser.error(str(error))
        flags = ["-q", "-W", "--keep-going", "-c", HERE / "website", "-d", Path(folder, "cache")]
        if build_main([str(word) for word in (*flags, source, html)]):
            faults.append("Sphinx gave the warnings above")
        excerpts.write(html)
        faults += links.faults(html)
        if faults:
            print(*faults, f"{out} was left as it was.", sep="\n", file=sys.stderr)
            return 1
        (html / MARK).touch()
        (html / ".nojekyll").touch()  # or GitHub Pages drops the folders that start with _
        try:
            for old in out.glob("*"):
                shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
            shutil.copytree(html, out, dirs_exist_ok=True)
        except OSError as error:
            parser.error(f"cannot write {out}: {error}")
    if options.live:
        print(
            f"Run `python -m http.server --bind localhost -d {out}`, and open the address it prints"
        )
    else:
        print(f"Open {out / 'index.html'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
