// Files, reloads, crashes and rough use. `NORMSCOPE_LONG=1` runs the long forms.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { PNG } from "pngjs";
import { ROOT, coloured, launch, serve, until, visit } from "./harness.js";

const [server, browser] = await Promise.all([serve(), launch({ webgpu: true })]);
const folder = mkdtempSync(join(tmpdir(), "normscope-"));
after(async () => {
  await browser.close();
  server.close();
  rmSync(folder, { recursive: true });
});

const QUICK = "#widths=8&blocks=2&batch=4&probe_size=8&probe_every=10&tab=overview";
const rounds = (short, long) => (process.env.NORMSCOPE_LONG ? long : short);

async function open(context, path, options) {
  const page = await visit(browser, server.url + path, options);
  context.after(async () => {
    await page.close();
    assert.deepEqual(
      page.errors.filter((error) => !options?.expected?.test(error)),
      [],
    );
  });
  await page.call((scope) => scope.ready);
  const losses = async () => (await page.call((scope) => scope.metrics())).filter((row) => row.metric === "train_loss");
  /** A real drop, as from a file manager. */
  const drop = async (...files) => {
    const input = await page.page.context().newCDPSession(page.page);
    for (const type of ["dragEnter", "dragOver", "drop"])
      await input.send("Input.dispatchDragEvent", {
        type,
        x: 700,
        y: 400,
        data: { items: [], files, dragOperationsMask: 1 },
      });
  };
  const saved = async (...labels) => {
    const [download] = await Promise.all([page.page.waitForEvent("download"), page.click(...labels)]);
    await download.saveAs(join(folder, download.suggestedFilename()));
    return join(folder, download.suggestedFilename());
  };
  return { ...page, losses, drop, saved };
}

function write(name, contents) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), contents);
  return join(folder, name);
}

function checkpoint(name, variance) {
  const header = Buffer.from(
    JSON.stringify({
      "stem.bn.running_mean": { dtype: "F32", shape: [2], data_offsets: [0, 8] },
      "stem.bn.running_var": { dtype: "F32", shape: [2], data_offsets: [8, 16] },
    }),
  );
  return write(
    name,
    Buffer.concat(
      [new BigUint64Array([BigInt(header.length)]), header, new Float32Array([0, 1, 1e-7, variance])].map((part) =>
        Buffer.from(part.buffer, part.byteOffset, part.byteLength),
      ),
    ),
  );
}

test("a dropped folder of pictures shows its classes, and nothing of it leaves the machine", async (context) => {
  for (let index = 0; index < 240; index++) {
    const picture = new PNG({ width: 12, height: 12 });
    picture.data = picture.data.map((_, at) =>
      at % 4 === 3 ? 255 : at % 4 === index % 2 ? 200 + (index % 50) : at % 40,
    );
    write(`secret/${["red", "green"][index % 2]}/${index}.png`, PNG.sync.write(picture));
  }
  const { drop, find, pixels, requests, losses } = await open(context, QUICK);
  assert.ok(!requests.some((url) => url.includes("readers")), "the readers are fetched only when they are needed");
  await drop(write("broken.csv", "label,a,b,c,d\n1,2,x,4,5\n"));
  await find(/broken.csv: line 2, column 3/);
  await drop(join(folder, "secret"));
  await Promise.all([
    find("192 training and 48 test images of 12×12×3, in 2 classes."),
    find("green"),
    find("96 training, 24 test"),
  ]);
  assert.ok(coloured(await pixels({ x: 460, y: 180, width: 500, height: 160 })) > 20_000, "thumbnails are drawn");
  await until("it to learn", async () => (await losses()).at(-1)?.value < 0.1);
  assert.deepEqual(
    requests.filter((url) => /secret|broken/.test(url)),
    [],
  );
});

