// The canvas, as a polite guest: it exists only once it is seen, takes no focus unasked, and leaves the wheel,
// the finger and the keys to the page until the learner clicks in.

import { core } from "./loading.js";

/** No event tells of a slide that fades out, or of a change in its scale. */
const LOOK_EVERY_MS = 400;
const INPUTS = [
  "pointermove",
  "pointerdown",
  "pointerup",
  "pointerleave",
  "touchmove",
  "wheel",
  "keydown",
  "input",
  "focusin",
];

/**
 * @typedef {object} Options
 * @property {HTMLElement} element
 * @property {HTMLElement} plots The canvas goes in here.
 * @property {import("./connection.js").Connection} connection
 * @property {AbortSignal} signal Ends it all.
 * @property {(problem?: string) => void} onDrawn
 */

export class Surface {
  /** @type {HTMLCanvasElement | undefined} */
  #canvas;
  /** @type {boolean | undefined} */
  #isSeen;
  #isInView = false;
  #magnification = 1;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #timer;
  /** @type {ResizeObserver | undefined} */
  #resizes;
  #options;

  /** @param {Options} options */
  constructor(options) {
    this.#options = options;
    const intersections = new IntersectionObserver((entries) => {
      this.#isInView = entries[entries.length - 1].isIntersecting;
      clearInterval(this.#timer);
      if (this.#isInView) this.#timer = setInterval(() => this.#look(), LOOK_EVERY_MS);
      this.#look();
    });
    intersections.observe(options.element);
    options.signal.addEventListener("abort", () => {
      intersections.disconnect();
      clearInterval(this.#timer);
      this.#dropCanvas();
    });
    this.#listen();
    this.#engage(false);
  }

  /** Gives the keyboard to the canvas, until Escape. */
  focus() {
    this.#canvas?.focus({ preventScroll: true });
  }

  #listen() {
    const { element, plots, signal, connection } = this.#options;
    const early = { capture: true, passive: true, signal };
    for (const type of INPUTS) element.addEventListener(type, core.wake, early);
    // A finger that goes down may be about to scroll the page, so only a finished tap counts.
    document.addEventListener(
      "pointerdown",
      (event) => {
        const isTouch = event.pointerType === "touch";
        const isInside = event.composedPath().includes(element);
        if (!isInside || !isTouch || !element.matches(":focus-within")) this.#engage(isInside && !isTouch, isTouch);
      },
      early,
    );
    plots.addEventListener(
      "pointerup",
      (event) => setTimeout(() => signal.aborted || this.#engage(true, event.pointerType === "touch")),
      early,
    );
    element.addEventListener("focusout", (event) => event.relatedTarget && this.#engage(false), early);
    plots.addEventListener(
      "keydown",
      (event) => {
        // The app sees the key first, and may close a menu with it.
        if (event.key === "Escape") setTimeout(() => signal.aborted || this.#leave(), 150);
      },
      early,
    );
    plots.addEventListener("focusin", () => this.#engage(true), early);
    addEventListener("blur", () => this.#engage(false), { signal });
    document.addEventListener(
      "keydown",
      (event) => {
        if (event.key === " " && event.target === document.body && element.hasAttribute("engaged"))
          connection.scope.playOrPause();
      },
      { signal },
    );
  }

  /**
   * @param {boolean} isEngaged
   * @param {boolean} [isTouch]
   */
  #engage(isEngaged, isTouch = false) {
    this.#options.connection.scope.engage(isEngaged || this.#options.element.hasAttribute("engaged"), isTouch);
  }

  #leave() {
    const focused = /** @type {ShadowRoot} */ (this.#options.plots.getRootNode()).activeElement;
    if (focused instanceof HTMLElement && this.#options.plots.contains(focused)) focused.blur();
    this.#engage(false);
  }

  #look() {
    const { element, connection } = this.#options;
    const isSeen = this.#isInView && element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
    if (isSeen !== this.#isSeen) connection.suspend(!isSeen);
    if (this.#isSeen && !isSeen) this.#leave();
    this.#isSeen = isSeen;
    if (!isSeen) return;
    this.#undoScaling();
    if (!this.#canvas) this.#draw();
  }

  /** A slide's CSS scale would blur the canvas and mislead the pointer, so the canvas undoes it and the app zooms instead. */
  #undoScaling() {
    const { plots, connection } = this.#options;
    const magnification = plots.getBoundingClientRect().width / plots.offsetWidth;
    if (!(Math.abs(magnification / this.#magnification - 1) > 0.004) || magnification < 0.05) return;
    this.#magnification = magnification;
    plots.style.setProperty("--scale", String(magnification / (plots.currentCSSZoom ?? 1)));
    connection.scope.magnify(magnification);
    core.wake();
  }

  /**
   * Chromium's device emulation tells eframe a size in device pixels that ignores the emulated ratio, which would magnify the app.
   * @param {DOMRectReadOnly} size
   */
  #resized(size) {
    const ratio = devicePixelRatio * (this.#options.plots.currentCSSZoom ?? 1);
    const [width, height] = [size.width, size.height].map((side) => Math.round(side * ratio));
    if (this.#canvas && Math.abs(this.#canvas.width - width) > 2) Object.assign(this.#canvas, { width, height });
    // A canvas that is resized is blank, and an app at rest would not draw again.
    this.#options.connection.scope.magnify(this.#magnification);
    core.wake();
  }

  async #draw() {
    const { plots, connection, signal, onDrawn } = this.#options;
    const canvas = (this.#canvas = document.createElement("canvas"));
    // eframe takes the context as it finds it. It smooths its own edges, and multisampling is slow without a GPU.
    if (!canvas.getContext("webgl2", { antialias: false, alpha: false, depth: false })) {
      return onDrawn(
        "The plots need WebGL2, which this browser did not give. Turn on graphics acceleration in its settings, or try another browser.",
      );
    }
    // A browser keeps only so many contexts, and takes the oldest back. The next look makes a new one.
    canvas.addEventListener("webglcontextlost", () => this.#canvas === canvas && this.#dropCanvas());
    // eframe takes the focus as it starts, which nothing inert can have.
    const holder = Object.assign(document.createElement("div"), { className: "holder", inert: true });
    holder.append(canvas);
    plots.prepend(holder);
    core.wake();
    const problem = await connection.scope.draw(canvas).then(
      () => undefined,
      (error) => `The plots could not be drawn: ${error}`,
    );
    if (signal.aborted || this.#canvas !== canvas) return;
    holder.inert = false;
    for (const child of holder.children) child.setAttribute("tabindex", "-1");
    Object.assign(canvas, {
      role: "img",
      ariaLabel: "Live plots of a network in training. The table under Controls and values has their numbers.",
    });
    // Made after eframe's own, so that it has the last word.
    this.#resizes = new ResizeObserver(([{ contentRect }]) => this.#resized(contentRect));
    this.#resizes.observe(canvas);
    onDrawn(problem);
  }

  #dropCanvas() {
    const canvas = this.#canvas;
    this.#canvas = undefined;
    this.#options.connection.undraw();
    this.#resizes?.disconnect();
    const context = canvas?.parentElement && canvas.getContext("webgl2");
    if (context && !context.isContextLost()) context.getExtension("WEBGL_lose_context")?.loseContext();
    canvas?.parentElement?.remove();
  }
}
