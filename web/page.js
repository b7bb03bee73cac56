// index.html's own part: the address after `#` holds the whole state, and `?backend=cpu` picks the backend.

import "./normscope.js";

/** Browsers refuse a page that rewrites its address much more often. */
const REWRITE_MS = 350;

const scope = /** @type {import("./normscope.js").NormScope} */ (document.querySelector("norm-scope"));
const backend = new URLSearchParams(location.search).get("backend");
if (backend) scope.setAttribute("backend", backend);
// In an iframe, the wheel and the keys belong to the page around it until the learner clicks in.
scope.toggleAttribute("engaged", window === window.top);

/** Tells this visit's entries in the browser's history from those of an earlier one, which Undo knows nothing of. */
const visit = Math.random();
/** Each change that can be undone gets an entry, so that Back is Undo. This counts them. */
let depth = 0;
/** @type {number[]} */
let undoable = [];
/** @type {string | undefined} */
let pending;
let isResting = false;
/** Set while the browser is on its way to the entry that Undo has returned to. */
let isReturning = false;
/** Set while the app follows the browser, so that the browser is not moved in turn. */
let following = 0;

function write() {
  if (isReturning) return;
  history.replaceState({ visit, depth }, "", pending === undefined ? null : `#${pending}`);
  pending = undefined;
}

function rewrite() {
  isResting = pending !== undefined;
  if (!isResting) return;
  write();
  setTimeout(rewrite, REWRITE_MS);
}

scope.addEventListener("change", (event) => {
  pending = /** @type {CustomEvent} */ (event).detail.link;
  if (!isResting) rewrite();
});

scope.addEventListener("undoable", (event) => {
  /** @type {number[]} */
  const changes = /** @type {CustomEvent} */ (event).detail.changes;
  const added = changes.filter((change) => !undoable.includes(change));
  const undone = added.length > 0 ? [] : undoable.filter((change) => !changes.includes(change));
  undoable = changes;
  // In an iframe, the history belongs to the page around it.
  if (following > 0 || window !== window.top) return;
  for (let count = 0; count < added.length; count++) {
    write();
    history.pushState({ visit, depth: ++depth }, "");
  }
  if (undone.length > 0 && undone.length <= depth) {
    isReturning = true;
    depth -= undone.length;
    history.go(-undone.length);
  }
});

async function follow() {
  const target = history.state?.visit === visit ? history.state.depth : undefined;
  if (isReturning) {
    isReturning = target > depth;
    return write();
  }
  const steps = depth - (target ?? Infinity);
  // An address that was typed or clicked has made a new entry after the present one.
  depth = target ?? (history.state ? 0 : depth + 1);
  pending = undefined;
  write();
  following++;
  try {
    if (steps > 0 && steps <= undoable.length) {
      await Promise.all(Array.from({ length: steps }, () => scope.undo()));
    } else {
      scope.setAttribute("link", location.hash.slice(1));
      await scope.ready;
    }
  } catch {
    // A refusal shows on the canvas.
  } finally {
    following--;
  }
}

write();
scope.setAttribute("link", location.hash.slice(1));
addEventListener("popstate", follow);
