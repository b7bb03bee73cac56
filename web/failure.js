// What an element shows after a panic in the page, when its app can show nothing more.

import { download } from "./intake.js";
import { FAILURE_MARKUP } from "./shell.js";

/**
 * @param {ShadowRoot} root
 * @param {string} reason
 * @param {Promise<import("./session.js").Rescued>} rescuing
 * @returns {Promise<import("./session.js").Rescued>} Resolves when the user chooses to carry on.
 */
export async function showFailure(root, reason, rescuing) {
  root.innerHTML = FAILURE_MARKUP;
  const find = (/** @type {string} */ selector) => /** @type {HTMLButtonElement} */ (root.querySelector(selector));
  const [outlook, resume, save] = [".outlook", ".resume", ".save"].map(find);
  find(".reason").textContent = reason;
  const rescued = await rescuing;
  const { lab, status } = rescued;
  outlook.textContent = lab
    ? "Your runs are safe, and go on from where they were."
    : "Your runs can be trained again, with the changes that you made.";
  resume.disabled = false;
  save.disabled = !lab && !status.address;
  save.onclick = () =>
    lab
      ? download("lab.normscope", /** @type {Uint8Array<ArrayBuffer>} */ (lab))
      : download("link.txt", `#${status.address}\n`);
  await new Promise((onclick) => Object.assign(resume, { onclick }));
  return rescued;
}