test("dropped checkpoints are inspected, as PyTorch and Hugging Face save them", async (context) => {
  const { drop, find, saved } = await open(context, `${QUICK}&steps=1`);
  await drop(join(ROOT, "tests/files/nested.ckpt"));
  await find("2 BN layers, 5 channels.");
  await drop(checkpoint("a.safetensors", 1));
  await find(/not one model/);
  await drop(join(ROOT, "tests/files/sharded"));
  await find("sharded");
  await drop(checkpoint("early/model.safetensors", 1), checkpoint("late/model.safetensors", 4));
  await find(/^model.safetensors, against model \(1\).safetensors$/);
  await drop(join(ROOT, "tests/files/old.pth.tar"));
  await find("old.pth.tar");
  await drop(checkpoint("a.safetensors", 1));
  await find(/^Channels with a variance below 1e-5: 1, in stem.bn/);
  await drop(checkpoint("b.safetensors", 9));
  await find("a.safetensors, against b.safetensors");
  assert.match(
    readFileSync(await saved("Save Estimation shift", "Save the numbers (.csv)"), "utf8"),
    /ESM by BN layer,of the deviation,1,2,/,
  );
});

test("a saved lab continues in another tab exactly as in the first, and a plot saves as SVG", async (context) => {
  const first = await open(context, `${QUICK}&at=15`);
  await first.find("step 15");
  assert.match(
    readFileSync(await first.saved("Save StatDiff", "Save the picture (.svg)"), "utf8"),
    /^<svg .*>StatDiff<\/text>/s,
  );
  const [lab, second] = [await first.saved("File", /^Save the whole lab/), await open(context, "#widths=4&steps=0")];
  await second.drop(lab);
  await second.find("step 15");
  const further = (scope) => scope.step(10).then(() => scope.metrics());
  assert.deepEqual(await second.call(further), await first.call(further));
});

test("a reload restores the experiment, its changes, the view and the step", async (context) => {
  const { page, call, click, find, losses } = await open(context, "");
  assert.equal(new URL(page.url()).hash, "");
  await call((scope) => scope.step(3));
  await click("Normalizer of layer 3", "GN", "Step", "Diagnosis");
  const before = await losses();
  const last = before.at(-1).step;
  await until("the address", () => page.url().endsWith(`tab=diagnosis&layer=3&at=${last}`));
  await page.reload();
  await Promise.all([find(`step ${last}`), find("Activations and gradients by depth"), find(/^Trained on bright/)]);
  assert.deepEqual(await losses(), before);
});

/** A table of 4x4 pictures in two classes. */
function table(rows) {
  const pixels = (row) => Array.from({ length: 16 }, (_, at) => (at * row * 7 + 99 * (row % 2)) % 256);
  return `label,${pixels(0).map((_, at) => `pixel${at}`)}\n${Array.from({ length: rows }, (_, row) => `${row % 2},${pixels(row)}\n`).join("")}`;
}

test("a dropped file's name goes to no server: after a reload the page asks for it, and so does a lab", async (context) => {
  const { page, drop, find, click, requests, saved, call } = await open(context, `${QUICK}&steps=3`);
  await drop(write("private.csv", table(40)));
  await find(/^32 training/);
  await drop(write("spoilt/private.csv", "nonsense"));
  await find("Nothing was changed");
  await call((scope) => scope.set({ image_size: 6 }));
  await find(/^32 training.* 6×6/);
  await click("Play");
  await find("step 3 of 3");
  const lab = await saved("File", /^Save the whole lab/);
  await until("the address", () => page.url().includes("at=3"));
  await page.reload();
  await find("File");
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), click("Choose private.csv…")]);
  await chooser.setFiles(join(folder, "private.csv"));
  await find("step 3 of 3");

  const other = await open(context, `${QUICK}&steps=0`);
  await other.drop(lab);
  await other.find("A file is needed");
  await other.drop(write("renamed.csv", table(40)));
  await other.find("step 3 of 3");
  assert.deepEqual(
    [...requests, ...other.requests].filter((url) => /private|renamed/.test(url.split("#")[0])),
    [],
  );
});

