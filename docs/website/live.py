"""What runs in the page: Pyodide, NumPy, minigcn, the checks and an editor, all within the site.

npm and pip fetch the pinned files from whichever registry they are set up to use.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from website import downloads

HERE = Path(__file__).resolve().parent
NPM = ("npm", "pack", "--silent", "--ignore-scripts")
PIP = (sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary", ":all:")
WASM = ("--platform", "pyemscripten_2026_0_wasm32", "--python-version", "3.14")
PINNED = {  # each file, its SHA-256, and the command that fetches it
    "pyodide-314.0.8.tgz": (
        "9a52704e0ae5b07aaacb8e4fed9f1658e8024694a078695ea45ac79dee4cefcb",
        (*NPM, "pyodide@314.0.8"),
    ),
    "codemirror-5.65.21.tgz": (
        "b26d9d7ae0f42e34b44a8f7667d29a3ab0d3df88d0e79c0dad39dc03ba43f6dc",
        (*NPM, "codemirror@5.65.21"),
    ),
    "numpy-2.6.0-cp314-cp314-pyemscripten_2026_0_wasm32.whl": (
        "25d2d483a1f15de63ea4a840f2ba0995bcf6e752a51394d67d3460632022a7fc",
        (*PIP, *WASM, "numpy==2.6.0"),
    ),
    "array_api_compat-1.16.0-py3-none-any.whl": (
        "0464934d7d5f1e9b728b2e248da52400630b1fcb46b70073eab3c7ae084290aa",
        (*PIP, *WASM, "array-api-compat==1.16.0"),
    ),
}
RUNTIME = ("pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json")
SCRIPTS = ("pyodide.mjs", "pyodide.asm.mjs")
EDITOR = {  # each file of the site, and those of CodeMirror's that are joined to make it
    "codemirror.js": ("lib/codemirror.js", "mode/python/python.js", "addon/edit/matchbrackets.js"),
    "codemirror.css": ("lib/codemirror.css",),
    "codemirror-LICENSE.txt": ("LICENSE",),
}
NOTICE = """Pyodide is unchanged, and is under the Mozilla Public License 2.0. Its source is at
https://github.com/pyodide/pyodide. It includes CPython, under the Python Software Foundation
License. Each wheel holds its own licence.
"""


class Unavailable(Exception):
    """A pinned file could not be had."""


def cache_folder():
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "minigcn")
    return Path(os.environ.get("MINIGCN_CACHE") or usual)


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def fetch(name):
    """The path of a pinned file in the cache. It is downloaded if it is missing or damaged."""
    (expected, command), path = PINNED[name], cache_folder() / name
    if digest(path) == expected:
        return path
    if not (program := shutil.which(command[0])):
        raise Unavailable(
            f"--live needs {command[0]} to fetch {name}. Install Node.js, which has it"
        )
    print(f"Fetching {name}", file=sys.stderr)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        done = subprocess.run([program, *command[1:]], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise Unavailable(f"cannot fetch {name}: {done.stderr.strip()[-500:]}")
        if (found := digest(Path(folder, name))) != expected:
            raise Unavailable(f"{name} has the SHA-256 {found}, and not the pinned {expected}")
        Path(folder, name).replace(path)
    return path


def install(root, folder):
    """Write the editor, and all that static/worker.js loads, into `folder`."""
    folder.mkdir(parents=True)
    pyodide, editor, *wheels = map(fetch, PINNED)
    with tarfile.open(pyodide) as archive:
        for name in RUNTIME + SCRIPTS:
            (folder / name).write_bytes(archive.extractfile(f"package/{name}").read())
    with tarfile.open(editor) as archive:
        for name, pieces in EDITOR.items():
            contents = (archive.extractfile(f"package/{piece}").read() for piece in pieces)
            (folder / name).write_bytes(b"\n".join(contents))
    for wheel in wheels:
        shutil.copyfile(wheel, folder / wheel.name)
    ours = downloads.files(root, "minigcn/**/*.py")
    ours |= {name: HERE / name for name in ("browser.py", "playground.py")}
    ours = downloads.zipped(ours | downloads.checks(root) | downloads.assignment_files(root))
    # The name changes with the code, so that no browser keeps the checks of an older site.
    course = f"course-{hashlib.sha256(ours).hexdigest()[:12]}.zip"
    (folder / course).write_bytes(ours)
    archives = [*(wheel.name for wheel in wheels), course]
    size = sum((folder / name).stat().st_size for name in (*RUNTIME, *archives))
    (folder / "files.json").write_text(json.dumps({"archives": archives, "bytes": size}))
    (folder / "NOTICE.txt").write_text(NOTICE)


def needs(root, files):
    """By a tutorial's number and a function's name, the libraries that the page lacks for it.

    `files` holds pairs of a number and a file's parts. A worked answer shows more than a blank,
    since a check that stops at the blank never reaches a library that the rest of it would import.
    """
    keys, requests = [], []
    for number, parts in files:
        code = []
        for part in (part for part in parts if part.kind == "code"):
            code = [*code, (None, f"{part.text}\n")]
            for name in part.task.get("names", ()):
                keys.append((number, name))
                task = part.task | {"names": [name]}
                requests.append({"task": task, "box": name, "parts": code})
    folders = (root, root / "tutorials" / "exercises", root / "tutorials" / "assignment")
    done = subprocess.run(
        [sys.executable, HERE / "needs.py"],
        input=json.dumps(requests),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise Unavailable(f"the checks do not run with NumPy alone:\n{done.stderr[-1500:]}")
    found = {}
    for (number, name), lacking in zip(keys, json.loads(done.stdout), strict=True):
        found.setdefault(number, {}).setdefault(name, set()).update(lacking)
    return found
