// One element's app and worker, and the promises that wait on the worker's replies.

import { core } from "./loading.js";
import { spawn } from "./spawn.js";

/** A lab that is in the middle of a long `step` may take longer to save itself than anyone would wait. */
const RESCUE_MS = 15_000;

/**
 * @typedef {import("./core.js").Scope} Scope
 *
 * @typedef {object} PageHost What `src/web/page.rs` asks of the page.
 * @property {(name: string, bytes: Uint8Array) => void} download
 * @property {(name: string, svg: string, scale: number) => void} downloadPng
 * @property {(link: string, lesson: string | undefined, files: string[]) => void} downloadPage
 * @property {(folder: boolean) => void} choose
 * @property {(name: string) => string | undefined} document
 * @property {(key: string, text: string) => void} store
 * @property {(key: string) => string | null} stored
 * @property {(key: string, text: string) => void} storeInTab
 * @property {(key: string) => string | null} storedInTab
 * @property {() => string | undefined} site
 * @property {(name: string) => string} locate
 * @property {() => void} changed
 *
 * @typedef {object} Options
 * @property {string} backend
 * @property {PageHost} host
 * @property {(probes: import("./types.js").Row[][], answered: boolean) => void} onNews
 */

export class Connection {
  /** @type {Map<number, {resolve: () => void, reject: (error: Error) => void}>} */
  #waiting = new Map();
  /** @type {Error | undefined} */
  #ended;
  /** @type {import("./spawn.js").Spawned | undefined} */
  #lab;
  /** @type {import("./spawn.js").Spawned | undefined} */
  #reader;
  #hasPanicked = false;
  /** @type {import("./worker.js").Sources} */
  #sources = { base: document.baseURI, provided: new Map() };
  #isSuspended = false;
  #module;
  #options;

  /**
   * @param {WebAssembly.Module} module
   * @param {Options} options
   */
  constructor(module, options) {
    this.#module = module;
    this.#options = options;
    this.scope = new core.Scope({
      ...options.host,
      post: (request) => this.#lab?.port.postMessage({ request }, [request.buffer]),
      cancelReading: () => this.#finishReading({ error: "reading was cancelled" }),
    });
    this.#startWorker(options.backend);
  }

  /**
   * Makes a call that returns a ticket, and waits for the lab's reply to it.
   * @param {(scope: Scope) => number} call
   * @returns {Promise<void>}
   */
  ask(call) {
    return new Promise((resolve, reject) => {
      if (this.#ended) throw this.#ended;
      core.wake();
      this.#waiting.set(call(this.scope), { resolve, reject });
    });
  }

  /** @param {import("./worker.js").Sources} sources Where the worker finds the files that an experiment names. */
  useSources(sources) {
    this.#sources = sources;
    this.#lab?.port.postMessage({ sources });
  }

  /** @param {boolean} isSuspended */
  suspend(isSuspended) {
    this.#isSuspended = isSuspended;
    this.scope.suspend(isSuspended);
  }

  /** Lets go of the canvas. */
  undraw() {
    if (!this.#hasPanicked) this.scope.undraw();
  }

  close() {
    this.#stopWorker((this.#ended ??= new DOMException("the element was removed", "AbortError")));
    this.undraw();
    if (!this.#hasPanicked) this.scope.free();
  }

  /**
   * After a panic in the page, leaves the app alone and has the worker save the lab.
   * @param {Error} reason
   * @returns {Promise<Uint8Array | undefined>}
   */
  async rescue(reason) {
    this.#finishReading({ error: "reading was cancelled" });
    const lab = this.#lab;
    [this.#lab, this.#hasPanicked, this.#ended] = [undefined, true, reason];
    if (!lab) return undefined;
    lab.port.postMessage({ rescue: true });
    return new Promise((resolve) => {
      setTimeout(resolve, RESCUE_MS);
      lab.port.onmessage = ({ data }) => ("rescued" in data || "crash" in data) && resolve(data.rescued);
    }).finally(lab.stop);
  }

  /** @param {string} backend */
  #startWorker(backend) {
    this.#lab = spawn("runLab", { module: this.#module, backend }, (reason) => this.#crashed(reason));
    this.#lab.port.onmessage = (/** @type {MessageEvent<import("./worker.js").FromLab>} */ { data }) => {
      if ("events" in data) this.#receive(data.events);
      else if ("job" in data) this.#read(data.job);
      else if ("crash" in data) this.#crashed(data.crash);
    };
    this.useSources(this.#sources);
  }

  /** @param {import("./worker.js").Job} job */
  #read(job) {
    this.#reader = spawn("runReader", { job }, (error) => this.#finishReading({ error }));
    this.#reader.port.onmessage = (/** @type {MessageEvent<import("./worker.js").FromReader>} */ { data }) => {
      if (!("share" in data)) return this.#finishReading(data);
      this.scope.reading(job.name, data.share);
      core.wake();
      this.#options.onNews([], false);
    };
  }

  /** @param {import("./worker.js").Answer} answer */
  #finishReading(answer) {
    if (this.#reader) this.#lab?.port.postMessage({ answer }, "bytes" in answer ? [answer.bytes.buffer] : []);
    this.#reader?.stop();
    this.#reader = undefined;
  }

  /** @param {Error} reason Why the calls that still wait get no reply. */
  #stopWorker(reason) {
    this.#lab?.stop();
    this.#reader?.stop();
    this.#lab = this.#reader = undefined;
    for (const { reject } of this.#waiting.values()) reject(reason);
    this.#waiting.clear();
  }

  /** @param {string} reason */
  #crashed(reason) {
    if (this.#hasPanicked) return;
    const error = new Error(`the lab crashed: ${reason}`);
    this.#stopWorker(error);
    // A GPU may be the cause: wgpu panics on the errors that WebGPU calls internal.
    this.#startWorker(/^\s*gpu\s*$/i.test(this.#options.backend) ? "gpu" : "cpu");
    core.wake();
    if (this.scope.recover(reason)) return this.suspend(this.#isSuspended);
    this.#ended = error;
    this.#stopWorker(error);
  }

  /** @param {Uint8Array} message */
  #receive(message) {
    /** @type {{replies: [number, string | null][], probes: import("./types.js").Row[][]}} */
    const { replies, probes } = JSON.parse(this.scope.receive(message));
    const fatal = this.scope.fatal();
    this.#lab?.port.postMessage({ taken: true });
    core.wake();
    this.#options.onNews(probes, replies.length > 0 || Boolean(fatal));
    for (const [ticket, error] of replies) {
      const waiter = this.#waiting.get(ticket);
      this.#waiting.delete(ticket);
      if (error) waiter?.reject(new Error(error));
      else waiter?.resolve();
    }
    if (fatal) this.#stopWorker((this.#ended = new Error(fatal)));
  }
}
