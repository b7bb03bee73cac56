// Every control, and random walks over them, in the page and in the desktop window. `NORMSCOPE_LONG=1` runs the long forms.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { desktop, pageDriver } from "./drivers.js";
import { IS_LONG, operateEveryControl, walkAtRandom } from "./explore.js";
import { launch, serve } from "./harness.js";

const [server, browser] = await Promise.all([serve(), launch()]);
after(() => browser.close().then(server.close));

const TINY = "widths=8&blocks=2&batch=4&probe_size=8&probe_every=2&stem_stride=4&measure=";
/** Each puts controls on screen that the others do not. It is ready once it shows that label. */
const STATES = [
  { link: `${TINY}&norm=gn:4,bn&tab=overview&at=3`, shows: /^step 3$/ },
  { link: `${TINY}&run=a&changes=1:norm=ln&run=b&unchanged_copy_of=a&at=3`, shows: /^Next picture$/ },
  { link: `${TINY}&steps=4&sweep=lr=0.1|0.2;batch=2|4`, shows: /^4 of 4 runs$/ },
  { link: `${TINY}&norm=none&changes=2:lr=1e9&at=9`, shows: /^The run has stopped$/ },
  { link: `${TINY}&stat_momentum=0.9&scrub=8&at=4`, shows: /^Back to now$/ },
  { link: "norm=gn:5", isFirstVisit: true, shows: /^This could not be opened$/ },
  { link: "lesson=shift&homework&widths=4&stem_stride=8&probe_size=4", shows: /^Begin$/ },
  { link: `${TINY}&at=0`, file: "tests/files/plain.pt", shows: /^Sort by name$/ },
];
const SEEDS = IS_LONG ? [1, 2, 3, 4, 5, 6] : [1, 2];
const MOVES = IS_LONG ? 500 : 90;
const skip = process.platform !== "linux" && "it needs Xvfb, which only Linux has";

async function started(context, starting) {
  const driver = await starting;
  context.after(driver.close);
  return driver;
}

async function operateAll(context, driver) {
  const operated = await operateEveryControl(driver, STATES);
  context.diagnostic(`${operated.length} controls`);
  for (const path of ["lr > Type lr", "Architecture > widths > Type widths", "Share > Large text", "Sort by name"])
    assert.ok(operated.includes(path), path);
}

/** The legend names a score's step only if it is not the step on screen, which a run at rest never needs. */
function check({ widgets }) {
  const labels = widgets.map((widget) => widget.label);
  if (labels.some((label) => /^Pause$|stopped|diverged/.test(label))) return;
  assert.deepEqual(
    labels.filter((label) => /^test .*% at step/.test(label)),
    [],
  );
}

async function walk(driver) {
  for (const seed of SEEDS) {
    await driver.open(STATES[seed % 2]);
    const done = await walkAtRandom(driver, { seed, moves: MOVES, check });
    assert.ok(new Set(done.map((move) => move.replace(/^\d+/, ""))).size > MOVES / 8, "the walk gets around");
  }
}

test("every control in the page does something", async (context) =>
  operateAll(context, await started(context, pageDriver(browser, server.url))));

test("a random walk leaves the page working", async (context) =>
  walk(await started(context, pageDriver(browser, server.url))));

test("a random walk leaves the window working", { skip }, async (context) => walk(await started(context, desktop())));

test(
  "every control in the window does something",
  { skip: skip || (!IS_LONG && "it starts the app anew for each control, so it is in the long form only") },
  async (context) => operateAll(context, await started(context, desktop())),
);
