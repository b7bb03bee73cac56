// The one download that every element on a page shares.

import init from "./core.js";
import { FILES, MODULE_BYTES } from "./files.js";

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
  await init({ module_or_path: module });
  return module;
}

/**
 * @param {(share: number) => void} onProgress
 * @returns {Promise<WebAssembly.Module>}
 */
export function loadModule(onProgress) {
  watchers.add(onProgress);
  loading ??= download().catch((error) => {
    loading = undefined;
    throw error;
  });
  return loading.finally(() => watchers.delete(onProgress));
}
