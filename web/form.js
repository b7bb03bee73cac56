// Shows one of the app's forms as real HTML, and keeps the reader's place while it changes.
// The markup comes from `src/client/html.rs`, which escapes all text.

const FIELDS = "textarea:not([readonly]), input[type=text]";

export class Form {
  /** @type {string[]} */
  #parts = [];
  #heading = "";

  /**
   * @param {HTMLElement} container It holds the parts, and is hidden when there are none.
   * @param {(part: number, item: number | undefined, text: string) => void} press
   */
  constructor(container, press) {
    this.container = container;
    /** @type {(target: Element, item: string | undefined, text?: string) => void} */
    const report = (target, item, text = "") => {
      const part = [...container.children].findIndex((part) => part.contains(target));
      press(part, item === undefined ? undefined : Number(item), text);
    };
    /** @type {HTMLButtonElement | null} */
    let clicked = null;
    container.addEventListener("click", (event) => {
      const button = /** @type {Element} */ (event.target).closest("button");
      // The first click of two may have put another button under the pointer.
      if (event.detail > 1 && button !== clicked) return;
      clicked = button;
      if (button?.dataset.item) report(button, button.dataset.item);
      else if (button) copy(button);
    });
    container.addEventListener("change", (event) => {
      const target = /** @type {HTMLInputElement} */ (event.target);
      if (!target.matches(FIELDS)) report(target, target.dataset.item ?? target.value);
    });
    container.addEventListener("input", (event) => {
      const target = /** @type {HTMLInputElement} */ (event.target);
      if (target.matches(FIELDS)) report(target, undefined, target.value);
    });
    container.addEventListener("keydown", (event) => {
      const target = /** @type {HTMLElement} */ (event.target);
      if (event.key === "Enter" && !event.isComposing && target.matches("input[type=text]")) report(target, "0");
    });
  }

  /**
   * @param {string[]} parts
   * @returns {HTMLElement[]} The parts that say something new.
   */
  show(parts) {
    const { container } = this;
    const active = /** @type {ShadowRoot} */ (container.getRootNode()).activeElement;
    const focused = active instanceof HTMLElement && container.contains(active) ? active : undefined;
    const place = [...container.children].findIndex((part) => part.contains(active));
    const heading = parts.filter((html) => html.startsWith("<h2")).join() + parts[0];
    const isNewPage = heading !== this.#heading;
    const fresh = [];
    for (const [index, html] of parts.entries()) {
      // What is being typed is ahead of what the app has heard.
      const isBeingTyped =
        index === place && focused?.matches(FIELDS) && !isNewPage && html.startsWith('<div class="field"');
      if (isBeingTyped || (html === this.#parts[index] && !isNewPage)) continue;
      const old = container.children[index];
      const part = /** @type {HTMLElement} */ (document.createRange().createContextualFragment(html).firstElementChild);
      if (old instanceof HTMLDetailsElement && part instanceof HTMLDetailsElement && !isNewPage) part.open = old.open;
      if (old) old.replaceWith(part);
      else container.append(part);
      if (!this.#parts.includes(html)) fresh.push(part);
    }
    while (container.children.length > parts.length) container.lastElementChild?.remove();
    container.hidden = parts.length === 0;
    [this.#parts, this.#heading] = [parts, heading];
    if (isNewPage) container.scrollTop = 0;
    if (focused && !focused.isConnected) this.#refocus(focused, isNewPage ? -1 : place);
    return fresh;
  }

  focus() {
    this.container.querySelector("h2")?.focus({ preventScroll: true });
  }

  /**
   * The focus goes to what took the control's place, or else to the heading.
   * @param {HTMLElement} lost
   * @param {number} place
   */
  #refocus(lost, place) {
    const part = /** @type {HTMLElement | undefined} */ (this.container.children[place]);
    if (!part) return this.focus();
    const twin = part.querySelector(
      `${lost.localName}${lost.dataset.item ? `[data-item="${lost.dataset.item}"]` : ""}:enabled`,
    );
    if (!twin) part.tabIndex = -1;
    /** @type {HTMLElement} */ (twin ?? part).focus({ preventScroll: true });
  }
}

/** @param {HTMLButtonElement} button */
async function copy(button) {
  const field = /** @type {HTMLTextAreaElement} */ (button.parentElement?.querySelector("textarea"));
  field.select();
  try {
    await navigator.clipboard.writeText(field.value);
    button.textContent = "Copied";
  } catch {
    // An iframe, or a page without HTTPS, may have no clipboard.
    button.textContent = "Press Ctrl+C";
  }
}
