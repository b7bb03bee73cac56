// Runs the lab in a Web Worker. The page sends the compiled module, so it is downloaded and compiled once.

import init, { LabService } from "./core.js";

/**
 * @typedef {object} Setup
 * @property {WebAssembly.Module} module
 * @property {MessagePort} port Requests come in and events go out here.
 * @property {string} backend
 * @property {string} base The address that files are relative to.
 */

/** @param {Setup} setup */
export async function start({ module, port, backend, base }) {
  await init({ module_or_path: module });
  const lab = new LabService(backend, {
    post: (events) => port.postMessage(events, [events.buffer]),
    breathe: nextTask(),
    read: (name) => read(new URL(name, base), base),
  });
  port.onmessage = ({ data }) => lab.receive(data);
}

/**
 * Waits behind the messages already queued. A timer would add 4 ms each time.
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

/**
 * A link can name a file, and must not be able to make the reader's browser call on another site.
 * @param {URL} url
 * @param {string} base
 * @returns {Promise<Uint8Array>}
 */
async function read(url, base) {
  if (url.origin !== new URL(base).origin) throw new Error("files load only from the page's own site");
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}
