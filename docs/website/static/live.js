// The editors and their buttons. practice.py writes the page, and worker.js runs the code.
// Whatever the reader's code prints reaches the page as text, and never as HTML.
const WORKER = new URL("worker.js", document.currentScript.src);

document.addEventListener("DOMContentLoaded", () => {
  const { file, parts } = JSON.parse(document.getElementById("live-parts").textContent);
  const boxes = [...document.querySelectorAll(".live")];
  let worker, busy; // Python, once it is asked for, and the box that it is checking
  let scrolling;

  const say = (box, words) => (box.querySelector("[role=status]").textContent = words);

  function setBusy(box) {
    busy = box;
    for (const other of boxes) {
      other.querySelector(".check").disabled = Boolean(box);
      other.querySelector(".stop").disabled = other !== box;
      other.querySelector("progress").hidden = true;
    }
  }

  function finish(state, words) {
    const box = busy;
    const hadFocus = [document.body, box.querySelector(".stop")].includes(document.activeElement);
    box.dataset.state = state;
    say(box, words);
    setBusy(null);
    if (hadFocus) box.querySelector(".check").focus({ preventScroll: true });
  }

  function stop(state, words) {
    worker.onmessage = worker.onerror = null;
    worker.terminate();
    worker = null;
    if (busy) finish(state, words);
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

  function hear({ data }) {
    if (!busy) return;
    const progress = busy.querySelector("progress");
    if ("loaded" in data) {
      const [loaded, all] = [data.loaded, data.bytes].map((bytes) => Math.round(bytes / 1e6));
      Object.assign(progress, { hidden: false, max: data.bytes, value: data.loaded });
      say(busy, loaded < all ? `Loading Python: ${loaded} of ${all} MB` : "Starting Python…");
    } else if (data.running) {
      progress.hidden = true;
      busy.dataset.state = "running";
      say(busy, "Running…");
    } else if ("text" in data) {
      print(busy, data.text);
    } else if ("passed" in data) {
      finish(data.passed ? "passed" : "failed", data.passed ? "Passed." : "Not yet.");
    } else {
      print(busy, data.failed);
      const what = busy.dataset.state === "running" ? "crashed" : "could not be loaded";
      stop("failed", `Python ${what}. Press Check to start it afresh.`);
    }
  }

  function check(box) {
    if (busy) return;
    if (location.protocol === "file:") {
      return say(box, "Python needs a web server. In the site's folder, run: python -m http.server");
    }
    Object.assign(box.querySelector(".output"), { textContent: "", hidden: true });
    box.dataset.state = "loading";
    say(box, "Starting Python…");
    setBusy(box);
    if (!worker) {
      worker = new Worker(WORKER, { type: "module" });
      worker.onmessage = hear;
      worker.onerror = (error) => hear({ data: { failed: error.message ?? "" } });
    }
    const above = parts.slice(0, Number(box.dataset.part) + 1);
    const cells = above.filter((part) => "code" in part);
    worker.postMessage({
      task: above.at(-1).task,
      cells: cells.map((part, at) => [part.name ?? `cell ${at + 1}`, part.editor?.value ?? part.code]),
    });
  }

  // This way of typing keeps the browser's own undo.
  const type = (text) => document.execCommand(text ? "insertText" : "delete", false, text);

  function indent(editor, outwards) {
    const { value, selectionStart: from, selectionEnd: to } = editor;
    if (!outwards && from === to) return type("    ");
    const start = value.slice(0, from).lastIndexOf("\n") + 1;
    const end = `${value}\n`.indexOf("\n", Math.max(from, to - 1));
    const lines = value.slice(start, end);
    const moved = outwards ? lines.replace(/^ {1,4}/gm, "") : lines.replace(/^(?=.)/gm, "    ");
    if (moved === lines) return;
    editor.setSelectionRange(start, end);
    type(moved);
    if (from !== to) editor.setSelectionRange(start, start + moved.length);
  }

  function setUpEditor(box, editor) {
    const key = `minigcn ${location.pathname} ${box.dataset.name}`;
    Object.assign(parts[box.dataset.part], { editor, name: box.dataset.name });
    const fit = () => {
      box.style.minHeight = `${box.offsetHeight}px`; // or the page would jump as the box shrinks
      editor.style.height = 0;
      editor.style.height = `${editor.scrollHeight + 24}px`;
      box.style.minHeight = "";
    };
    const store = (use) => {
      try {
        use(localStorage);
      } catch {
        say(box, "This browser will not keep your work. Download it before you leave.");
      }
    };
    const restore = () => {
      store((storage) => (editor.value = storage.getItem(key) ?? editor.defaultValue));
      fit();
    };
    restore();
    addEventListener("storage", (event) => event.key === key && restore()); // from another tab
    addEventListener("resize", fit);

    editor.addEventListener("input", () => {
      fit();
      if (box !== busy) {
        delete box.dataset.state; // the last verdict was on other code
        say(box, "");
      }
      const blank = editor.value === editor.defaultValue;
      store((storage) => (blank ? storage.removeItem(key) : storage.setItem(key, editor.value)));
    });
    let leaving = false;
    editor.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
        event.preventDefault();
        check(box);
      } else if (event.key === "Enter" && !event.isComposing) {
        event.preventDefault();
        const line = editor.value.slice(0, editor.selectionStart).split("\n").at(-1);
        type(`\n${line.match(/^ */)[0]}${line.trimEnd().endsWith(":") ? "    " : ""}`);
      } else if (event.key === "Tab" && !leaving) {
        event.preventDefault();
        indent(editor, event.shiftKey);
      }
      leaving = event.key === "Escape" || (leaving && event.key === "Shift");
    });
    box.querySelector(".reset").addEventListener("click", () => {
      if (editor.value === editor.defaultValue || !confirm("Discard your code in this box?")) return;
      editor.value = editor.defaultValue;
      editor.dispatchEvent(new Event("input"));
    });
  }

  for (const box of boxes) {
    box.querySelector(".check").addEventListener("click", () => check(box));
    box.querySelector(".stop").addEventListener("click", () => stop("stopped", "Stopped."));
    if (box.querySelector("textarea")) setUpEditor(box, box.querySelector("textarea"));
  }

  document.getElementById("live-download").addEventListener("click", () => {
    const text = parts.map((part) => part.editor?.value ?? part.text).join("");
    const href = URL.createObjectURL(new Blob([text], { type: "text/x-python" }));
    Object.assign(document.createElement("a"), { href, download: file }).click();
  });
});
