// All that one element has while it is in a page: its lab, its canvas, its HTML and its files.

import { Connection } from "./connection.js";
import { FILES } from "./files.js";
import { asPng, chosen, download, dropped, grouped, textOf } from "./intake.js";
import { Mirror } from "./mirror.js";
import { followRecord, readRecord } from "./records.js";
import { standalonePage } from "./standalone.js";
import { Surface } from "./surface.js";
import { DROPPED, entriesOf } from "./worker.js";

/** @typedef {{lab?: Uint8Array, base: string, status: Partial<import("./mirror.js").Status>}} Rescued What a session leaves after a panic. */

/** @returns {string | undefined} The folder that the app is served from. A single-file page has none, and nor has a bundle, which renames the files. */
function site() {
  const script = FILES["normscope.js"];
  return script.protocol.startsWith("http") && script.pathname.endsWith("/normscope.js")
    ? new URL("./", script).href
    : undefined;
}

export class Session {
  /** @type {Map<string, string>} The TOML files that were last handed over. */
  #documents = new Map();
  #openings = 0;
  /** @type {number | undefined} The record that a script hands over piece by piece. */
  #appended;
  #sources;
  #signal;
  #mirror;

  /**
   * @param {WebAssembly.Module} module
   * @param {import("./normscope.js").NormScope} element
   * @param {ShadowRoot} root
   * @param {AbortSignal} signal Ends the session.
   */
  constructor(module, element, root, signal) {
    const find = (/** @type {string} */ selector) => /** @type {HTMLInputElement} */ (root.querySelector(selector));
    this.#sources = { base: document.baseURI, provided: element.provided };
    this.#signal = signal;
    this.connection = new Connection(module, {
      backend: element.getAttribute("backend") || "auto",
      host: {
        download: (name, bytes) => download(name, /** @type {Uint8Array<ArrayBuffer>} */ (bytes)),
        downloadPng: (name, svg, scale) => this.#reporting(asPng(svg, scale).then((png) => download(name, png))),
        downloadPage: (link, lesson, names) => this.#reporting(this.#downloadPage(link, lesson, names)),
        choose: (folder) => find(folder ? ".folder" : ".files").click(),
        document: (name) => this.#documents.get(name),
        store: (key, text) => localStorage.setItem(key, text),
        stored: (key) => localStorage.getItem(key),
        storeInTab: (key, text) => sessionStorage.setItem(key, text),
        storedInTab: (key) => sessionStorage.getItem(key),
        site,
        locate: (name) => {
          if (element.provided.has(name)) return name;
          const dropped = DROPPED + name.replace(/^.*[/\\](?=.)/, "");
          return element.provided.has(dropped) ? dropped : this.#locate(name, this.#sources.base);
        },
        changed: () => this.#mirror.soon(),
      },
      onNews: (probes, answered) => {
        if (answered) this.#mirror.soon();
        else this.#mirror.eventually();
        for (const rows of probes) {
          for (const row of rows) row.value ??= NaN;
          element.dispatchEvent(new CustomEvent("probe", { detail: { run: rows[0].run, step: rows[0].step, rows } }));
        }
      },
    });
    this.#mirror = new Mirror({ element, root, scope: this.connection.scope, signal });
    const onDrawn = (/** @type {string | undefined} */ problem) => {
      Object.assign(find(".status"), { hidden: !problem, textContent: problem });
      this.#mirror.standsIn = Boolean(problem);
      if (problem) this.connection.scope.complain(problem);
    };
    const surface = new Surface({ element, plots: find(".plots"), connection: this.connection, signal, onDrawn });
    find(".enter").onclick = () => surface.focus();
    this.#takeFiles(find(".app"), [find(".files"), find(".folder")]);
    signal.addEventListener("abort", () => this.connection.close());
  }

  /** @returns {boolean} Whether there are runs to show. */
  get isOpen() {
    return this.connection.scope.isOpen();
  }