test("reading a large file shows its progress, and can be cancelled", async (context) => {
  const { drop, find, click, call, page } = await open(context, `${QUICK}&at=2`);
  const [header, rows] = table(1000).split(/(?<=pixel15\n)/);
  await drop(
    write(
      "large.csv",
      header +
        rows
          .replaceAll(/(?<=,\d+)/g, ".5")
          .replaceAll(/\.5(?=\d)/g, "")
          .repeat(2500),
    ),
  );
  await find("Reading large.csv");
  await click("Cancel");
  await find(/large.csv: reading was cancelled/);
  await call((scope) => scope.step(1));
  await Promise.all([find("step 3"), until("the reader to end", () => page.workers().length === 1)]);
});

test("after a panic the page says so, saves the work, and carries on where it was", async (context) => {
  const { page, call, find, losses, drop } = await open(context, `${QUICK}&theme=dark&at=0`, {
    expected: /a test asked|unreachable/,
  });
  await drop(write("own.csv", table(40)));
  await find(/^32 training/);
  for (const step of [5, 10]) {
    await call((scope) => scope.step(5));
    const before = await losses();
    await call((scope) => scope.instruments.panic());
    await page.getByRole("alertdialog").getByText("a test asked for this").waitFor();
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("button", { name: "Save the work" }).click(),
    ]);
    assert.match(readFileSync(await download.path(), "latin1"), /^normscope lab 2\n/);
    await page.getByRole("button", { name: "Carry on" }).click();
    await find(`step ${step}`);
    assert.deepEqual(await losses(), before);
    assert.match(await call((scope) => scope.link), /theme=dark/);
  }
});

test("a crashed worker is reported and restarted, and the run is replayed", async (context) => {
  const { page, call, find, losses } = await open(context, `${QUICK}&at=20`);
  await find("step 20");
  const [before, [worker]] = [await losses(), page.workers()];
  await worker.evaluate(() =>
    setTimeout(() => {
      throw new Error("out of luck");
    }),
  );
  await find(/crashed \(out of luck\).*replaying/);
  await until("the replay", async () => (await losses()).length === 20);
  assert.deepEqual(await losses(), before);
  await call((scope) => scope.step(1));
  assert.ok(page.workers().length === 1 && page.workers()[0] !== worker);
});

test("a GPU that was insisted on fails loudly when its device is lost", async (context) => {
  const { page, call, find } = await open(context, `?backend=gpu${QUICK}&stem_stride=4&at=0`, {
    expected: /destroyed|lost/i,
  });
  await page.workers()[0].evaluate(() => {
    const { createCommandEncoder } = globalThis.GPUDevice.prototype;
    globalThis.GPUDevice.prototype.createCommandEncoder = function (options) {
      this.destroy();
      return createCommandEncoder.call(this, options);
    };
  });
  await call((scope) => scope.step(2));
  await find(/stopped: the GPU failed/);
});

for (const [fault, strike, notice] of [
  ["is lost", "this.destroy()", /The GPU failed.*on the CPU/],
  [
    "reports an internal error",
    `this.dispatchEvent(new GPUUncapturedErrorEvent("uncapturederror", { error: new GPUInternalError("") }))`,
    /crashed.*replaying/s,
  ],
]) {
  test(`a GPU that auto chose gives way to the CPU when it ${fault}`, async (context) => {
    // The software adapter poses as hardware, and fails once it is told to.
    const disguise = `
      Object.defineProperty(GPUAdapterInfo.prototype, "isFallbackAdapter", { value: false });
      const { createCommandEncoder } = GPUDevice.prototype;
      GPUDevice.prototype.createCommandEncoder = function (options) {
        if (globalThis.fails) ${strike};
        return createCommandEncoder.call(this, options);
      };`;
    const body = disguise + readFileSync(join(ROOT, "dist/worker.js"), "utf8");
    const before = (page) =>
      page.context().route("**/worker.js", (route) => route.fulfill({ body, contentType: "text/javascript" }));
    const { page, find, click, losses } = await open(context, `${QUICK}&stem_stride=4&steps=6&at=2`, {
      before,
      expected: /destroyed|lost|unreachable/i,
    });
    await Promise.all([find("step 2 of 6"), find(/^GPU/)]);
    await page.workers()[0].evaluate(() => (globalThis.fails = true));
    await click("Play");
    await Promise.all([find(notice), find(/^CPU/)]);
    await until("the run's end", async () => (await losses()).length === 6);
  });
}

