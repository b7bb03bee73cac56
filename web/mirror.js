// Keeps the element's HTML in step with the app, and turns the app's changes into events.

import { Form } from "./form.js";

/** While training runs, the lesson follows this often, and the table of values less often, so that it can be read. */
const [FOLLOW_MS, TABLE_MS] = [200, 1500];

/**
 * @typedef {object} Status
 * @property {string | null} address
 * @property {[string, string][]} presentation
 * @property {boolean} waiting
 * @property {boolean} awaitsFile
 * @property {boolean} playing
 * @property {boolean} ended
 * @property {number[]} undoable
 * @property {string | null} error
 * @property {string} theme
 * @property {string} textSize
 * @property {boolean} showsText
 * @property {import("./types.js").LessonState | null} lesson
 */

export class Mirror {
  /** @type {Partial<Status>} */
  #status = { playing: false, ended: false, error: null, lesson: null, undoable: [] };
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #isQueued = false;
  #tableTime = 0;
  /** @type {string | undefined} The last link that was announced, or that the page itself asked for. */
  #address;
  /** @type {Element | null} */
  #focusBeforeDialog = null;
  #forms;
  #options;
  /** Whether the controls stay in view, in place of a canvas that could not be had. */
  standsIn = false;

  /** @param {{element: HTMLElement, root: ShadowRoot, scope: import("./core.js").Scope, signal: AbortSignal}} options */
  constructor(options) {
    this.#options = options;
    const { root, scope, signal } = options;
    /** @param {string} name */
    const form = (name) => new Form(this.#find(`.${name}`), (part, item, text) => scope.press(name, part, item, text));
    this.#forms = { lesson: form("lesson"), share: form("share"), controls: form("controls") };
    this.#find(".text").hidden = false;
    for (const type of ["keydown", "keyup", "keypress"]) {
      // Keys typed in here are not meant for a slide deck, which cannot see that the focus is in a field.
      root.addEventListener(
        type,
        (event) => {
          event.stopPropagation();
          const { key, target } = /** @type {KeyboardEvent} */ (event);
          if (key !== "Escape" || type !== "keydown" || this.#find(".plots").contains(/** @type {Node} */ (target)))
            return;
          if (this.#forms.share.container.hidden) /** @type {HTMLElement} */ (target).blur();
          scope.closeDialogs();
        },
        { signal },
      );
    }
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
  }

  /** The app may be in the middle of a call, so this waits for it to return. */
  soon() {
    if (this.#isQueued) return;
    this.#isQueued = true;
    queueMicrotask(() => {
      this.#isQueued = false;
      this.#update(true);
    });
  }

  eventually() {
    this.#timer ??= setTimeout(() => this.#update(false), FOLLOW_MS);
  }

  /** @returns {Partial<Status>} As it was last seen, which outlasts a panic. */
  get lastStatus() {
    return { ...this.#status, address: this.#address };
  }

  /** The next link is the page's own doing, and no news to it. */
  expectOpening() {
    this.#address = undefined;
  }

  /**
   * @param {string} selector
   * @returns {HTMLElement}
   */
  #find(selector) {
    return /** @type {HTMLElement} */ (this.#options.root.querySelector(selector));
  }

  /** @param {boolean} isUrgent */
  #update(isUrgent) {
    const { scope, signal } = this.#options;
    if (signal.aborted) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    /** @type {Status} */
    const status = JSON.parse(scope.status());
    Object.assign(this.#find(".app").dataset, { theme: status.theme, textSize: status.textSize });
    this.#find(".text").classList.toggle("shown", status.showsText || this.standsIn);
    const news = this.#showLesson(scope.form("lesson"));
    this.#showShare(scope.form("share"));
    const isInUse = isUrgent && this.#find(".text").matches(".shown, :focus-within");
    if (
      isInUse ||
      status.playing !== this.#status.playing ||
      status.waiting !== this.#status.waiting ||
      status.error !== this.#status.error ||
      performance.now() > this.#tableTime + TABLE_MS
    ) {
      this.#tableTime = performance.now();
      news.push(...this.#forms.controls.show(scope.form("controls")).filter((part) => part.matches(".callout")));
    } else {
      this.eventually();
    }
    if (status.showsText && !this.#status.showsText) this.#forms.controls.focus();
    const focused = /** @type {HTMLElement | null} */ (this.#options.root.activeElement);
    // The panel stays in view while it has the focus.
    if (!status.showsText && this.#status.showsText && this.#find(".text").contains(focused)) focused?.blur();
    // Only if the learner is already in the app, so that a lesson in a page does not take the focus from the page.
    if (status.lesson && status.lesson.title !== this.#status.lesson?.title && focused) this.#forms.lesson.focus();
    if (news.length > 0) this.#find(".announcer").textContent = news.map((part) => part.textContent).join(" ");
    this.#announce(status);
  }

  /**
   * @param {string[]} parts
   * @returns {HTMLElement[]} A result that has just come in.
   */
  #showLesson(parts) {
    const fresh = this.#forms.lesson.show(parts);
    const first = fresh.findIndex((part) => part.matches(".callout, table"));
    if (first < 0 || fresh.some((part) => part.matches("h2"))) return [];
    // Not `scrollIntoView`, which would move the page around the element too.
    this.#forms.lesson.container.scrollTo({ top: fresh[first].offsetTop - 12, behavior: "smooth" });
    return fresh.slice(first, first + 2);
  }

  /** @param {string[]} parts */
  #showShare(parts) {
    const { share } = this.#forms;
    if (share.container.hidden && parts.length === 0) return;
    const isOpening = share.container.hidden;
    if (isOpening) this.#focusBeforeDialog = this.#options.root.activeElement;
    share.show(parts);
    for (const behind of [".lesson", ".plots", ".text"]) this.#find(behind).inert = parts.length > 0;
    if (isOpening) share.focus();
    if (parts.length === 0 && this.#focusBeforeDialog instanceof HTMLElement)
      this.#focusBeforeDialog.focus({ preventScroll: true });
  }

  /** @param {Status} status */
  #announce(status) {
    const [before, address] = [this.#status, this.#address];
    this.#status = status;
    this.#address = status.address ?? address;
    /** @type {[string, unknown, unknown?][]} */
    const events = [
      ["undoable", String(status.undoable) !== String(before.undoable), { changes: status.undoable }],
      ["change", address !== undefined && status.address && status.address !== address, { link: status.address }],
      [status.playing ? "play" : "pause", status.playing !== before.playing],
      ["finish", status.ended && !before.ended],
      ["lesson", JSON.stringify(status.lesson) !== JSON.stringify(before.lesson), status.lesson],
      ["error", status.error && status.error !== before.error, { message: status.error }],
    ];
    for (const [type, isDue, detail] of events)
      if (isDue) this.#options.element.dispatchEvent(new CustomEvent(type, { detail }));
  }
}
