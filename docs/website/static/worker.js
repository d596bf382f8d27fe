// Python runs here, apart from the page, so that the page can end it. See python.js.
const folder = new URL("../_live/", import.meta.url);
const download = self.fetch.bind(self);

// Requests and results cross between the two languages as JSON.
const CALL = `
import importlib, json

lambda module, request, send: json.dumps(importlib.import_module(module).run(json.loads(request), send))
`;

async function start() {
  const list = await download(new URL("files.json", folder), { cache: "no-cache" });
  const { archives, bytes } = await list.json();

  // Pyodide fetches its own files, so the bytes are counted here, on their way to it.
  let loaded = 0;
  self.fetch = async (...request) => {
    try {
      const response = await download(...request);
      if (!response.ok) throw new Error(`${response.url} gave ${response.status}`);
      const counter = new TransformStream({
        transform(chunk, controller) {
          postMessage({ loaded: (loaded += chunk.length), bytes });
          controller.enqueue(chunk);
        },
      });
      const headers = response.url.endsWith(".wasm") ? { "Content-Type": "application/wasm" } : {};
      return new Response(response.body.pipeThrough(counter), { headers });
    } catch (error) {
      postMessage({ failed: error.message }); // Pyodide would only log it, and wait for ever
      return new Promise(() => {}); // the page now ends this worker
    }
  };
  const { loadPyodide } = await import(new URL("pyodide.mjs", folder));
  const [python, ...contents] = await Promise.all([
    loadPyodide({ indexURL: folder.href, packageBaseUrl: folder.href, stdin: () => null }),
    ...archives.map(async (name) => (await fetch(new URL(name, folder))).arrayBuffer()),
  ]);
  const extractDir = python.runPython("import site; site.getsitepackages()[0]");
  for (const content of contents) python.unpackArchive(content, "zip", { extractDir });
  return python.runPython(CALL);
}

let started;
self.onmessage = async ({ data: { module, request } }) => {
  try {
    const call = await (started ??= start());
    postMessage({ running: true });
    const send = (kind, text) => postMessage({ [kind]: text });
    postMessage({ result: JSON.parse(call(module, JSON.stringify(request), send)) });
  } catch (error) {
    postMessage({ failed: String(error.message ?? error) });
  }
};
