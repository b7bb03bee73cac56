// The one download that every element on a page shares.

import * as firstInstance from "./core.js";
import { FILES, MODULE_BYTES } from "./files.js";

/** The module's instance in the page. After a panic, a fresh one takes its place. */
export let core = firstInstance;
/** Fires `panic`, with the reason as its detail, when that instance can no longer be trusted. */
export const failures = new EventTarget();

let panics = 0;
/** @type {Promise<WebAssembly.Module> | undefined} */
let compiling;
/** @type {Promise<WebAssembly.Module> | undefined} */
let loading;
/** @type {Set<(share: number) => void>} */
const watchers = new Set();

/**
 * Tens of megabytes would otherwise wait for a garbage collection, which a steady page may never need.
 * @param {Uint8Array<ArrayBuffer>} bytes
 */
function free({ buffer }) {
  buffer.transfer(0);
}

/** @returns {Promise<WebAssembly.Module>} */
async function download() {
  const response = await fetch(FILES["core_bg.wasm"]);
  if (!response.ok || !response.body) throw new Error(`${response.url} answered ${response.status}`);
  const [reader, bytes] = [response.body.getReader(), new Uint8Array(MODULE_BYTES)];
  let received = 0;
  for (let { value } = await reader.read(); value; { value } = await reader.read()) {
    if (received + value.length > MODULE_BYTES) {
      throw new Error(`${response.url} is from another build; reload the page`);
    }
    bytes.set(value, received);
    received += value.length;
    free(value);
    for (const watcher of watchers) watcher(received / MODULE_BYTES);
  }
  const module = await WebAssembly.compile(bytes.subarray(0, received));
  free(bytes);
  return module;
}

/** @returns {Promise<WebAssembly.Module>} */
async function instantiate() {
  const module = await (compiling ??= download());
  // The glue holds one instance, and is evaluated once for each address.
  /** @type {typeof core} */
  const fresh =
    panics === 0 ? core : await import(/* @vite-ignore */ /* webpackIgnore: true */ `${FILES["core.js"]}#${panics}`);
  await fresh.default({ module_or_path: module });
  const earlier = panics;
  const report = (/** @type {string} */ reason) => {
    if (panics > earlier) return;
    panics++;
    loading = undefined;
    // The failed call is still on the stack.
    queueMicrotask(() => failures.dispatchEvent(new CustomEvent("panic", { detail: reason })));
  };
  fresh.reportPanics(report);
  fresh.reportFailedFrames(report);
  core = fresh;
  return module;
}

/**
 * @param {(share: number) => void} onProgress
 * @returns {Promise<WebAssembly.Module>}
 */
export function loadModule(onProgress) {
  watchers.add(onProgress);
  loading ??= instantiate().catch((error) => {
    loading = compiling = undefined;
    throw error;
  });
  return loading.finally(() => watchers.delete(onProgress));
}
