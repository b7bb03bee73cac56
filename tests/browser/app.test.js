// The page, used by clicks, in Chromium without WebGPU.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { ROOT, coloured, launch, serve, until, visit } from "./harness.js";

const [server, browser] = await Promise.all([serve(), launch()]);
after(() => browser.close().then(server.close));

const QUICK = "#widths=8&blocks=3&batch=8&probe_size=32&probe_every=10&tab=overview";
/** Inside the plots of each of the four cards, clear of their legends. */
const CARDS = [
  [270, 150],
  [825, 150],
  [270, 405],
  [825, 405],
].map(([x, y]) => ({ x, y, width: 520, height: 150 }));

async function open(context, path, options) {
  const page = await visit(browser, server.url + path, options);
  context.after(async () => {
    await page.close();
    assert.deepEqual(page.errors, []);
  });
  const rows = () => page.call((scope) => scope.metrics());
  const lastStep = async () => Math.max(...(await rows()).map((row) => row.step));
  const newest = async (layer, run = "run") => {
    const own = (await rows()).filter((row) => row.layer === layer && row.run === run);
    return own.filter((row) => row.step === own.at(-1).step).map((row) => row.metric);
  };
  return { ...page, rows, lastStep, newest };
}

test("the page trains by itself, with all four plots alive and nothing fetched from elsewhere", async (context) => {
  const { call, pixels, lastStep, requests, find } = await open(context, "#tab=overview");
  await until("30 steps", async () => (await lastStep()) > 30);
  assert.equal(await call((scope) => scope.backend), "cpu");
  for (const card of CARDS) {
    const before = await pixels(card);
    assert.ok(coloured(before) > 300, "the plot has coloured marks");
    await until("the plot to move", async () => !(await pixels(card)).data.equals(before.data));
  }
  await find("CPU · simd128");
  assert.deepEqual(
    requests.filter((url) => !url.startsWith(server.url) && !url.startsWith("blob:")),
    [],
  );
});

test("a click changes layer 3 from BN to GN, and training goes on", async (context) => {
  const { click, newest, lastStep, rows } = await open(context, "");
  await until("a few probes", async () => (await lastStep()) > 24);
  const before = await rows();
  assert.ok((await newest(3)).includes("esm_mu"));
  await click("Normalizer of layer 3", "GN");
  await until("layer 3 to lose its estimates", async () => !(await newest(3)).includes("esm_mu"));
  assert.ok((await newest(2)).includes("esm_mu"));
  const swapped = await lastStep();
  await until("more steps", async () => (await lastStep()) > swapped + 20);
  // The probe at the step of the change is taken anew.
  const earlier = (all) => all.filter((row) => row.run === "run" && row.step <= 24);
  assert.deepEqual(earlier(await rows()), earlier(before));
});

test("pause, step, reset and a new seed", async (context) => {
  const { click, find, lastStep, rows } = await open(context, QUICK);
  await click("Pause", "Reset");
  await find("step 0");
  await click("Step", "Step");
  await find("step 2");
  const first = await rows();
  await click("Reset", "Step", "Step");
  await find("step 2");
  assert.deepEqual(await rows(), first);
  await click("New seed", "Step", "Step");
  await find("step 2");
  assert.notDeepEqual(await rows(), first);
  await click("Play");
  await until("training", async () => (await lastStep()) > 10);
});

test("the picker offers the groups that fit, and a refusal of others leaves the run going", async (context) => {
  const { call, click, find, lastStep, page, widgets } = await open(context, QUICK);
  await click("Experiments", "Real problems", "72 channels, 32 groups");
  await find(/32 groups/);
  await click("Normalizer of layer 2");
  await find("72 groups");
  const offered = (await widgets())
    .filter(({ label }) => /^\d+ groups$/.test(label))
    .map(({ label }) => parseInt(label));
  assert.deepEqual(
    offered.sort((a, b) => a - b),
    [1, 2, 3, 4, 6, 8, 9, 12, 18, 24, 36, 72],
  );
  await assert.rejects(call((scope) => scope.set({ norm: "bn,gn:32" })));
  await find(/layer 2.*1, 2, 3, 4, 6, 8, 9, 12, 18, 24, 36, 72/);
  await page.keyboard.press("Escape");
  const refused = await lastStep();
  await until("more steps", async () => (await lastStep()) > refused + 5);
});

test("a fork takes a change that its parent does not, and undo takes both back", async (context) => {
  const { click, find, newest, rows } = await open(context, QUICK);
  await click("Fork");
  await find("Run run fork 1");
  await click("Normalizer of all layers", "SN");
  await until("the fork's switch", async () => (await newest(1, "run fork 1")).includes("sn_mean_bn"));
  assert.ok(!(await newest(1)).includes("sn_mean_bn"));
  await click("Undo", "Undo");
  await until("one run", async () => (await rows()).every((row) => row.run === "run"));
});

