"""Open the course in JupyterLab, where a double click opens a tutorial as a notebook.

    python tutorials/start.py [options for `jupyter lab`]

Left to itself, Jupyter opens a .py file as text. The setting that changes this is given to this
one server, so your own Jupyter configuration stays as it is.
"""

import importlib.util
import json
import os
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
VIEWERS = {"python": "Jupytext Notebook", "markdown": "Markdown Preview"}


def main():
    if not all(map(importlib.util.find_spec, ("minigcn", "jupyterlab", "jupytext"))):
        sys.exit('First install the course. In the repository, run: pip install -e ".[tutorials]"')
    from jupyterlab.labapp import LabApp

    with tempfile.TemporaryDirectory() as folder:
        settings = {"@jupyterlab/docmanager-extension:plugin": {"defaultViewers": VIEWERS}}
        Path(folder, "overrides.json").write_text(json.dumps(settings))
        os.chdir(HERE)
        LabApp.launch_instance([f"--LabApp.app_settings_dir={folder}", *sys.argv[1:]])


if __name__ == "__main__":
    main()
