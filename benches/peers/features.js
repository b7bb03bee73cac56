// Times the element on the files that features.py has left in a folder, and prints a Markdown table.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { launch, serve, visit } from "../../tests/browser/harness.js";

const [server, browser] = await Promise.all([serve(), launch()]);
/** @type {Map<string, string[]>} */
const table = new Map();

/**
 * @param {string} name
 * @param {() => Promise<unknown>} work
 */
async function time(name, work) {
  const start = performance.now();
  await work();
  table.set(name, [...(table.get(name) ?? []), (performance.now() - start).toFixed(0)]);
}

for (const size of ["small", "large"]) {
  const { page, call, errors, close } = await visit(browser, `${server.url}embed.html?probe-size=32 batch=8`);
  /** @param {string} name */
  const open = async (name) => {
    const path = join(process.argv[2], size, name);
    await page
      .locator("#chooser")
      .setInputFiles(name === "idx" ? readdirSync(path).map((file) => join(path, file)) : path);
    await time(`open ${name}`, () => page.evaluate(`scope.open(chooser.files)`));
  };
  /** @type {(name: string, label: string) => Promise<void>} */
  const save = (name, label) =>
    time(name, () =>
      Promise.all([page.waitForEvent("download"), page.locator("button", { hasText: label }).dispatchEvent("click")]),
    );
  await call((/** @type {any} */ scope) => {
    Object.assign(globalThis, { scope });
    document.body.append(
      Object.assign(document.createElement("input"), { type: "file", id: "chooser", multiple: true }),
    );
    scope.addEventListener("error", (/** @type {CustomEvent} */ event) => console.error(event.detail.message));
    return scope.ready;
  });
  for (const name of [
    "arrays.npz",
    "idx",
    "cifar.tar.gz",
    "table.csv",
    "pictures.zip",
    "photos.zip",
    "model.safetensors",
    "lab.normscope",
  ])
    await open(name);
  await save("save the lab", "Save the whole lab");
  await save("save the metrics", "Save the metrics");
  await time("fork", () => page.evaluate(`scope.fork({ lr: 0.01 })`));
  await time("scrub, until drawn", () =>
    page.evaluate(`(async (drawn) => {
    await scope.set({ scrub: 1000 });
    while (scope.instruments.frames()[0] === drawn) await new Promise(requestAnimationFrame);
  })(scope.instruments.frames()[0])`),
  );
  await page.locator("button", { hasText: "Share" }).dispatchEvent("click");
  await save("download as one HTML file", "one HTML file");
  await time("a sweep of 4 and of 16 cells, 50 steps each", () =>
    page.evaluate(`new Promise((done) => {
    scope.link = "steps=50&sweep=lr=0.01|0.03|0.1|0.3&seeds=${size === "small" ? 1 : 4}";
    scope.ready.then(() => scope.play()).then(() => scope.addEventListener("finish", done));
  })`),
  );
  if (errors.length > 0) throw new Error(errors.join("\n"));
  await close();
}
console.log("\n| in Chromium, ms | small | large |\n|---|---|---|");
for (const [name, times] of table) console.log(`| ${name} | ${times.join(" | ")} |`);
await browser.close();
server.close();