test("a finding's fix mends the run in a fork", async (context) => {
  const { click, find, rows } = await open(context, QUICK);
  await click("Experiments", "Real problems", "Good in training mode, near chance in test mode");
  await find("step 200 of 200");
  await click("Overview", "Try recalibration in a fork");
  await find(/^Findings for recalibrated/);
  const [before] = (await rows()).filter((row) => row.metric === "test_accuracy" && row.step === 200);
  const shown = (await find(/^recalibrated: \d+\.\d%/)).label;
  assert.ok(before.value < 0.35 && parseFloat(shown.split(": ")[1]) > 60, `${before.value} became ${shown}`);
});

test("a diverged run says where, and goes back", async (context) => {
  const { click, find, lastStep } = await open(
    context,
    "#widths=8&blocks=3&batch=8&norm=none&probe_size=8&changes=20:lr=3000",
  );
  await find(/diverged at step 2\d, first in layer \d/);
  const stopped = await lastStep();
  await click(/^Go back, to step \d+, before learning rate 3,?000/);
  await until("it to train on", async () => (await lastStep()) > stopped + 30);
});

test("scrubbing shows a past moment, and the inspector lights what shares a statistic", async (context) => {
  const { click, find, page, pixels } = await open(context, `${QUICK}&steps=60&norm=bn,ln`);
  await find("step 60 of 60");
  const now = await pixels(CARDS[1]);
  await page.mouse.click(410, 680);
  await find(/^Looking back at step [12]0$/);
  assert.ok(!(await pixels(CARDS[1])).data.equals(now.data));
  await click("Back to now", "Inspect layer 1");
  await find("Channel 8");
  const block = await find("Block of values");
  const litAt = async (across) => {
    await page.mouse.move(block.x + across * block.width, block.y + block.height / 2);
    await find("Block of values");
    return coloured(await pixels({ ...block, width: block.width / 2 }));
  };
  assert.ok((await litAt(0.2)) > 1000 && (await litAt(0.8)) === 0, "BN lights the pointed column only");
});

test("a sweep reports progress and can be cancelled", async (context) => {
  const { click, find } = await open(context, `${QUICK}&tab=sweep&sweep=steps=5|9999999|6`);
  await find("1 of 3 runs");
  await click("Cancel sweep");
  await find("1 of 3 runs, 2 cancelled");
  await find("Play");
});

test("files go in and come out", async (context) => {
  const { click, page, find, rows } = await open(context, `${QUICK}&steps=5`);
  const choose = async (file) => {
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), click("File", /^Open an experiment/)]);
    await chooser.setFiles(file);
  };
  const save = async (label) => {
    const [download] = await Promise.all([page.waitForEvent("download"), click("File", label)]);
    return readFile(await download.path());
  };
  await find("step 5 of 5");
  await choose(join(ROOT, "tests/fixtures/colour.npz"));
  await find("step 0 of 5");
  await click("Play");
  await find("step 5 of 5");
  const loss = (await rows()).findLast((row) => row.metric === "test_loss").value;
  assert.ok((await save(/^Save the metrics/)).toString().includes(`run,5,,test_loss,${loss}`));
  assert.match((await save(/^Save the experiment/)).toString(), /data = "colour.npz"/);
  await choose({
    name: "w.safetensors",
    mimeType: "application/octet-stream",
    buffer: await save(/^Save the weights/),
  });
  await find("step 0 of 5");
  assert.equal((await rows()).find((row) => row.run === "weights" && row.metric === "test_loss").value, loss);
});

test("a bad link says what is wrong", async (context) => {
  const { find } = await open(context, "#nrom=gn");
  await find(/Did you mean “norm”/);
});

test("at phone width the plots stack", async (context) => {
  const { find, pixels } = await open(context, "#tab=overview", {
    viewport: { width: 390, height: 1100 },
    deviceScaleFactor: 2,
  });
  const [first, second] = [await find("Singularity proximity"), await find("StatDiff")];
  assert.ok(first.x === second.x && second.y > first.y + 300);
  assert.ok((await find("Sweep")).y === (await find("Overview")).y, "the app has all 390 points of width");
  assert.ok(coloured(await pixels()) > 2000);
});

test("a list with a field opens, and takes a typed value", async (context) => {
  const { click, page, call } = await open(context, QUICK);
  await click("lr", "Type lr");
  await page.keyboard.press("Control+a");
  await page.keyboard.type("0.07\n", { delay: 100 });
  await until("the new rate", () => call((scope) => scope.link.includes("lr=0.07")));
});
