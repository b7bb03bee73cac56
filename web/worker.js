// Runs the lab in a Web Worker, or reads one file in another. The page sends the compiled module, so it is downloaded and compiled once.
// It has no static imports, because a bundler or a single-file page gives each file an address of its own.

/**
 * @typedef {[path: string, contents: Blob][]} Entries One file, or all those of a folder.
 *
 * @typedef {object} Sources
 * @property {string} base The address that other files are relative to.
 * @property {Map<string, Entries>} provided What the user has opened, by name.
 *
 * @typedef {{name: string, entries: Entries, asModel: boolean, imageSize?: number}} Job A file to read.
 * @typedef {{bytes: Uint8Array} | {error: string}} Answer
 *
 * @typedef {{request: Uint8Array} | {sources: Sources} | {answer: Answer} | {rescue: true} | {taken: true}} ToLab
 * @typedef {{events: Uint8Array} | {job: Job} | {rescued: Uint8Array} | {crash: string}} FromLab
 * @typedef {{share: number} | Answer} FromReader
 *
 * @typedef {object} Setup
 * @property {Record<string, string>} files The addresses of the app's own files.
 * @property {MessagePort} port
 */

/** Starts the name of a file that the user has handed over, as in `src/data/names.rs`. */
export const DROPPED = "dropped:/";

/** The lab waits while the page is this many messages behind. A tiny network could otherwise bury the page in probes. */
const MOST_UNTAKEN = 2;

/** @param {Setup & {module: WebAssembly.Module, backend: string}} setup */
export async function runLab({ files, module, port, backend }) {
  /** @type {typeof import("./core.js")} */
  const core = await import(/* @vite-ignore */ /* webpackIgnore: true */ files["core.js"]);
  await core.default({ module_or_path: module });
  /** @type {(message: FromLab, transfer?: Transferable[]) => void} */
  const post = (message, transfer = []) => port.postMessage(message, transfer);
  core.reportPanics((crash) => post({ crash }));
  /** @type {Sources} */
  let sources = { base: "", provided: new Map() };
  /** @type {(answer: Answer) => void} */
  let takeAnswer = () => {};
  let untaken = 0;
  /** @type {(value?: unknown) => void} */
  let resume = () => {};
  const yieldToRequests = nextTask();
  const lab = new core.LabService(backend, {
    post: (events) => (untaken++, post({ events }, [events.buffer])),
    breathe: () => (untaken < MOST_UNTAKEN ? yieldToRequests() : new Promise((done) => (resume = done))),
    rescued: (rescued) => post({ rescued }),
    open: async (name) => readable(await entriesOf(name, sources)),
    read: (name, { entries }, asModel, imageSize) =>
      new Promise((resolve, reject) => {
        takeAnswer = (answer) => ("bytes" in answer ? resolve(answer.bytes) : reject(new Error(answer.error)));
        post({ job: { name, entries, asModel, imageSize } });
      }),
  });
  addEventListener("unhandledrejection", ({ reason }) => post({ crash: String(reason) }));
  port.onmessage = (/** @type {MessageEvent<ToLab>} */ { data }) => {
    if ("request" in data) lab.receive(data.request);
    else if ("sources" in data) sources = data.sources;
    else if ("answer" in data) takeAnswer(data.answer);
    else {
      // A page that has failed takes nothing more.
      untaken = "taken" in data ? untaken - 1 : -Infinity;
      if ("rescue" in data) lab.rescue();
      resume();
    }
  };
}

/**
 * Reading has a worker to itself, so that Cancel can end it, and its memory is given back afterwards.
 * @param {Setup & {job: Job}} setup
 */
export async function runReader({ files, port, job }) {
  try {
    /** @type {[typeof import("./readers.js"), Response]} */
    const [readers, response] = await Promise.all([
      import(/* @vite-ignore */ /* webpackIgnore: true */ files["readers.js"]),
      fetch(files["readers_bg.wasm"]),
    ]);
    if (!response.ok) throw new Error(`${response.url} answered ${response.status}`);
    await readers.default({ module_or_path: await response.arrayBuffer() });
    const report = (/** @type {number} */ share) => port.postMessage({ share });
    const opened = readable(job.entries);
    const bytes = job.asModel ? readers.readModel(opened, report) : readers.readDataset(opened, report, job.imageSize);
    port.postMessage({ bytes }, [bytes.buffer]);
  } catch (error) {
    const isTrap = error instanceof WebAssembly.RuntimeError;
    port.postMessage({
      error: isTrap ? "it is damaged, or too large for a browser" : /** @type {Error} */ (error).message,
    });
  }
}

/**
 * Returns to the event loop, which can then deliver requests. A timer would add 4 ms each time.
 * @returns {() => Promise<unknown>}
 */
function nextTask() {
  const { port1, port2 } = new MessageChannel();
  return () =>
    new Promise((resume) => {
      port1.onmessage = resume;
      port2.postMessage(null);
    });
}

/** @type {Map<string, URL>} The site's own files that have been used, which a dropped experiment may name too. */
const fetched = new Map();

/**
 * A link can name a file, and must not be able to make the reader's browser call on another site.
 * The name of a file that was dropped is private, and goes to no site at all.
 * @param {string} name
 * @param {Sources} sources
 * @returns {Promise<Entries>}
 */
export async function entriesOf(name, { base, provided }) {
  const ownName = name.replace(/^.*[/\\](?=.)/, "");
  const given = provided.get(name) ?? provided.get(DROPPED + ownName) ?? provided.get(ownName);
  if (given) return given;
  const url = name.startsWith(DROPPED) ? fetched.get(ownName) : new URL(name, base);
  if (!url) throw new Error("it is a file on your machine, which the page cannot open by itself");
  if (!url.protocol.startsWith("http") || url.origin !== new URL(base).origin)
    throw new Error("files load only from the page's own site");
  const response = await fetch(url, { credentials: "same-origin" });
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  fetched.set(ownName, url);
  return [[ownName, await response.blob()]];
}

/**
 * @param {Entries} entries
 * @returns {{entries: Entries, list(): string, read(index: number, start: number, end: number): Uint8Array}}
 */
function readable(entries) {
  // @ts-expect-error: it exists only in workers, and these scripts are checked as a page's.
  const reader = new globalThis.FileReaderSync();
  return {
    entries,
    list: () => JSON.stringify(entries.map(([path, contents]) => [path, contents.size])),
    read: (index, start, end) => new Uint8Array(reader.readAsArrayBuffer(entries[index][1].slice(start, end))),
  };
}