test("a lost WebGL context is replaced", async (context) => {
  const { page, pixels, find } = await open(context, `${QUICK}&at=20`, { expected: /CONTEXT_LOST/ });
  await find("step 20");
  const lost = await page.locator("canvas").elementHandle();
  await lost.evaluate((canvas) => canvas.getContext("webgl2").getExtension("WEBGL_lose_context").loseContext());
  await until(
    "a new picture",
    async () => !(await lost.evaluate((canvas) => canvas.isConnected)) && coloured(await pixels()) > 2000,
  );
});

test("the heaviest links leave the page free to answer", async (context) => {
  const { page, call } = await open(context, `${QUICK}&steps=0`);
  const links = [
    `widths=1&blocks=1&batch=2&probe_size=1${Array.from({ length: 1024 }, (_, index) => `&run=r${index}&seed=${index}`).join("")}`,
    `${QUICK}&changes=${Array.from({ length: 3000 }, (_, index) => `${index}:lr=0.0${index % 9}`).join(";")}`,
    "widths=4,4,4,4&blocks=256&probe_size=2&batch=2&seeds=4",
    "widths=4096,4096&blocks=256",
    "name=x&".repeat(20_000),
  ];
  for (const link of links) {
    const before = (await call((scope) => scope.instruments.frames()))[0];
    await call((scope, link) => ((scope.link = link), scope.ready.catch(() => {})), link);
    await until(
      "frames",
      async () => (await call((scope) => scope.instruments.widgets() && scope.instruments.frames()))[0] > before + 3,
    );
    assert.equal(await page.evaluate(() => new Promise((answer) => setTimeout(answer, 0, "free"))), "free");
    if (link.length > 65_536 || link.includes("4096"))
      await page
        .locator(".controls .callout")
        .getByText(/limit of|memory budget/)
        .waitFor();
  }
});

test("mounting and removing the element leaves no worker, no listener and no memory behind", async (context) => {
  const { page } = await open(context, "embed.html?widths=4 blocks=1 probe-size=4 hidden");
  const tools = await page.context().newCDPSession(page);
  const cycle = async (count) => {
    const bytes = await page.evaluate(async (count) => {
      for (let round = 0; round < count; round++) {
        const scope = document.createElement("norm-scope");
        scope.link = round % 2 ? "widths=4&blocks=2&probe_size=8" : "lesson=shift";
        document.body.append(scope);
        // Some are removed before they are ready.
        if (round % 5 !== 4) await scope.step(2);
        while (round % 5 < 3 && scope.instruments.frames()[0] < 2)
          await new Promise((resume) => setTimeout(resume, 20));
        scope.remove();
        await new Promise((resume) => setTimeout(resume, 10));
      }
      return (await (await import("./core.js")).default()).memory.buffer.byteLength;
    }, count);
    await until("one worker", () => page.workers().length === 1);
    for (let pass = 0; pass < 4; pass++)
      await page.waitForTimeout(300).then(() => tools.send("HeapProfiler.collectGarbage"));
    return {
      bytes,
      ...(await tools.send("Memory.getDOMCounters")),
      heap: (await tools.send("Runtime.getHeapUsage")).usedSize,
    };
  };
  const [before, later] = [await cycle(5), await cycle(rounds(10, 50))];
  context.diagnostic(JSON.stringify({ before, later }));
  assert.ok(later.bytes - before.bytes < 1e6 && later.heap - before.heap < 1e6, "memory");
  assert.ok(
    later.jsEventListeners <= before.jsEventListeners && later.nodes <= before.nodes + 10,
    "listeners and nodes",
  );
});
