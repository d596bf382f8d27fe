// The page's side of worker.js. Python starts at the first request, and `stop` ends it.
class Python {
  static worker = new URL("worker.js", document.currentScript.src);
  static needsServer = "Python needs a web server. In the site's folder, run: python -m http.server";

  // The result of `run(request, send)` in the Python module `module`. `hear` gets all other news.
  // If Python fails, the promise is rejected, and if it is stopped, the promise never settles.
  ask(module, request, hear) {
    this.worker ??= new Worker(Python.worker, { type: "module" });
    return new Promise((resolve, reject) => {
      const fail = (why) => {
        this.stop();
        reject(new Error(why));
      };
      this.worker.onerror = (error) => fail(error.message ?? "");
      this.worker.onmessage = ({ data }) => {
        if ("result" in data) resolve(data.result);
        else if ("failed" in data) fail(data.failed);
        else hear(data);
      };
      this.worker.postMessage({ module, request });
    });
  }

  stop() {
    if (!this.worker) return;
    this.worker.onmessage = this.worker.onerror = null;
    this.worker.terminate();
    this.worker = null;
  }

  // Move a progress bar by news of the download, and return the same in words.
  static loading(progress, { loaded, bytes }) {
    Object.assign(progress, { hidden: false, max: bytes, value: loaded });
    const [got, all] = [loaded, bytes].map((size) => Math.round(size / 1e6));
    return got < all ? `Loading Python: ${got} of ${all} MB` : "Starting Python…";
  }
}
