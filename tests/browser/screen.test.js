// The first screen: a swap with real clicks, the phone, and snapshots. `NORMSCOPE_SNAPSHOTS=write` renews the snapshots.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { PNG } from "pngjs";
import { ROOT, coloured, launch, serve, until, visit } from "./harness.js";

const [server, browser] = await Promise.all([serve(), launch()]);
after(() => browser.close().then(server.close));

const SCENE =
  "#norm=bn,bn,bn,bn,bn,bn,sn,sn&lr=0.03&lr_batch=32&test_shift=contrast:0.7&probe_size=128&probe_every=10&measure=";
const LAPTOP = { viewport: { width: 1366, height: 768 } };
const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true };

async function open(context, link, options) {
  const tab = await visit(browser, `${server.url}?backend=cpu${link}`, options);
  context.after(() => tab.close().then(() => assert.deepEqual(tab.errors, [])));
  await tab.call((scope) => scope.ready);
  return tab;
}

test("a click on a layer starts an unchanged copy, and the verdict is shown, announced and taken back", async (context) => {
  const { page, call, click, find } = await open(context, `${SCENE}&at=200`, LAPTOP);
  await find("step 200");
  await click("Normalizer of layer 1", "GN");
  await find("It is too early to tell.");
  assert.deepEqual(await call((scope) => scope.verdict()), []);
  await call((scope) => scope.step(200));
  await find("Accuracy is clearly better.");
  const { y, height } = await find("Take it back");
  assert.ok(y + height < 768, "the verdict is in view");
  await page
    .locator(".announcer")
    .getByText("layer 1 from BN to Group Normalization (GN:4). Accuracy is clearly better.")
    .waitFor({ state: "attached" });
  const [row] = await call((scope) => scope.verdict());
  assert.ok(row.metric === "test_accuracy" && row.clear && row.low > 0 && row.low < row.changed - row.unchanged);
  await click("Take it back");
  await find(/^Change a layer's normalizer/);
  await call((scope) => scope.compare({ lr: 0.01 }));
  await find("At step 400 you changed learning rate from 0.03 to 0.01.");
});

test("dragging the contrast changes the test pictures once", async (context) => {
  const { page, find } = await open(context, `${SCENE}&at=2`, LAPTOP);
  await find("step 2");
  const { x, y, width, height } = await find("Test contrast");
  await page.mouse.move(x + width / 2, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x - 10, y + height / 2, { steps: 6 });
  await find("0.20");
  await page.mouse.up();
  await until("the link", () => page.url().includes("changes=2:test_shift=contrast:0.2&"));
});

test("a phone has the picker and the verdict on its first screen, scrolls under a swipe, and redraws when turned", async (context) => {
  const { page, find, pixels } = await open(context, `${SCENE}&steps=20&at=20`, PHONE);
  await find("step 20 of 20");
  for (const label of ["Normalizer of layer 1", /^Change a layer's normalizer/])
    assert.ok((await find(label)).y < 800, label);
  const before = await find("Normalizer of layer 3");
  const touch = await page.context().newCDPSession(page);
  await touch.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [{ x: 300, y: 700 }] });
  for (let y = 680; y > 500; y -= 20) {
    await touch.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: [{ x: 300, y }] });
    await page.waitForTimeout(40);
  }
  await touch.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  await until("it to scroll", async () => (await find("Normalizer of layer 3")).y < before.y - 30);
  await page.waitForTimeout(2000);
  await page.setViewportSize({ width: 844, height: 390 });
  await until("it to redraw", async () => coloured(await pixels()) > 5000);
});

// Few steps, so that another processor's rounding has not yet moved a pixel.
const CHANGED = `${SCENE}&run=run&changes=6:norm=gn:4,bn,bn,bn,bn,bn,sn,sn&run=unchanged&unchanged_copy_of=run&at=12`;
const SNAPSHOTS = [
  ["laptop", CHANGED, LAPTOP],
  ["phone-dark", `${CHANGED}&theme=dark`, PHONE],
  ["deep", "#net=resnet&widths=8,16&blocks=12&batch=8&probe_size=16&layer=20&at=12", LAPTOP],
];
for (const [name, link, options] of SNAPSHOTS) {
  test(`the ${name} screen looks as it did`, async (context) => {
    const { find, pixels } = await open(context, link, options);
    await find("step 12");
    await find("Next picture");
    const [path, seen] = [join(ROOT, `tests/browser/snapshots/${name}.png`), await pixels()];
    if (process.env.NORMSCOPE_SNAPSHOTS === "write") writeFileSync(path, PNG.sync.write(seen));
    const kept = PNG.sync.read(readFileSync(path));
    const differing = seen.data.filter((value, at) => Math.abs(value - kept.data[at]) > 48).length / seen.data.length;
    assert.ok(differing < 0.004, `${(100 * differing).toFixed(2)}% of the screen differs`);
  });
}
