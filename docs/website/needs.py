"""Which exercises need a library that the page lacks? This script finds out by checking them.

It reads a JSON list of requests for browser.run on stdin, and prints what each one lacked. It is a
process of its own because it hides every installed library that the page will not have.
"""

import json
import sys

OURS = ("minigcn", "checks", "loading", "browser")
PRESENT = {"numpy", "array_api_compat", *OURS, *sys.stdlib_module_names}


class AsInThePage:
    def find_spec(self, name, path=None, target=None):
        # Some of Python's own modules, such as _sysconfigdata, are in no list.
        if path is None and name not in PRESENT and not name.startswith("_"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


if __name__ == "__main__":
    sys.meta_path.insert(0, AsInThePage())
    import browser

    found, output = [], []
    for request in json.load(sys.stdin):
        output.clear()
        browser.run(request, lambda kind, text: output.append(text))
        found.append(browser.lacking("".join(output)))
    print(json.dumps(found))
