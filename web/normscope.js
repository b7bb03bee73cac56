// Registers <norm-scope>. docs/embedding.md describes its attributes and methods.

import { Connection, loadModule } from "./connection.js";
import { wake } from "./frames.js";

/**
 * @typedef {string | number | boolean | null} Scalar
 * @typedef {{run: string, step: number, layer: number | null, metric: string, value: number}} Row
 * @typedef {{label: string, x: number, y: number, width: number, height: number}} Widget
 */

const TEMPLATE = `
<style>
  :host { display: block; position: relative; height: 720px; }
  :host([hidden]) { display: none; }
  canvas { position: absolute; inset: 0; width: 100%; height: 100%; outline: none; }
  p { position: absolute; inset: 40% 1em auto; text-align: center; font: 15px system-ui, sans-serif; color: GrayText; }
</style>
<canvas aria-label="normscope: live plots of a network in training"></canvas>
<p role="status">Loading normscope…</p>
<input type="file" accept=".toml,.npz,.safetensors" hidden>`;

/** Attributes that say where the experiment comes from. Changing one opens it anew. */
const SOURCES = ["link", "src", "scene"];
const INPUTS = ["pointermove", "pointerdown", "pointerup", "pointerleave", "touchmove", "wheel", "keydown", "input", "focusin"];
const OWN = [...SOURCES, "backend", "autoplay"];

/**
 * Whether an attribute is meant as an experiment key, and not for HTML or a framework.
 * @param {string} name
 * @returns {boolean}
 */
function isKey(name) {
  const isForeign = /^(class|is|tabindex|contenteditable|exportparts|width|height)$|^(data|aria|ng|hx|x|v)-|^item|^[^a-z]|[:.]/;
  return !OWN.includes(name) && !isForeign.test(name) && !(name in HTMLElement.prototype);
}

/**
 * @param {[string, Scalar | Scalar[] | undefined][]} pairs
 * @returns {string}
 */
function editsJson(pairs) {
  return JSON.stringify(pairs.map(([key, value]) => [key, [value].flat().map((item) => String(item ?? ""))]));
}

/**
 * Chromium's device emulation tells eframe a size in device pixels that ignores the emulated ratio, which would magnify the app.
 * @param {HTMLCanvasElement} canvas
 */
function matchPixelRatio(canvas) {
  new ResizeObserver(([{ contentRect }]) => {
    const [width, height] = [contentRect.width, contentRect.height].map((side) => Math.round(side * devicePixelRatio));
    if (Math.abs(canvas.width - width) > 2) Object.assign(canvas, { width, height });
  }).observe(canvas);
}

export class NormScope extends HTMLElement {
  #root = this.attachShadow({ mode: "open" });
  #observer = new MutationObserver((records) => this.#attributesChanged(records));
  /** @type {Connection | undefined} */
  #connection;
  /** Settles once an element that is in a page has its experiment open. */
  #ready = Promise.withResolvers();
  /** Counts starts and removals, so that a start which was overtaken gives up. */
  #generation = 0;
  #isStarted = false;
  #isOpen = false;

