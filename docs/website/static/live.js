// The editors and their buttons. practice.py writes the page, and browser.py checks the code.
// Whatever the reader's code prints reaches the page as text, and never as HTML.
document.addEventListener("DOMContentLoaded", () => {
  const { file, version, parts } = JSON.parse(document.getElementById("live-parts").textContent);
  const boxes = [...document.querySelectorAll(".live")];
  const python = new Python();
  const verdicts = new Map(); // for a box: how its last check ended, and on what grounds
  let busy, place, scrolling; // the box that is being checked, and where its code has got to

  const say = (box, words) => (box.querySelector("[role=status]").textContent = words);
  const keyOf = (box) => `minigcn ${location.pathname} ${box.dataset.name}`;
  const codeOf = (part) => part.editor?.getValue() ?? part.code;

  function store(use) {
    try {
      return use(localStorage);
    } catch {
      document.querySelector(".live-help p").textContent =
        "This browser will not keep your work. Download it before you leave.";
    }
  }

  // All the code that a box's verdict rests on. A verdict is shown only while this is unchanged.
  // The whole file is run, so the boxes below count too, but for functions that nothing mentions.
  function grounds(box) {
    const end = Number(box.dataset.part) + 1;
    const used = parts.slice(0, end).map(codeOf);
    const unused = [];
    for (const part of parts.slice(end)) {
      for (const statement of codeOf(part).split(/^(?=[^\s#)\]}])/m)) {
        const given = part.code.includes(statement) && statement.match(/^(\w+) =/);
        const name = (given || statement.match(/^def (\w+)/))?.[1];
        if (name) unused.push({ name, statement });
        else if (statement.trim()) used.push(statement);
      }
    }
    for (let at = 0; at < used.length; at++) {
      const words = new Set(used[at].replace(/"""[^]*?"""|^\s*#.*/gm, "").match(/\w+/g));
      for (const other of unused.filter(({ name }) => words.has(name))) {
        used.push(other.statement);
        unused.splice(unused.indexOf(other), 1);
      }
    }
    return [version, ...used].join("\n");
  }

  function showVerdicts() {
    for (const box of boxes.filter((box) => box !== busy)) {
      const verdict = verdicts.get(box);
      const holds = verdict?.grounds === grounds(box);
      if (holds) box.dataset.state = verdict.state;
      else delete box.dataset.state;
      say(box, !verdict ? "" : holds ? verdict.words : "The code has changed. Check it again.");
      // Hints help with the next edit, so they stay. An "ok" that may no longer be true does not.
      const text = holds ? verdict.output : (verdict?.output.replace(/^ok {5}.*\n/gm, "") ?? "");
      const output = box.querySelector(".output");
      const shown = holds || verdict?.state !== "passed" ? text : "";
      if (output.textContent !== shown) {
        Object.assign(output, { textContent: "", hidden: true });
        if (shown) print(box, shown);
      }
    }
  }

  function setBusy(box) {
    [busy, place] = [box, null];
    for (const other of boxes) {
      other.querySelector(".check").disabled = Boolean(box);
      other.querySelector(".stop").disabled = other !== box;
      other.querySelector("progress").hidden = true;
    }
  }

  function finish(state, words) {
    const box = busy;
    const hadFocus = [document.body, box.querySelector(".stop")].includes(document.activeElement);
    const output = box.querySelector(".output").textContent;
    verdicts.set(box, { grounds: box.grounds, state, words, output });
    store((storage) => storage.setItem(`verdict ${keyOf(box)}`, JSON.stringify(verdicts.get(box))));
    setBusy(null);
    showVerdicts();
    if (hadFocus) box.querySelector(".check").focus({ preventScroll: true });
  }

  function print(box, text) {
    const output = box.querySelector(".output");
    output.hidden = false;
    // Sentences wrap, and the rows of a table, which have gaps between their columns, do not.
    for (const line of text.split(/(\n)/)) {
      const row = / {2,}\S.*? {2,}\S/.test(line.trim());
      output.append(row ? Object.assign(document.createElement("span"), { textContent: line }) : line);
    }
    // Scrolling lays the page out. Done for each of a loop's lines, that would freeze Stop.
    cancelAnimationFrame(scrolling);
    scrolling = requestAnimationFrame(() => (output.scrollTop = output.scrollHeight));
  }

  function hear(news) {
    const progress = busy.querySelector("progress");
    if ("loaded" in news) {
      say(busy, Python.loading(progress, news));
    } else if ("text" in news) {
      print(busy, news.text);
    } else {
      progress.hidden = true;
      busy.dataset.state = "running";
      place = news.at;
      say(busy, place ? `Still running, at ${place}…` : "Running…");
    }
  }

  async function check(box) {
    if (busy) return;
    if (location.protocol === "file:") return say(box, Python.needsServer);
    Object.assign(box.querySelector(".output"), { textContent: "", hidden: true });
    box.grounds = grounds(box);
    box.dataset.state = "loading";
    say(box, "Starting Python…");
    setBusy(box);
    const request = {
      task: parts[box.dataset.part].task,
      box: box.dataset.name,
      parts: parts.map((part) => [part.name ?? null, codeOf(part)]),
    };
    try {
      const passed = await python.ask("browser", request, hear);
      finish(passed ? "passed" : "failed", passed ? "Passed." : "Not yet.");
    } catch (error) {
      print(box, error.message);
      const what = box.dataset.state === "running" ? "crashed" : "could not be loaded";
      finish("failed", `Python ${what}. Press Check to start it afresh.`);
    }
  }

  function setUpEditor(box, textarea) {
    const blank = textarea.defaultValue;
    const editor = CodeMirror.fromTextArea(textarea, {
      mode: "python",
      theme: "site",
      lineNumbers: true,
      indentUnit: 4,
      matchBrackets: true,
      viewportMargin: Infinity,
      screenReaderLabel: textarea.getAttribute("aria-label"),
    });
    Object.assign(parts[box.dataset.part], { editor, name: box.dataset.name });

    const tab = () => editor.execCommand(editor.somethingSelected() ? "indentMore" : "insertSoftTab");
    const run = () => void check(box);
    editor.addKeyMap({ Tab: tab, "Shift-Tab": "indentLess", "Ctrl-Enter": run, "Cmd-Enter": run });
    let leaving = false; // after Esc, Tab is the browser's again
    editor.on("keydown", (_, event) => {
      event.codemirrorIgnore = leaving && event.key === "Tab";
      leaving = event.key === "Escape" || (leaving && event.key === "Shift");
    });

    editor.on("changes", () => {
      const [key, code] = [keyOf(box), editor.getValue()];
      store((storage) => (code === blank ? storage.removeItem(key) : storage.setItem(key, code)));
      showVerdicts();
    });
    box.querySelector(".reset").addEventListener("click", () => {
      if (editor.getValue() !== blank && confirm("Discard your code in this box?")) {
        editor.setValue(blank);
      }
    });
  }

  // A tutorial's number may change. Work that was saved under another number moves to this one.
  function adoptWork(storage) {
    const unnumbered = (key) => key.replace(/exercise_\d\d_/, "exercise_");
    for (const key of boxes.map(keyOf).filter((key) => storage.getItem(key) === null)) {
      const old = Object.keys(storage).find((other) => unnumbered(other) === unnumbered(key));
      if (!old) continue;
      storage.setItem(key, storage.getItem(old));
      storage.removeItem(old);
    }
  }

  // Show what the browser has kept, from an earlier visit or from another tab.
  function restore(storage) {
    for (const box of boxes) {
      const { editor, code } = parts[box.dataset.part];
      const kept = storage.getItem(keyOf(box)) ?? code;
      if (editor && editor.getValue() !== kept) editor.setValue(kept);
      verdicts.set(box, JSON.parse(storage.getItem(`verdict ${keyOf(box)}`)));
    }
    showVerdicts();
  }

  for (const box of boxes) {
    box.querySelector(".check").addEventListener("click", () => check(box));
    box.querySelector(".stop").addEventListener("click", () => {
      python.stop();
      finish("stopped", place ? `Stopped at ${place}.` : "Stopped.");
    });
    if (box.querySelector("textarea")) setUpEditor(box, box.querySelector("textarea"));
  }
  store(adoptWork);
  store(restore);
  for (const event of ["storage", "pageshow"]) addEventListener(event, () => store(restore));

  document.getElementById("live-download").addEventListener("click", () => {
    const whole = parts.map((part) => part.editor?.getValue() ?? part.text).join("");
    const future = /^from __future__ .*\n/gm; // Python wants these lines first
    const text = (whole.match(future) ?? []).join("") + whole.replace(future, "");
    const href = URL.createObjectURL(new Blob([text], { type: "text/x-python" }));
    Object.assign(document.createElement("a"), { href, download: file }).click();
  });
});
