// Undo beside the browser's Back and Forward, and Pause in the middle of a long step.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, serve, until, visit } from "./harness.js";

const [server, browser] = await Promise.all([serve(), launch()]);
after(() => browser.close().then(server.close));

const TINY = "#widths=8&blocks=2&batch=4&probe_size=8&probe_every=10&stem_stride=4&tab=overview";

async function open(context, link) {
  const tab = await visit(browser, server.url + link);
  context.after(() => tab.close().then(() => assert.deepEqual(tab.errors, [])));
  await tab.call((scope) => scope.ready);
  const addressIs = (pattern) => until(`the address ${pattern}`, () => pattern.test(tab.page.url()));
  return { ...tab, addressIs, rows: () => tab.call((scope) => scope.metrics()) };
}

test("Back is Undo, Undo is Back, and Forward replays", async (context) => {
  const { page, find, click, rows, addressIs } = await open(context, `${TINY}&at=23`);
  await find("step 23");
  await click("Step");
  await addressIs(/probe_at=23&tab=overview&at=24$/);
  const before = await rows();
  await click("Architecture", "blocks", "3");
  await addressIs(/blocks=3/);
  await click("Lessons", /^1\. /);
  await addressIs(/lesson=averages/);
  await page.goBack();
  await find("Inspect layer 3");
  await addressIs(/blocks=3/);
  await click("Undo");
  await find("step 24");
  await addressIs(/blocks=2.*at=24$/);
  assert.deepEqual(await rows(), before);
  await page.goForward();
  await find("Inspect layer 3");
  await page.goBack();
  await find("step 24");
  assert.deepEqual(await rows(), before);
});

test("pause() and the Pause button each interrupt a long step", async (context) => {
  const { call, click, find, rows } = await open(context, `${TINY}&at=0`);
  for (const pause of [() => call((scope) => scope.pause()), () => click("Pause")]) {
    const stepping = call((scope) => scope.step(1e9));
    await find("Pause");
    await Promise.all([pause(), stepping]);
    const all = await rows();
    const last = (metric) => all.findLast((row) => row.metric === metric).step;
    assert.ok(last("train_loss") > 0 && last("test_accuracy") === last("train_loss"));
  }
});