  constructor() {
    super();
    this.#ready.promise.catch(() => {});
    this.addEventListener("drop", (event) => this.#openFiles(event.dataTransfer?.files), { capture: true });
    for (const type of INPUTS) this.addEventListener(type, wake, { capture: true, passive: true });
    new ResizeObserver(wake).observe(this);
  }

  /**
   * Resolves when the experiment is open and probed at step 0. Rejects with the reason if it cannot be.
   * @returns {Promise<void>}
   */
  get ready() {
    // An attribute set a moment ago comes first, though the observer has not yet been told.
    this.#attributesChanged(this.#observer.takeRecords());
    return this.#ready.promise;
  }

  /** @returns {string | undefined} "cpu" or "gpu", once ready. */
  get backend() {
    return this.#connection?.scope.backend();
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

  /**
   * Pauses, trains this many steps, then probes.
   * @param {number} [steps]
   * @returns {Promise<void>}
   */
  async step(steps = 1) {
    if (!Number.isInteger(steps) || steps < 0 || steps > 1e9) throw new RangeError("steps is a whole number from 0 to 1e9");
    await this.#ask((scope) => scope.step(steps));
  }

  /**
   * Changes keys in every run. If one is refused, nothing changes.
   * @param {Record<string, Scalar | Scalar[]>} keys
   * @returns {Promise<void>}
   */
  set(keys) {
    return this.#ask((scope) => scope.set(editsJson(Object.entries(keys))));
  }

  /** @returns {Promise<Row[]>} Everything recorded so far. */
  async metrics() {
    await this.#ask((scope) => scope.flush());
    /** @type {Row[]} */
    const rows = JSON.parse(this.#connection?.scope.metrics() ?? "[]");
    for (const row of rows) row.value ??= NaN;
    return rows;
  }

  /**
   * For tests and benchmarks: what the canvas holds, which a page cannot otherwise see.
   * @returns {{widgets: () => Widget[], frames: () => number[]} | undefined}
   */
  get instruments() {
    const scope = this.#connection?.scope;
    return scope && { widgets: () => (wake(), JSON.parse(scope.widgets())), frames: () => [...scope.frames()] };
  }

  connectedCallback() {
    this.#observer.observe(this, { attributes: true });
    if (!this.#isStarted) this.#settle(this.#start());
  }

  disconnectedCallback() {
    // A move within the page connects it again at once, and keeps its training.
    queueMicrotask(() => {
      if (this.isConnected) return;
      this.#observer.disconnect();
      this.#stop();
    });
  }

  /**
   * @param {(scope: import("./core.js").Scope) => number} call
   * @returns {Promise<void>}
   */
  async #ask(call) {
    const ready = this.ready;
    const wasRemoved = this.#generation > 0 && !this.isConnected;
    if (!this.#isOpen && !wasRemoved) await ready;
    if (!this.#connection) throw new Error("the element is not in a page");
    await this.#connection.ask(call);
  }

  /** @param {Promise<void>} opening */
  #settle(opening) {
    const [{ resolve, reject }, generation] = [this.#ready, this.#generation];
    const opened = () => {
      // Only now, so that calls which waited for it stay ahead of later ones.
      this.#isOpen = this.#ready.resolve === resolve;
      resolve(undefined);
    };
    opening.then(opened, (error) => {
      reject(error);
      if (generation !== this.#generation) return;
      const status = this.#root.querySelector("p");
      if (status) status.textContent = `normscope could not start: ${error.message ?? error}`;
      else this.#connection?.scope.complain(error.message, false);
    });
  }

  #renewReady() {
    this.#ready = Promise.withResolvers();
    this.#ready.promise.catch(() => {});
  }

  async #start() {
    const generation = this.#generation;
    this.#isStarted = true;
    this.#root.innerHTML = TEMPLATE;
    const canvas = /** @type {HTMLCanvasElement} */ (this.#root.querySelector("canvas"));
    const chooser = /** @type {HTMLInputElement} */ (this.#root.querySelector("input"));
    chooser.onchange = () => this.#openFiles(chooser.files).then(() => (chooser.value = ""));
    const loading = loadModule();
    // eframe takes the context as it finds it. It smooths its own edges, and multisampling is slow without a GPU.
    canvas.getContext("webgl2", { antialias: false, alpha: false, depth: false });
    const module = await loading;
    if (generation !== this.#generation) throw new DOMException("the element was removed", "AbortError");
    const base = new URL(this.getAttribute("src") ?? "", document.baseURI).href;
    const backend = this.getAttribute("backend") || "auto";
    this.#connection = new Connection(module, { backend, base, chooseFile: () => chooser.click() });
    const opening = this.#open(this.#connection);
    opening.catch(() => {});
    await this.#connection.scope.draw(canvas).catch((error) => {
      throw new Error(`it draws with WebGL2, which this browser did not give (${error})`);
    });
    matchPixelRatio(canvas);
    if (generation === this.#generation) this.#root.querySelector("p")?.remove();
    await opening;
  }

  #stop() {
    if (!this.#isStarted) return;
    this.#generation += 1;
    this.#connection?.close();
    this.#connection = undefined;
    this.#isStarted = this.#isOpen = false;
    this.#root.replaceChildren();
    this.#renewReady();
  }

  /** @param {Connection} connection */
  async #open(connection) {
    const [link, src, scene] = SOURCES.map((name) => this.getAttribute(name) || undefined);
    const edits = editsJson([...this.attributes].filter(({ name }) => isKey(name)).map(({ name, value }) => [name, value]));
    const response = src && !link ? await fetch(src) : undefined;
    if (response && !response.ok) throw new Error(`\`src\`: ${src} answered ${response.status}`);
    const file = response && new Uint8Array(await response.arrayBuffer());
    await connection.ask((scope) => scope.open(link?.replace(/^.*#/, ""), file, scene, edits));
    if (this.hasAttribute("autoplay")) await connection.ask((scope) => scope.play());
  }

  /** @param {MutationRecord[]} records */
  #attributesChanged(records) {
    const names = [...new Set(records.map(({ attributeName }) => attributeName ?? ""))];
    const keys = names.filter(isKey);
    const connection = this.#connection;
    // Until there is a connection, no attribute has been read.
    if (!connection) return;
    if (names.includes("backend") || names.includes("src")) {
      this.#stop();
      this.#settle(this.#start());
    } else if (names.some((name) => SOURCES.includes(name)) || keys.some((key) => !this.#isOpen || !this.hasAttribute(key))) {
      this.#isOpen = false;
      this.#renewReady();
      this.#settle(this.#open(connection));
    } else if (keys.length > 0) {
      // A refusal shows on the canvas, and there is no caller to tell.
      this.set(Object.fromEntries(keys.map((key) => [key, this.getAttribute(key)]))).catch(() => {});
    }
  }

  /** @param {FileList | null | undefined} files */
  async #openFiles(files) {
    for (const file of [...(files ?? [])]) {
      const bytes = new Uint8Array(await file.arrayBuffer());
      this.#connection?.scope.openFile(file.name, bytes);
    }
  }
}

if (!customElements.get("norm-scope")) customElements.define("norm-scope", NormScope);
