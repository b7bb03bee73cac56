// What people bring or make themselves: a normalizer, a picture, masks and a record of their own model.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { PNG } from "pngjs";
import { ROOT, coloured, launch, serve, until, visit } from "./harness.js";

const RECORD = readFileSync(join(ROOT, "tests/fixtures/record-1.normscope-record"));
const files = {};
const [server, browser] = await Promise.all([serve(files), launch()]);
after(() => browser.close().then(server.close));

async function open(context, link) {
  const tab = await visit(browser, `${server.url}?backend=cpu#${link}`);
  context.after(() => tab.close().then(() => assert.deepEqual(tab.errors, [])));
  await tab.call((scope) => scope.ready);
  return tab;
}

test("a normalizer is built by clicking its pools, and trains beside an unchanged copy", async (context) => {
  const { page, call, click, find } = await open(context, "widths=8&blocks=2&probe_size=16&at=2");
  await find("step 2");
  await click("Normalizer of layer 2", "Build your own…", "GN:4 for the mean", "Use GN:4~BN/BN");
  await find("At step 2 you changed layer 2 from BN to GN:4~BN/BN.");
  await until("the link", () => decodeURIComponent(page.url()).includes("changes=2:norm=bn,gn:4~bn/bn"));
  await call((scope) => scope.step(5));
  const rows = await call((scope) => scope.metrics());
  const weights = rows.filter((row) => row.step === 7 && row.metric.startsWith("sn_"));
  assert.deepEqual(weights.map((row) => row.metric).sort(), ["sn_mean_bn", "sn_mean_gn_1"]);
  await click("Normalizer of layer 1", "Build your own…", "BN for the variance");
  await find(/^Not yet: the variance needs a pool/);
});

test("the save arrow gives one figure with its own title and size, and a picture of the first screen", async (context) => {
  const { page, call, click, find } = await open(context, "widths=8&blocks=2&probe_size=16&tab=overview&at=4");
  const saved = async (...labels) => {
    const [download] = await Promise.all([page.waitForEvent("download"), click(...labels)]);
    return readFileSync(await download.path());
  };
  await find("step 4");
  await click("Save Singularity proximity", "Title of the picture");
  await page.keyboard.type("Dead or not");
  const svg = String(await saved("Only 2", "Slide", "Large text in the picture", "Save the picture (.svg)"));
  assert.ok(/width="1280" height="720"/.test(svg) && svg.includes(">Dead or not<") && !svg.includes(">channels<"));
  await call((scope) => scope.set({ tab: "network" }));
  const png = PNG.sync.read(await saved("Save the network", "Save the picture (.png)"));
  assert.ok(png.width === 2560 && coloured(png) > 20_000);
});

test("with masks, the screen and the verdict speak of mIoU", async (context) => {
  const { click, call, find } = await open(
    context,
    "data=scenes&net=unet&widths=4,8&blocks=1&batch=2&probe_size=8&probe_every=10&at=10",
  );
  await find(/^overlap with the truth \(mIoU\)/);
  await click("Normalizer of layer 1", "GN");
  await call((scope) => scope.step(150));
  assert.equal((await call((scope) => scope.verdict()))[0].metric, "test_miou");
});

test("a record is followed as it grows, gives the Python for a change, and makes way for an experiment", async (context) => {
  files["job.normscope-record"] = RECORD.subarray(0, RECORD.length / 2);
  const { page, click, find, widgets } = await open(context, "record=job.normscope-record");
  await find(/^step [1-4]0$/);
  files["job.normscope-record"] = RECORD;
  await find("step 60");
  assert.ok(!(await widgets()).some(({ label }) => ["Play", "Fork"].includes(label)));
  await click("Normalizer of layer 3", "GN");
  await find('model = normscope.convert(model, norm="gn:4", only="top.norm")');
  await click("Dismiss", "Overview", "Diagnosis", "Inspector");
  await find("What BN averages over in top.norm");
  await page.reload();
  await find("step 60");
  await click("Experiments", "The opening scene");
  await find("Normalizer of layer 8");
});

test("a dropped record opens, a second is compared with it, and a foreign or broken one is refused", async (context) => {
  const { page, call, click, find } = await open(context, "at=0");
  const drop = (bytes) =>
    call((scope, bytes) => scope.open([new File([new Uint8Array(bytes)], "record.normscope-record")]), [...bytes]);
  await drop(Buffer.from("these are only my notes")).catch(() => {});
  await find(/this is not a normscope record/);
  await find("Normalizer of layer 8");
  await drop(RECORD);
  await find("step 60");
  await drop(RECORD.subarray(0, RECORD.length / 2));
  await find("Dashes and brackets are small.");
  await click("Close record");
  await find("step 60");
  await page.goBack();
  await find("Normalizer of layer 8");
  await page.goto(
    `${server.url}?backend=cpu&again#record=${encodeURIComponent("https://example.org/a.normscope-record")}`,
  );
  await find(/a link opens records from this site only/);
});
