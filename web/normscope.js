// Registers <norm-scope>. docs/embedding.md describes its attributes, methods and events.

import { showFailure } from "./failure.js";
import { chosen } from "./intake.js";
import { core, failures, loadModule } from "./loading.js";
import { Session } from "./session.js";
import { MARKUP, STYLE } from "./shell.js";

/**
 * @typedef {import("./types.js").Keys} Keys
 * @typedef {import("./types.js").NormScope} Interface
 * @typedef {import("./session.js").Rescued} Rescued
 * @typedef {{label: string, x: number, y: number, width: number, height: number}} Widget `src/ui/listing.rs` has the rest.
 */

/** Attributes that say what is opened. Changing one opens it anew. */
const SOURCES = ["link", "src", "scene", "lesson", "record", "homework", "at"];
const PALETTE = new CSSStyleSheet();
const OWN = ["link", "src", "scene", "record", "backend", "autoplay", "engaged"];

/**
 * Whether an attribute is meant as a key, and not for HTML or a framework.
 * @param {string} name
 * @returns {boolean}
 */
function isKey(name) {
  const isForeign =
    /^(class|is|tabindex|contenteditable|exportparts|width|height)$|^(data|aria|ng|hx|x|v)-|^item|^[^a-z]|[:.]/;
  return !OWN.includes(name) && !isForeign.test(name) && !(name in HTMLElement.prototype);
}

/**
 * @param {[string, Keys[string] | undefined][]} pairs
 * @returns {string}
 */
function editsJson(pairs) {
  return JSON.stringify(pairs.map(([key, value]) => [key, [value].flat().map((item) => String(item ?? ""))]));
}

/** @implements {Interface} */
export class NormScope extends HTMLElement {
  /** @type {import("./worker.js").Sources["provided"]} The files that the user has opened, or that a single-file page carries. */
  provided = new Map();
  #root = this.attachShadow({ mode: "open" });
  #observer = new MutationObserver((records) => this.#attributesChanged(records));
  /** @type {Session | undefined} */
  #session;
  /** @type {AbortController | undefined} Present while the element is in a page. */
  #life;
  /** Settles once an element that is in a page has its experiment open. */
  #ready = Promise.withResolvers();
  #wasRemoved = false;
  #isOpen = false;

  constructor() {
    super();
    this.#root.adoptedStyleSheets = [STYLE, PALETTE];
    this.#ready.promise.catch(() => {});
  }

  /** @returns {Promise<void>} */
  get ready() {
    // An attribute set a moment ago comes first, though the observer has not yet been told.
    this.#attributesChanged(this.#observer.takeRecords());
    return this.#ready.promise;
  }

  /** @returns {string | undefined} */
  get backend() {
    return this.#session?.connection.scope.backend();
  }

  /** Frameworks set a property, where there is one, in place of its attribute. */
  set backend(backend) {
    this.setAttribute("backend", backend ?? "auto");
  }

  /** @returns {string} */
  get link() {
    return this.#session?.isOpen ? this.#session.connection.scope.link() : (this.getAttribute("link") ?? "");
  }

  set link(link) {
    this.setAttribute("link", link);
  }

  /** @returns {Promise<void>} */
  play() {
    return this.#ask((scope) => scope.play());
  }

  /** @returns {Promise<void>} */
  pause() {
    return this.#ask((scope) => scope.pause());
  }

  /** @returns {Promise<void>} */
  reset() {
    return this.#ask((scope) => scope.reset());
  }

  /** @returns {Promise<void>} */
  undo() {
    return this.#ask((scope) => scope.undo());
  }

  /**
   * @param {number} [steps]
   * @returns {Promise<void>}
   */
  async step(steps = 1) {
    if (!Number.isInteger(steps) || steps < 0 || steps > 1e9)
      throw new RangeError("steps is a whole number from 0 to 1e9");
    await this.#ask((scope) => scope.step(steps));
  }

  /**
   * @param {Keys} keys
   * @returns {Promise<void>}
   */
  set(keys) {
    return this.#ask((scope) => scope.set(editsJson(Object.entries(keys))));
  }

  /**
   * @param {Keys} [keys]
   * @returns {Promise<void>}
   */
  fork(keys = {}) {
    return this.#ask((scope) => scope.fork(editsJson(Object.entries(keys))));
  }

  /**
   * @param {Keys} keys
   * @returns {Promise<void>}
   */
  compare(keys) {
    return this.#ask((scope) => scope.compare(editsJson(Object.entries(keys))));
  }

