// Measures the web app as a reader meets it: size, start-up, swaps, frames, idling and memory. Linux only.

import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { ROOT, launch, serve, visit } from "../../tests/browser/harness.js";

/** @typedef {Awaited<ReturnType<typeof visit>>} Visit */

const server = await serve({ "blank.html": "<p>" });

/** @type {(what: string, value: string) => void} */
const report = (what, value) => console.log(`| ${what} | ${value} |`);
/** @type {(values: number[]) => number} */
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/**
 * Opens a page in a browser of its own.
 * @template T
 * @param {string} path
 * @param {(page: Visit, processes: () => Promise<{type: string, id: number, cpuTime: number}[]>) => Promise<T>} work
 * @returns {Promise<T>}
 */
async function fresh(path, work) {
  const browser = await launch();
  const session = await browser.newBrowserCDPSession();
  const processes = async () => (await session.send("SystemInfo.getProcessInfo")).processInfo;
  return work(await visit(browser, server.url + path), processes).finally(() => browser.close());
}

/**
 * Steps, probes and frames a second while the page plays.
 * @param {Visit} page
 * @param {number} seconds
 */
async function rates({ call }, seconds) {
  const count = () =>
    call(async (/** @type {any} */ scope) => {
      const names = (await scope.metrics()).map((/** @type {any} */ row) => row.metric);
      const of = (/** @type {string} */ metric) => names.filter((/** @type {string} */ name) => name === metric).length;
      return [performance.now() / 1000, of("train_loss"), of("test_loss"), scope.instruments.frames()[0]];
    });
  const before = await count();
  await sleep(1000 * seconds);
  const [time, steps, probes, frames] = (await count()).map(
    (/** @type {number} */ value, /** @type {number} */ index) => value - before[index],
  );
  return {
    steps: steps / time,
    text: `${(steps / time).toFixed(0)} steps, ${(probes / time).toFixed(1)} probes, ${(frames / time).toFixed(0)} frames`,
  };
}

/**
 * The resident memory of the tab's process, without the browser's own code, which all tabs share.
 * @param {{type: string, id: number}[]} processes
 */
function rendererMegabytes(processes) {
  const statuses = processes
    .filter(({ type }) => type === "renderer")
    .map(({ id }) => readFileSync(`/proc/${id}/status`, "utf8"));
  return (
    Math.max(
      ...statuses.map(
        (status) => Number(/RssAnon:\s*(\d+)/.exec(status)?.[1]) + Number(/RssShmem:\s*(\d+)/.exec(status)?.[1]),
      ),
    ) / 1000
  );
}

console.log("\n| in Chromium | measured |\n|---|---|");
const fetched = readdirSync(join(ROOT, "dist")).filter(
  (name) => /\.(html|js|wasm)$/.test(name) && !name.startsWith("readers"),
);
const bytes = fetched.reduce((sum, name) => sum + gzipSync(readFileSync(join(ROOT, "dist", name))).length, 0);
report("first visit, gzipped", `${(bytes / 1e6).toFixed(2)} MB`);

const starts = [];
for (let round = 0; round < 3; round++) {
  const firstMove = async (/** @type {any} */ scope) => {
    while (!(await scope.metrics()).some((/** @type {any} */ row) => row.step > 0));
    for (const [drawn] = scope.instruments.frames(); scope.instruments.frames()[0] === drawn;)
      await new Promise(requestAnimationFrame);
    return performance.now();
  };
  starts.push(await fresh("", ({ call }) => call(firstMove)));
}
report("from navigation to the first frame with a moved plot", `${median(starts).toFixed(0)} ms`);

await fresh("", async (page, processes) => {
  await rates(page, 1);
  report("opening scene, a second", (await rates(page, 5)).text);
  const swap = async (/** @type {any} */ scope, /** @type {string} */ third) => {
    const start = performance.now();
    await scope.set({ norm: `bn,bn,${third},bn,ln,ln,sn,sn` });
    for (const [drawn] = scope.instruments.frames(); scope.instruments.frames()[0] === drawn;)
      await new Promise(requestAnimationFrame);
    return performance.now() - start;
  };
  const swaps = [];
  for (const third of ["gn", "sn", "bcn", "in", "ln", "gn+ws", "bn"]) swaps.push(await page.call(swap, third));
  report("a swap, until drawn: median, worst", `${median(swaps).toFixed(0)} ms, ${Math.max(...swaps).toFixed(0)} ms`);

  // Chromium's own throttle spares workers, so the whole browser is stopped for three quarters of the time.
  const ids = (await processes()).map(({ id }) => id);
  const signal = (/** @type {string} */ name) => ids.forEach((id) => process.kill(id, name));
  let isSlow = true;
  const slowed = rates(page, 6).finally(() => (isSlow = false));
  while (isSlow) {
    signal("SIGSTOP");
    await sleep(30);
    signal("SIGCONT");
    await sleep(10);
  }
  report("opening scene at a quarter speed, a second", (await slowed).text);

  const timed = (/** @type {number} */ every) =>
    page.call(async (/** @type {any} */ scope, /** @type {number} */ every) => {
      await scope.set({ probe_every: every });
      const start = performance.now();
      await scope.step(60);
      return performance.now() - start;
    }, every);
  const every = Number(/probe_every = (\d+)/.exec(readFileSync(join(ROOT, "experiments/opening.toml"), "utf8"))?.[1]);
  // A probe at every step makes its cost stand out from the noise.
  const costs = [];
  for (let round = 0; round < 7; round++) costs.push((await timed(1)) / (await timed(1e6)) - 1);
  report("diagnostics' share of the opening scene", `${((100 * median(costs)) / (median(costs) + every)).toFixed(0)}%`);

  const cpuSeconds = async () => (await processes()).reduce((sum, { cpuTime }) => sum + cpuTime, 0);
  await sleep(2000);
  const [before, [drawn]] = [
    await cpuSeconds(),
    await page.call((/** @type {any} */ scope) => scope.instruments.frames()),
  ];
  await sleep(3000);
  const [after, [drawnAfter]] = [
    await cpuSeconds(),
    await page.call((/** @type {any} */ scope) => scope.instruments.frames()),
  ];
  report(
    "paused, for 3 s",
    `${drawnAfter - drawn} frames, ${(1000 * (after - before)).toFixed(0)} ms of CPU in the whole browser`,
  );
});

const blank = await fresh("blank.html", async (_, processes) => rendererMegabytes(await processes()));
await fresh("embed.html?autoplay", async (page, processes) => {
  await rates(page, 1);
  report("the defaults, a second", (await rates(page, 5)).text);
  report("their memory, beyond an empty tab", `${(rendererMegabytes(await processes()) - blank).toFixed(0)} MB`);
});

const history =
  "net=mlp&widths=8&blocks=20&batch=4&lr=0.001&probe_size=8&measure=&run=a&run=b&norm=gn:2,bn&run=c&norm=sn&run=d&norm=ln";
await fresh(`embed.html?link="${history}"`, async ({ call }) => {
  for (const [more, total] of [
    [10_000, "10,000"],
    [90_000, "100,000"],
  ]) {
    const frames = await call(async (/** @type {any} */ scope, /** @type {number} */ more) => {
      await scope.step(more);
      const times = [];
      while (times.length < 40) {
        await scope.pause();
        await new Promise((drawn) => setTimeout(drawn, 120));
        times.push(scope.instruments.frames()[1]);
      }
      return times;
    }, more);
    report(`a frame with 4 runs of 20 layers and ${total} steps`, `${median(frames).toFixed(1)} ms`);
  }
});
server.close();
