// One element's app and worker, and the promises that wait on the worker's replies.

import init, { Scope } from "./core.js";
import { wake } from "./frames.js";

// A classic worker made from a blob may import a script from another origin, which a worker made from its address may not.
const BOOTSTRAP = `onmessage = ({ data }) => import(data.script).then((worker) => worker.start(data)).catch(reportError);`;

/** @type {Promise<WebAssembly.Module> | undefined} */
let loading;

/**
 * Every element on a page shares one download.
 * @returns {Promise<WebAssembly.Module>}
 */
export function loadModule() {
  loading ??= (async () => {
    const response = await fetch(new URL("./core_bg.wasm", import.meta.url));
    if (!response.ok) throw new Error(`${response.url} answered ${response.status}`);
    // Streaming insists on this type, which not every static host sends.
    const typed = new Response(response.body, { headers: { "content-type": "application/wasm" } });
    const module = await WebAssembly.compileStreaming(typed);
    await init({ module_or_path: module });
    return module;
  })();
  return loading;
}

export class Connection {
  /** @type {Map<number, {resolve: () => void, reject: (error: Error) => void}>} */
  #waiting = new Map();
  /** @type {Error | undefined} */
  #ended;
  #worker;
  #port;

  /**
   * @param {WebAssembly.Module} module
   * @param {{backend: string, base: string, chooseFile: () => void}} options
   */
  constructor(module, { backend, base, chooseFile }) {
    const { port1, port2 } = new MessageChannel();
    const bootstrap = URL.createObjectURL(new Blob([BOOTSTRAP], { type: "text/javascript" }));
    this.#worker = new Worker(bootstrap, { name: "normscope lab" });
    URL.revokeObjectURL(bootstrap);
    const script = new URL("./worker.js", import.meta.url).href;
    this.#worker.postMessage({ script, module, port: port2, backend, base }, [port2]);
    this.#worker.onerror = (event) => {
      event.preventDefault();
      this.#fail(event.message?.replace(/^Uncaught (Error: )?/, "") ?? "the worker did not start");
    };
    this.#port = port1;
    this.#port.onmessage = ({ data }) => this.#receive(data);
    this.scope = new Scope({ post: (request) => port1.postMessage(request, [request.buffer]), download, chooseFile });
  }

  /**
   * Makes a call that returns a ticket, and waits for the lab's reply to it.
   * @param {(scope: Scope) => number} call
   * @returns {Promise<void>}
   */
  ask(call) {
    return new Promise((resolve, reject) => {
      if (this.#ended) throw this.#ended;
      wake();
      this.#waiting.set(call(this.scope), { resolve, reject });
    });
  }

  close() {
    this.#end(new DOMException("the element was removed", "AbortError"));
    this.#worker.terminate();
    this.#port.close();
    this.scope.destroy();
    this.scope.free();
  }

  /** @param {Uint8Array} message */
  #receive(message) {
    wake();
    /** @type {[number, string | null][]} */
    const replies = JSON.parse(this.scope.receive(message));
    for (const [ticket, error] of replies) {
      const waiter = this.#waiting.get(ticket);
      this.#waiting.delete(ticket);
      if (error) waiter?.reject(new Error(error));
      else waiter?.resolve();
    }
    const fatal = this.scope.fatal();
    if (fatal) this.#end(new Error(fatal));
  }

  /** @param {string} message */
  #fail(message) {
    this.scope.complain(message, true);
    this.#end(new Error(message));
  }

  /** @param {Error} error */
  #end(error) {
    this.#ended = error;
    for (const { reject } of this.#waiting.values()) reject(error);
    this.#waiting.clear();
  }
}

/**
 * @param {string} name
 * @param {Uint8Array} bytes
 */
function download(name, bytes) {
  const href = URL.createObjectURL(new Blob([/** @type {Uint8Array<ArrayBuffer>} */ (bytes)]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
