// The whole app as one HTML file, which works offline and from file://.

import { FILES, MODULE_BYTES } from "./files.js";

/**
 * @typedef {import("./worker.js").Entries} Entries
 *
 * @typedef {object} Cargo Files are gzipped, as data URLs.
 * @property {Record<string, string>} app
 * @property {[name: string, entries: [path: string, packed: string][]][]} files
 * @property {string} link
 * @property {number} moduleBytes
 */

/**
 * The page's only script. It is copied as text, so it may use nothing but its arguments.
 * @param {Cargo} cargo
 * @param {(contents: Blob) => Promise<string>} dataUrl
 */
async function unpack({ app, files, link, moduleBytes }, dataUrl) {
  /** @type {HTMLElement} */ (document.querySelector("p")).textContent = "Unpacking normscope…";
  /** @type {(packed: string) => Promise<Blob>} */
  const open = async (packed) =>
    new Response((await fetch(packed)).body?.pipeThrough(new DecompressionStream("gzip"))).blob();
  /** @type {(contents: BlobPart) => string} */
  const address = (contents) => URL.createObjectURL(new Blob([contents], { type: "text/javascript" }));
  /** @type {Record<string, string>[]} */
  const [imports, originals] = [{}, {}];
  for (const [name, packed] of Object.entries(app)) {
    const contents = await open(packed);
    // On file://, a worker cannot reach the page's blobs. It is handed the main module, and reads the others from data URLs.
    originals[name] =
      name === "core_bg.wasm" ? address(contents) : await dataUrl(new Blob([contents], { type: "text/javascript" }));
    // A blob has no folder for a relative import to start from.
    if (name.endsWith(".js"))
      imports[`normscope/${name}`] = address(
        (await contents.text()).replaceAll(/^((?:import .*|\}) from ")\.\//gm, "$1normscope/"),
      );
  }
  const listed = `Object.fromEntries(${JSON.stringify(Object.entries(originals))}.map(([name, url]) => [name, new URL(url)]))`;
  imports["normscope/files.js"] = address(`export const MODULE_BYTES = ${moduleBytes}, FILES = ${listed};`);
  document.head.append(
    Object.assign(document.createElement("script"), { type: "importmap", textContent: JSON.stringify({ imports }) }),
  );
  const entry = "normscope/normscope.js";
  await import(/* @vite-ignore */ /* webpackIgnore: true */ entry);
  const scope = /** @type {import("./normscope.js").NormScope} */ (document.createElement("norm-scope"));
  for (const [name, entries] of files) {
    scope.provided.set(
      name,
      await Promise.all(entries.map(async ([path, packed]) => /** @type {Entries[0]} */ ([path, await open(packed)]))),
    );
  }
  scope.setAttribute("link", link);
  scope.toggleAttribute("autoplay", true);
  scope.toggleAttribute("engaged", window === window.top);
  document.body.replaceChildren(scope);
}

/**
 * @param {Blob} contents
 * @returns {Promise<string>}
 */
async function toDataUrl(contents) {
  const reader = new FileReader();
  await new Promise((onload, onerror) => Object.assign(reader, { onload, onerror }).readAsDataURL(contents));
  return String(reader.result);
}

/**
 * @param {Blob} contents
 * @returns {Promise<string>}
 */
async function pack(contents) {
  return toDataUrl(await new Response(contents.stream().pipeThrough(new CompressionStream("gzip"))).blob());
}

/**
 * @param {string} link
 * @param {[name: string, entries: Entries][]} userFiles
 * @returns {Promise<Blob>}
 */
export async function standalonePage(link, userFiles) {
  /** @type {(file: [string, URL]) => Promise<[string, string]>} */
  const own = async ([name, url]) => {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`${response.url} answered ${response.status}`);
    return [name, await pack(await response.blob())];
  };
  /** @type {Cargo} */
  const cargo = {
    app: Object.fromEntries(await Promise.all(Object.entries(FILES).map(own))),
    files: [],
    link,
    moduleBytes: MODULE_BYTES,
  };
  for (const [name, entries] of userFiles) {
    cargo.files.push([
      name,
      await Promise.all(
        entries.map(async ([path, contents]) => /** @type {[string, string]} */ ([path, await pack(contents)])),
      ),
    ]);
  }
  // With no `<` in it, no name or link can end the script.
  const json = JSON.stringify(cargo).replaceAll("<", "\\u003c");
  const page = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>normscope</title>
<link rel="icon" href="data:,">
<style>body { margin: 0; font: 16px system-ui, sans-serif } norm-scope { height: 100dvh } p { margin: 40vh 1em 0; text-align: center }</style>
<body>
<p role="status">normscope needs scripts, which are off here. If this is a preview, download the file and open it in a browser.</p>
<script>(${unpack})(${json}, ${toDataUrl}).catch((error) => (document.querySelector("p").textContent = "normscope could not start: " + error));</script>
</html>
`;
  return new Blob([page], { type: "text/html" });
}