  /** @param {{link: string, src?: string, lesson?: string, scene?: string, record?: string, edits: string, autoplay: boolean}} attributes */
  async open({ link, src, lesson, scene, record, edits, autoplay }) {
    const opening = ++this.#openings;
    const keys = new URLSearchParams(link.replace(/^[^#]*#/, "").replaceAll("+", "%2B"));
    const named = lesson ?? keys.get("lesson");
    // A link may come from anyone, so its records load only from this site.
    const foreign = keys.getAll("record").find((own) => URL.parse(own, document.baseURI)?.origin !== location.origin);
    if (foreign !== undefined) throw new Error(`\`record\`: ${foreign}: a link opens records from this site only`);
    const address = named?.toLowerCase().endsWith(".toml") ? named : src;
    const file = address ? await this.#document(address, address === src) : undefined;
    this.#signal.throwIfAborted();
    if (opening !== this.#openings) throw new DOMException("another experiment was opened", "AbortError");
    const isDropped = address?.startsWith(DROPPED);
    this.#sources = { ...this.#sources, base: new URL(isDropped ? "" : (address ?? ""), document.baseURI).href };
    this.connection.useSources(this.#sources);
    this.#mirror.expectOpening();
    const shared = isDropped ? address : address && this.#locate(address, document.baseURI);
    await this.connection.ask((scope) => scope.open(link, file, shared, scene, edits, autoplay));
    this.#appended = undefined;
    for (const own of new Set([...(record ? [record] : []), ...keys.getAll("record")])) {
      await followRecord(this.connection.scope, own, this.#signal);
    }
  }

  /** @param {Uint8Array} bytes */
  appendRecord(bytes) {
    this.#appended ??= this.connection.scope.openRecord(`${DROPPED}appended`);
    this.connection.scope.readRecord(this.#appended, bytes);
  }

  /**
   * @param {Error} reason
   * @returns {Promise<Rescued>}
   */
  async rescue(reason) {
    return { base: this.#sources.base, status: this.#mirror.lastStatus, lab: await this.connection.rescue(reason) };
  }

  /** @param {Rescued} rescued */
  async resume({ lab, base, status }) {
    const name = "rescued.normscope";
    this.#sources = { ...this.#sources, base };
    this.#sources.provided.set(name, [[name, new Blob([/** @type {Uint8Array<ArrayBuffer>} */ (lab)])]]);
    this.connection.useSources(this.#sources);
    await this.connection.ask((scope) => scope.resume(name, JSON.stringify(status.presentation ?? [])));
    if (status.playing) await this.connection.ask((scope) => scope.play());
  }

  /**
   * A link may come from anyone, so its lesson loads only from this site. The page's own `src` may be anywhere.
   * @param {string} address
   * @param {boolean} isSrc
   * @returns {Promise<string>}
   */
  async #document(address, isSrc) {
    try {
      const kept = this.connection.scope.keptLessonFile(address);
      if (address.startsWith(DROPPED) && kept) return kept;
      if (!isSrc) return await textOf((await entriesOf(address, { ...this.#sources, base: document.baseURI }))[0][1]);
      const response = await fetch(address);
      if (!response.ok) throw new Error(`the server answered ${response.status}`);
      return await textOf(await response.blob());
    } catch (cause) {
      throw new Error(
        `\`${isSrc ? "src" : "lesson"}\`: ${address.replace(DROPPED, "")}: ${/** @type {Error} */ (cause).message}`,
        { cause },
      );
    }
  }

  /** @param {Promise<import("./intake.js").Item[]> | import("./intake.js").Item[]} items */
  async openFiles(items) {
    const groups = grouped(await items);
    const documents = groups.filter(({ kind }) => kind === "Document");
    this.#documents = new Map(
      await Promise.all(
        documents.map(async ({ name, entries }) => /** @type {const} */ ([name, await textOf(entries[0][1])])),
      ),
    );
    if (this.#signal.aborted || groups.length === 0) return;
    const { provided } = this.#sources;
    const replaced = new Map([...provided].filter(([own]) => groups.some(({ name }) => name === own)));
    for (const { name, entries } of groups) provided.set(name, entries);
    this.connection.useSources(this.#sources);
    this.connection.scope.openFiles(JSON.stringify(groups.map(({ name, kind }) => ({ name, kind }))));
    for (const { name, entries } of groups.filter(({ kind }) => kind === "Record")) {
      const [, file] = entries.find(([path]) => path.toLowerCase().endsWith(".normscope-record")) ?? entries[0];
      // Records of several jobs usually have one name.
      const record = this.connection.scope.openRecord(
        `${name}/${file.size}/${file instanceof File ? file.lastModified : ""}`,
      );
      await readRecord(this.connection.scope, record, file.stream());
    }
    /** @type {import("./mirror.js").Status} */
    let status;
    do {
      await this.connection.ask((scope) => scope.flush());
      status = JSON.parse(this.connection.scope.status());
    } while (status.waiting);
    // A refused file must not take the place of a good one of the same name. One that only waits for its data is not refused.
    const waitsForData = status.awaitsFile && groups.some(({ kind }) => kind !== "Data");
    if (!status.error || waitsForData) return;
    for (const { name } of groups) provided.delete(name);
    for (const [name, entries] of replaced) provided.set(name, entries);
    this.connection.useSources(this.#sources);
  }

  /**
   * How a link to the app's own page names a file.
   * @param {string} name
   * @param {string} base
   * @returns {string}
   */
  #locate(name, base) {
    const [url, folder] = [URL.parse(name, base), site()];
    if (!url || !folder || url.href === URL.parse(name, folder)?.href) return name;
    return url.origin === new URL(folder).origin ? url.pathname + url.search : url.href;
  }

  /**
   * @param {string} link
   * @param {string | undefined} lesson
   * @param {string[]} names
   */
  async #downloadPage(link, lesson, names) {
    /** @type {[string, import("./worker.js").Entries][]} */
    const files = lesson === undefined ? [] : [["lesson.toml", [["lesson.toml", new Blob([lesson])]]]];
    for (const name of names) files.push([name, await entriesOf(name, this.#sources)]);
    download("normscope.html", await standalonePage(link, files));
  }

  /** @param {Promise<void>} work Nobody waits for it, so a failure shows on screen. */
  #reporting(work) {
    work.catch((error) => this.#signal.aborted || this.connection.scope.complain(error.message));
  }

  /**
   * @param {HTMLElement} target
   * @param {HTMLInputElement[]} choosers
   */
  #takeFiles(target, choosers) {
    for (const chooser of choosers) {
      chooser.onchange = () => {
        this.#reporting(this.openFiles(chosen([...(chooser.files ?? [])])));
        chooser.value = "";
      };
    }
    for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
      // On the host, and ahead of eframe, which would keep hold of the files.
      /** @type {HTMLElement} */ (/** @type {ShadowRoot} */ (target.getRootNode()).host).addEventListener(
        type,
        (event) => {
          if (!event.dataTransfer?.types.includes("Files")) return;
          event.preventDefault();
          event.stopPropagation();
          target.classList.toggle("dropping", type === "dragover");
          if (type === "drop") this.#reporting(this.openFiles(dropped(event.dataTransfer)));
        },
        { capture: true, signal: this.#signal },
      );
    }
  }
}
