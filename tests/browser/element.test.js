// <norm-scope> as a page's script drives it, on both backends.

import assert from "node:assert/strict";
import { readFile, readdir } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { ROOT, coloured, launch, serve, until, visit } from "./harness.js";

const [server, plain, withWebGpu] = await Promise.all([
  serve({}, "tests/fixtures"),
  launch(),
  launch({ webgpu: true }),
]);
after(() => Promise.all([plain.close(), withWebGpu.close()]).then(server.close));

const TINY = "widths=6,10 blocks=2 batch=4 probe-size=8 stem-stride=4";

async function open(context, attributes, browser = plain) {
  const page = await visit(browser, `${server.url}embed.html?${attributes}`);
  context.after(page.close);
  return page;
}

for (const [backend, browser] of [
  ["cpu", plain],
  ["gpu", withWebGpu],
]) {
  test(`${backend}: it waits, steps, swaps and resets`, async (context) => {
    const { call, errors, pixels, click } = await open(context, `${TINY} backend=${backend} dropout=0.1`, browser);
    const result = await call(async (scope) => {
      await scope.ready;
      await new Promise((resume) => setTimeout(resume, 300));
      const waiting = await scope.metrics();
      await scope.step(3);
      const trained = await scope.metrics();
      await scope.set({ norm: ["bn", "sn", "gn:2", "bn"], lr: 0.01 });
      await scope.step(2);
      const swapped = await scope.metrics();
      await scope.set({ norm: "bn", lr: 0.05 });
      scope.reset();
      await scope.step(3);
      return { backend: scope.backend, waiting, trained, swapped, replayed: await scope.metrics() };
    });
    const has = (rows, step, layer, metric) =>
      rows.some((row) => row.step === step && row.layer === layer && row.metric === metric);
    assert.equal(result.backend, backend);
    assert.deepEqual(Object.keys(result.waiting[0]), ["run", "step", "layer", "metric", "value"]);
    assert.ok(result.waiting.every((row) => row.step === 0));
    assert.ok(has(result.trained, 3, null, "test_accuracy") && has(result.trained, 3, 3, "esm_mu"));
    const earlier = (rows) => rows.filter((row) => row.step < 3);
    assert.deepEqual(earlier(result.swapped), earlier(result.trained));
    assert.ok(has(result.swapped, 3, 2, "sn_var_ln"), "the step of the swap is probed anew");
    assert.ok(
      has(result.swapped, 5, 2, "sn_var_ln") &&
        has(result.swapped, 5, 3, "statdiff") &&
        !has(result.swapped, 5, 3, "esm_mu"),
    );
    assert.deepEqual(result.replayed, result.trained);

    await click("Normalizer of layer 1", "LN", "Step");
    const clicked = await until(
      "step 4",
      async () =>
        (await call((scope) => scope.metrics())).filter((row) => row.step === 4 && row.layer).at(0) &&
        call((scope) => scope.metrics()),
    );
    const [changed, unchanged] = ["run", "unchanged"].map((run) => clicked.filter((row) => row.run === run));
    assert.ok(!has(changed, 4, 1, "esm_mu") && has(changed, 4, 2, "esm_mu") && has(unchanged, 4, 1, "esm_mu"));
    assert.ok(coloured(await pixels()) > 2000, "pixels are drawn");
    assert.deepEqual(errors, []);
  });

  // Opening the GPU compiles every shader, and between them these cases run them.
  test(`${backend}: its metrics are PyTorch's`, async (context) => {
    const cases = (await readdir(join(ROOT, "tests/fixtures"))).filter((name) => !name.includes("."));
    assert.equal(cases.length, 27);
    const { call, errors } = await open(context, `backend=${backend} src=${cases.at(-1)}/case.toml`, browser);
    await call((scope) => scope.ready);
    for (const name of cases) {
      await call((scope, src) => scope.setAttribute("src", src), `${name}/case.toml`);
      const rows = await call((scope) => scope.step(99).then(() => scope.metrics()));
      const actual = new Map(rows.map((row) => [`${row.step},${row.layer ?? ""},${row.metric}`, row.value]));
      for (const line of (await readFile(join(ROOT, "tests/fixtures", name, "metrics.csv"), "utf8"))
        .trim()
        .split(/\r?\n/)
        .slice(1)) {
        const [, key, value] = /^run,(.*),(.*)$/.exec(line);
        const counted = /accuracy|dead/.test(key) ? 0.03 : key.includes("proximity") && 0.005;
        assert.ok(
          Math.abs(actual.get(key) - value) <= (counted || 2e-4 + 5e-3 * Math.abs(value)),
          `${name} ${key}: ${actual.get(key)}, not ${value}`,
        );
      }
    }
    assert.deepEqual(errors, []);
  });
}

test("auto passes over a software adapter, and gpu without WebGPU is an error", async (context) => {
  const auto = await open(context, TINY, withWebGpu);
  assert.equal(await auto.call((scope) => scope.ready.then(() => scope.backend)), "cpu");
  const insistent = await open(context, `${TINY} backend=gpu`);
  await assert.rejects(
    insistent.call((scope) => scope.ready),
    /no GPU adapter/,
  );
  await insistent.find(/no GPU adapter/);
});

test("a bad value is refused by name, and the run goes on untouched", async (context) => {
  const { call } = await open(context, TINY);
  await call((scope) => scope.step(2));
  await assert.rejects(
    call((scope) => scope.set({ lr: 0, norm: ["gn:4"] })),
    /valid group counts are 1, 2, 3, 6/,
  );
  await assert.rejects(
    call((scope) => scope.set({ bacth: 2 })),
    /Did you mean `batch`/,
  );
  await assert.rejects(
    call((scope) => scope.set({ data: "http://localhost:1/set.npz" })),
    /only from the page's own site/,
  );
  await assert.rejects(
    call((scope) => scope.step(-1)),
    /whole number/,
  );
  const control = await open(context, TINY);
  assert.deepEqual(
    await call((scope) => scope.step(2).then(() => scope.metrics())),
    await control.call((scope) =>
      scope
        .step(2)
        .then(() => scope.step(2))
        .then(() => scope.metrics()),
    ),
  );
});

test("a bad attribute rejects ready, and mending it opens the experiment", async (context) => {
  const { call } = await open(context, `${TINY} id=lab class=wide data-x=1 style=color:red stat-momentum=2`);
  await assert.rejects(
    call((scope) => scope.ready),
    /`stat_momentum`: 2 is out of range/,
  );
  const rows = await call((scope) => {
    scope.setAttribute("stat-momentum", "0.5");
    return scope.step(2).then(async () => {
      scope.setAttribute("norm", "sn");
      await scope.step(1);
      return scope.metrics();
    });
  });
  assert.ok(
    rows.some((row) => row.step === 3 && row.metric === "sn_mean_in"),
    "a changed attribute is a live change",
  );
});

test("autoplay trains until paused, and removal ends the worker", async (context) => {
  const { call, page, errors } = await open(context, `${TINY} autoplay`);
  await until("training", () => call(async (scope) => (await scope.metrics()).at(-1).step > 20));
  const paused = await call((scope) => scope.pause().then(() => scope.metrics()));
  await page.waitForTimeout(300);
  assert.equal((await call((scope) => scope.metrics())).length, paused.length);
  assert.equal(page.workers().length, 1);
  const afterRemoval = async (scope) => {
    scope.remove();
    await new Promise((resume) => setTimeout(resume));
    await scope.metrics();
  };
  await assert.rejects(call(afterRemoval), /not in a page/);
  await until("no worker", () => page.workers().length === 0);
  assert.deepEqual(errors, []);
});
