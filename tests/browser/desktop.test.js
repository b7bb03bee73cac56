// The desktop window, in a virtual X server.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { HEIGHT, WIDTH, desktop } from "./drivers.js";
import { until } from "./harness.js";

const skip = process.platform !== "linux" && "it needs Xvfb, which only Linux has";
const TINY = "#widths=8&blocks=3&batch=8&probe_size=16&probe_every=20&tab=overview";

async function open(context, ...words) {
  const window = await desktop();
  context.after(window.close);
  await window.start(...words);
  const click = async (...labels) => {
    for (const label of labels) await window.click(await window.find(label).then(() => window.find(label)));
  };
  return { ...window, click };
}

test("the window trains, and draws what a click on a layer's picker did", { skip }, async (context) => {
  const { folder, click } = await open(context, `${TINY}&lock=fork`);
  /** The pixels right of the settings that pass a test on red and blue. The screen's file ends in them, as BGRX. */
  const count = (passes) => {
    const screen = readFileSync(join(folder, "Xvfb_screen0")).subarray(-4 * WIDTH * HEIGHT);
    let passing = 0;
    for (let y = 150; y < 300; y++) {
      for (let x = 825; x < 1350; x++) passing += passes(screen[4 * (y * WIDTH + x) + 2], screen[4 * (y * WIDTH + x)]);
    }
    return passing;
  };
  const [blue, orange] = [() => count((red, blue) => blue > red + 100), () => count((red, blue) => red > blue + 100)];
  const first = await until("BN's blue bars", () => blue() > 200 && blue());
  await until("the plot to move", () => blue() !== first);
  assert.equal(orange(), 0);
  await click("Normalizer of layer 3", "GN");
  await until("GN's orange bar", () => orange() > 50);
});

test("the next start has the lab or the lesson that was open, and flags change a lab", { skip }, async (context) => {
  const { start, stop, look, find, click, folder } = await open(context, `${TINY}&at=7`);
  await find("step 7");
  await click("Normalizer of layer 2", "LN", "Step", "Diagnosis");
  await find("step 8");
  const { link } = await look();
  assert.equal(await stop("SIGTERM"), 0);
  await start();
  await until("the same lab", async () => (await look()).link === link);
  await start(join(folder, ".local/share/normscope/last.normscope"), "--lr", "0.123");
  await until("the flag", async () => (await look()).link?.includes("8:lr=0.123"));
  await start("examples/own-lesson.toml");
  await find("Turn down the light");
  await stop("SIGTERM");
  await start();
  await find("Turn down the light");
});

test("a file dialog that cannot open says so", { skip }, async (context) => {
  const { find, click } = await open(context, `${TINY}&at=0`);
  await click("File", /^Open an experiment/);
  await find(/no file dialog could be opened/);
});
