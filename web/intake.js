// Files on their way in. They stay in the browser's hands, and only the worker reads the large ones.

import { core } from "./loading.js";
import { DROPPED } from "./worker.js";

/** Enough of a TOML file to refuse it as too long. */
const LONGEST_DOCUMENT = 16 << 20;

/**
 * @typedef {import("./worker.js").Entries} Entries
 * @typedef {[name: string, entries: Entries, isFolder: boolean]} Item
 */

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<Entries>}
 */
async function walk(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) =>
      /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject),
    );
    return [[entry.fullPath.slice(1), file]];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const found = [];
  // A reader gives a folder's entries a hundred at a time.
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (some.length === 0) return (await Promise.all(found)).flat();
    found.push(...some.map(walk));
  }
}

/**
 * @param {DataTransfer} transfer It is emptied when the event ends, so it is read at once.
 * @returns {Promise<Item[]>}
 */
export function dropped(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  return Promise.all(
    items.map(async (item) => {
      const [entry, file] = [item.webkitGetAsEntry(), /** @type {File} */ (item.getAsFile())];
      return entry?.isDirectory ? [entry.name, await walk(entry), true] : [file.name, [[file.name, file]], false];
    }),
  );
}

/**
 * @param {Iterable<File>} files
 * @returns {Item[]}
 */
export function chosen(files) {
  // Loose files stay apart, even if they share a name.
  const groups = Map.groupBy(files, (file) => file.webkitRelativePath.split("/")[0] || file);
  return [...groups].map(([key, own]) =>
    typeof key === "string"
      ? [key, own.map((file) => [file.webkitRelativePath, file]), true]
      : [key.name, [[key.name, key]], false],
  );
}

/**
 * The things to open, each under a name of its own.
 * @param {Item[]} items
 * @returns {{name: string, kind: string, entries: Entries}[]}
 */
export function grouped(items) {
  const listed = items.map(([name, entries, isFolder]) => [name, isFolder ? entries.map(([path]) => path) : null]);
  /** @type {{kind: string, members: number[]}[]} */
  const groups = JSON.parse(core.groupFiles(JSON.stringify(listed)));
  const names = groups.map(({ members }) => {
    const [first] = members.map((member) => items[member][0]).sort();
    return members.length > 1 ? `${first} and ${members.length - 1} more` : first;
  });
  return groups.map(({ kind, members }, index) => {
    const folder = names.indexOf(names[index]) < index ? `${index}/` : "";
    return { name: DROPPED + folder + names[index], kind, entries: members.flatMap((member) => items[member][1]) };
  });
}

/**
 * Unlike `Blob.text`, a reader follows the byte order mark that Windows writes.
 * @param {Blob} file
 * @returns {Promise<string>}
 */
export async function textOf(file) {
  const reader = new FileReader();
  await new Promise((onload, onerror) =>
    Object.assign(reader, { onload, onerror }).readAsText(file.slice(0, LONGEST_DOCUMENT), "utf-8"),
  );
  return String(reader.result);
}

/**
 * @param {string} name
 * @param {BlobPart} contents
 */
export function download(name, contents) {
  const href = URL.createObjectURL(new Blob([contents]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @param {string} svg
 * @param {number} scale
 * @returns {Promise<Blob>}
 */
export async function asPng(svg, scale) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  await image.decode();
  const canvas = new OffscreenCanvas(scale * image.width, scale * image.height);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}
