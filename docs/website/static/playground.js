// The playground's controls and pictures. playground.md is the page, and playground.py the model.
document.addEventListener("DOMContentLoaded", () => {
  const form = document.getElementById("playground");
  const find = (selector) => form.querySelector(selector);
  const say = (words) => (find("[role=status]").textContent = words);
  const code = document.querySelector(".highlight-python pre");
  const settings = document.createElement("span");
  code.prepend(settings);

  const python = new Python();
  const PAUSE = 30; // the least milliseconds from one step to the next
  let frames = []; // those of this run so far. A new run has a new list.
  let [seed, wanted, working] = [0, 0, false]; // `wanted` is the number of frames to stop at
  const isOver = () => frames.length === frames[0]?.steps;

  function drawGraph(canvas, matrices) {
    const [cell, n] = [24, matrices[0].length];
    [canvas.width, canvas.height] = [cell * n, cell * ((n + 1) * matrices.length - 1)];
    const pen = canvas.getContext("2d");
    matrices.forEach((matrix, k) => {
      const top = cell * (n + 1) * k;
      pen.fillStyle = "#8882"; // all colours are translucent, so they suit either theme
      pen.fillRect(0, top, cell * n, cell * n);
      matrix.forEach((row, i) =>
        row.forEach((value, j) => {
          pen.fillStyle = `rgb(${value > 0 ? "20 130 210" : "230 120 0"} / ${Math.abs(value)})`;
          pen.fillRect(cell * j, top + cell * i, cell, cell);
        }),
      );
    });
  }

  function draw() {
    const last = frames.at(-1);
    const empty = Array(3).fill(Array(12).fill([]));
    form.querySelectorAll("canvas").forEach((canvas, at) => drawGraph(canvas, last?.graphs[at] ?? empty));
    for (const name of ["free", "bound", "ridge"]) {
      const point = (frame, step) =>
        `${30 + (320 * (step + 1)) / frame.steps},${120 - 100 * Math.min(frame[name], 1.08)}`;
      find(`polyline.${name}`).setAttribute("points", frames.map(point).join(" "));
      find(`.errors .${name} b`).textContent = last?.[name].toFixed(2) ?? "–";
    }
    find(".steps").textContent = last ? `step ${frames.length} of ${last.steps}` : "";
    find(".play").textContent = wanted === Infinity ? "Pause" : isOver() ? "Replay" : "Play";
  }

  // In words, for a screen reader too. The errors are told only at rest, since they change quickly.
  function describe() {
    const last = frames.at(-1);
    if (!last) return;
    const truth = `Seed ${seed}: ${form.constraint.value} is ${last.true} of this teacher.`;
    const errors = `${last.free.toFixed(2)} free, and ${last.bound.toFixed(2)} constrained`;
    say(wanted === Infinity ? truth : `${truth} After step ${frames.length}, the error is ${errors}.`);
  }

  function hear(news) {
    if ("loaded" in news) say(Python.loading(find("progress"), news));
    else find("progress").hidden = true;
  }

  // Ask Python for one frame after another, until there are as many as are wanted.
  async function advance(count) {
    if (location.protocol === "file:") return say(Python.needsServer);
    wanted = count;
    draw();
    if (working) return;
    working = true;
    try {
      while (frames.length < wanted) {
        const run = frames;
        const request = run.length ? {} : { code: code.textContent };
        const pause = new Promise((resolve) => setTimeout(resolve, PAUSE));
        run.push(await python.ask("playground", request, hear));
        if (isOver()) wanted = 0;
        if (frames.length === 1) describe();
        draw();
        await pause;
      }
      describe();
    } catch (error) {
      restart(0);
      say(`Python has failed: ${error.message.trim().split("\n").at(-1)}. Press Play to try again.`);
    }
    find("progress").hidden = true;
    working = false;
  }

  function restart(count) {
    const { kind, constraint, samples, gamma, gradually } = form.elements;
    gamma.disabled = gradually.disabled = !constraint.value.includes("orth");
    settings.textContent =
      `kind, constraint, samples, seed = "${kind.value}", "${constraint.value}", ${samples.value}, ${seed}\n` +
      `gamma, gradually = ${gamma.value}, ${gradually.checked ? "True" : "False"}\n\n`;
    [frames, wanted] = [[], 0];
    draw();
    if (count) advance(count);
  }

  // A change of settings starts afresh: playing if it was, and otherwise at the first step.
  const again = () => restart(wanted === Infinity ? Infinity : python.worker ? 1 : 0);
  form.addEventListener("change", again);
  find(".seed").addEventListener("click", () => {
    seed += 1;
    restart(wanted === Infinity || isOver() ? Infinity : 1);
  });
  find(".play").addEventListener("click", () => {
    if (isOver()) restart(Infinity);
    else advance(wanted === Infinity ? 0 : Infinity);
  });
  find(".step").addEventListener("click", () => {
    if (isOver()) restart(1);
    else advance((wanted === Infinity ? frames.length : Math.max(wanted, frames.length)) + 1);
  });
  for (const preset of form.querySelectorAll(".presets button")) {
    preset.addEventListener("click", () => {
      const values = new URLSearchParams(preset.value);
      for (const select of form.querySelectorAll("select")) select.value = values.get(select.name);
      form.gradually.checked = values.has("gradually");
      restart(Infinity);
    });
  }
  restart(0);
});