  /** @returns {Promise<import("./types.js").Difference[]>} */
  async verdict() {
    await this.#ask((scope) => scope.flush());
    return JSON.parse(this.#session?.connection.scope.verdict() ?? "[]");
  }

  /**
   * @param {Iterable<File>} files
   * @returns {Promise<void>}
   */
  async open(files) {
    await this.ready.catch(() => {});
    await this.#session?.openFiles(chosen(files));
  }

  /**
   * @param {Uint8Array} bytes
   * @returns {Promise<void>}
   */
  async appendRecord(bytes) {
    await this.ready;
    this.#session?.appendRecord(bytes);
  }

  /** @returns {Promise<import("./types.js").Row[]>} */
  async metrics() {
    await this.#ask((scope) => scope.flush());
    /** @type {import("./types.js").Row[]} */
    const rows = JSON.parse(this.#session?.connection.scope.metrics() ?? "[]");
    for (const row of rows) row.value ??= NaN;
    return rows;
  }

  /**
   * For tests and benchmarks: what the canvas holds, which a page cannot otherwise see.
   * @returns {{widgets: () => Widget[], frames: () => number[], flush: () => Promise<void>, panic: () => void} | undefined}
   */
  get instruments() {
    const scope = this.#session?.connection.scope;
    return (
      scope && {
        widgets: () => (core.wake(), JSON.parse(scope.widgets())),
        frames: () => [...scope.frames()],
        flush: () => this.#ask((scope) => scope.flush()),
        panic: () => (core.wake(), scope.panic()),
      }
    );
  }

  connectedCallback() {
    this.#observer.observe(this, { attributes: true });
    if (!this.#life) this.#settle(this.#start());
  }

  disconnectedCallback() {
    // A move within the page connects it again at once, and keeps its training.
    queueMicrotask(() => {
      if (this.isConnected) return;
      this.#observer.disconnect();
      this.#stop();
      this.#wasRemoved = true;
    });
  }

  /**
   * @param {(scope: import("./core.js").Scope) => number} call
   * @returns {Promise<void>}
   */
  async #ask(call) {
    const ready = this.ready;
    // After a start that failed, the user may have opened something else by hand.
    const unlessMended = (/** @type {Error} */ error) => this.#session?.isOpen || Promise.reject(error);
    if (!this.#isOpen && !this.#wasRemoved) await ready.catch(unlessMended);
    if (!this.#session) throw new Error("the element is not in a page");
    await this.#session.connection.ask(call);
  }

  /** @param {Promise<void>} opening */
  #settle(opening) {
    const [ready, signal] = [this.#ready, this.#life?.signal];
    const opened = () => {
      // Only now, so that calls which waited for it stay ahead of later ones.
      this.#isOpen = this.#ready === ready;
      ready.resolve(undefined);
    };
    opening.then(opened, (error) => {
      ready.reject(error);
      if (signal?.aborted || this.#ready !== ready) return;
      if (this.#session) return this.#session.connection.scope.complain(error.message);
      /** @type {Element} */ (this.#root.querySelector(".status")).textContent =
        `normscope could not start: ${error.message ?? error}`;
      this.dispatchEvent(new CustomEvent("error", { detail: { message: error.message } }));
    });
  }

  #renewReady() {
    this.#isOpen = false;
    this.#ready = Promise.withResolvers();
    this.#ready.promise.catch(() => {});
  }

  /** @param {Rescued} [rescued] */
  async #start(rescued) {
    const { signal } = (this.#life = new AbortController());
    this.#wasRemoved = false;
    this.#root.innerHTML = MARKUP;
    const progress = /** @type {HTMLProgressElement} */ (this.#root.querySelector("progress"));
    const module = await loadModule((share) => (progress.value = share));
    signal.throwIfAborted();
    PALETTE.replaceSync(`.app { ${core.paletteCss()} }`);
    this.#session = new Session(module, this, this.#root, signal);
    failures.addEventListener("panic", (event) => this.#fail(/** @type {CustomEvent<string>} */ (event).detail), {
      signal,
    });
    // A lesson has its own stored progress to come back to.
    if (rescued?.lab && !rescued.status.lesson) await this.#session.resume(rescued);
    else await this.#open(this.#session, rescued?.status.address ?? undefined);
  }

  /** @param {string} reason */
  async #fail(reason) {
    const error = new Error(`normscope has stopped: ${reason}`);
    const rescuing = /** @type {Session} */ (this.#session).rescue(error);
    this.#ready.reject(error);
    this.#stop();
    this.#ready.reject(error);
    this.dispatchEvent(new CustomEvent("error", { detail: { message: error.message } }));
    const rescued = await showFailure(this.#root, reason, rescuing);
    if (this.#life) return;
    this.#renewReady();
    this.#settle(this.#start(rescued));
  }

  #stop() {
    if (!this.#life) return;
    this.#life.abort(new DOMException("the element was removed", "AbortError"));
    this.#session = this.#life = undefined;
    this.#root.replaceChildren();
    this.#renewReady();
  }

  /**
   * @param {Session} session
   * @param {string} [address] A link to open in place of the attribute's.
   * @returns {Promise<void>}
   */
  #open(session, address) {
    const [link = "", src, scene, lesson, record] = SOURCES.map((name) => this.getAttribute(name) || undefined);
    const edits = editsJson(
      [...this.attributes].filter(({ name }) => isKey(name)).map(({ name, value }) => [name, value]),
    );
    return session.open({
      link: address ?? link,
      src,
      scene,
      lesson,
      record,
      edits,
      autoplay: this.hasAttribute("autoplay"),
    });
  }

  /** @param {MutationRecord[]} records */
  #attributesChanged(records) {
    const names = [...new Set(records.map(({ attributeName }) => attributeName ?? ""))];
    const keys = names.filter(isKey);
    // Until there is a session, no attribute has been read.
    if (!this.#session) return;
    if (names.includes("backend")) {
      this.#stop();
      this.#settle(this.#start());
    } else if (
      names.some((name) => SOURCES.includes(name)) ||
      keys.some((key) => !this.#isOpen || !this.hasAttribute(key))
    ) {
      this.#renewReady();
      this.#settle(this.#open(this.#session));
    } else if (keys.length > 0) {
      // A refusal shows on the canvas, and there is no caller to tell.
      this.set(Object.fromEntries(keys.map((key) => [key, this.getAttribute(key)]))).catch(() => {});
    }
  }
}

if (!customElements.get("norm-scope")) customElements.define("norm-scope", NormScope);
