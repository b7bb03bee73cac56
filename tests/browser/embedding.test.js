// The element as a guest: in the examples' pages, in a deck, in an iframe and as one file.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { ROOT, coloured, launch, serve, until, visit } from "./harness.js";

const TINY = "widths=6,10 blocks=2 batch=4 probe-size=8 probe-every=4";
const [app, browser] = await Promise.all([serve(), launch()]);
const example = (name) => readFileSync(join(ROOT, "examples", name), "utf8");
const elsewhere = app.url.replace("127.0.0.1", "localhost");
const framed = example("iframe.html").replace("../dist/", elsewhere);
const hostile = `<!doctype html><link rel="icon" href="data:,"><script type="module" src="normscope.js"></script>
  <style>* { color: red !important; font: italic 40px serif !important; text-transform: uppercase } button, h2, canvas { display: none }</style>
  <input autofocus><p class="note">text</p><norm-scope lesson="averages" theme="light"></norm-scope>`;
const site = await serve(
  {
    "framed.html": framed,
    "hostile.html": hostile,
    "sandboxed.html": framed.replace("<iframe", '<iframe sandbox="allow-scripts allow-same-origin"'),
  },
  ".",
);
const folder = mkdtempSync(join(tmpdir(), "normscope-"));
after(async () => {
  await browser.close();
  for (const server of [app, site]) server.close();
  rmSync(folder, { recursive: true });
});

async function open(context, url, options) {
  const page = await visit(browser, url, options);
  context.after(async () => {
    await page.close();
    assert.deepEqual(page.errors, []);
  });
  const lastStep = () => page.call(async (scope) => (await scope.metrics()).at(-1).step);
  const holdsStill = async () => {
    const step = await lastStep();
    await page.page.waitForTimeout(700);
    return step === (await lastStep());
  };
  return { ...page, lastStep, holdsStill };
}

async function wheelScrollsThePage(page, [x, y]) {
  await page.evaluate(() => scrollTo(0, 0));
  await page.mouse.move(x, y);
  await page.mouse.wheel(0, 40);
  await page.waitForTimeout(700);
  return page.evaluate(() => scrollY > 0);
}

test("two elements share one download, stay independent, and rest while off screen", async (context) => {
  const { page, requests, lastStep, holdsStill, widgets, find } = await open(context, `${site.url}examples/plain.html`);
  await page.getByText(/% at step [1-9]/).waitFor();
  const lesson = page.locator("norm-scope").nth(1);
  const lessonStep = () => lesson.evaluate(async (scope) => (await scope.metrics()).at(-1).step);
  assert.ok((await lessonStep()) < 10, "the lesson has not been seen");
  assert.equal(requests.filter((url) => url.endsWith(".wasm")).length, 1);
  await find("StatDiff");
  const labels = await widgets();
  assert.ok(!labels.some(({ label }) => ["Estimation shift", "Overview", "File", "Fork"].includes(label)));
  assert.deepEqual(
    ["lr", "batch"].map((key) => labels.find(({ label }) => label === key).disabled),
    [true, false],
  );
  await page.getByRole("button", { name: "Race a copy with BN" }).click();
  await find("Run run fork 1");

  await lesson.evaluate((scope) => scope.scrollIntoView());
  await until("the first to rest", holdsStill);
  await until("the lesson to train", async () => (await lessonStep()) === 150);
  const rested = await lastStep();
  await page.evaluate(() => scrollTo(0, 0));
  await until("the first to go on", async () => (await lastStep()) > rested);
  assert.deepEqual(
    requests.filter((url) => !url.startsWith(site.url) && !url.startsWith("blob:")),
    [],
  );
  assert.deepEqual(await page.evaluate(() => [document.cookie, localStorage.length]), ["", 0]);
});

test("the wheel scrolls the page until the learner clicks in, and again after a click outside", async (context) => {
  const { page, find } = await open(context, `${site.url}examples/plain.html`);
  await find("StatDiff");
  assert.ok(await wheelScrollsThePage(page, [800, 400]));
  await page.mouse.click(900, 180);
  assert.ok(!(await wheelScrollsThePage(page, [800, 400])));
  await page.mouse.click(20, 20);
  assert.ok(await wheelScrollsThePage(page, [800, 400]));
});

test("a finger scrolls the page until it has tapped, and then works the controls", async (context) => {
  const { page, find, holdsStill } = await open(context, `${site.url}examples/plain.html`, {
    viewport: { width: 390, height: 800 },
    hasTouch: true,
    isMobile: true,
  });
  const pause = await find("Pause");
  const touch = await page.context().newCDPSession(page);
  await touch.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [{ x: 200, y: 600 }] });
  for (const y of [580, 560, 540, 530])
    await touch.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: [{ x: 200, y }] });
  await page.waitForTimeout(300);
  await touch.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  await until("the page to scroll", () => page.evaluate(() => scrollY > 10), 10);
  await page.waitForTimeout(500);
  const canvas = await page.locator("canvas").first().boundingBox();
  for (const x of [20, pause.x + 10]) {
    await page.touchscreen.tap(canvas.x + x, canvas.y + pause.y + 10);
    await page.waitForTimeout(500);
  }
  await find("Play");
  assert.ok(await holdsStill());
});

test("no style leaks in or out, and the page keeps its focus", async (context) => {
  const { page, find } = await open(context, `${site.url}hostile.html`);
  await find("Lesson");
  const style = (selector) =>
    page
      .locator(selector)
      .first()
      .evaluate((node) => ["color", "fontStyle", "textTransform"].map((name) => getComputedStyle(node)[name]).join());
  assert.equal(await style("norm-scope h2"), "rgb(28, 35, 48),normal,none");
  assert.ok(await page.locator("norm-scope h2").first().isVisible());
  assert.deepEqual(
    await page.evaluate(() => [
      document.styleSheets.length,
      document.adoptedStyleSheets.length,
      document.activeElement.localName,
    ]),
    [1, 0, "input"],
  );
});

for (const viewport of [
  { width: 1920, height: 1080 },
  { width: 800, height: 560 },
]) {
  test(`in a reveal.js deck scaled to ${viewport.width} px, keys turn slides and clicks land`, async (context) => {
    const { page, click, find, lastStep, holdsStill, pixels } = await open(context, `${site.url}examples/slides.html`, {
      viewport,
    });
    const slide = () => page.evaluate(() => globalThis.Reveal.getIndices().h);
    await until("the first slide to leave it at rest", holdsStill);
    assert.ok(Math.abs((await page.evaluate(() => globalThis.Reveal.getScale())) - 1) > 0.2);
    await page.keyboard.press("ArrowRight");
    const rested = await lastStep();
    await until("training", async () => (await lastStep()) > rested + 20);
    await page.waitForTimeout(1200);
    const sharpness = await page
      .locator("canvas")
      .evaluate((canvas) => canvas.width / canvas.getBoundingClientRect().width);
    assert.ok(Math.abs(sharpness - 1) < 0.01 && coloured(await pixels()) > 500, `${sharpness}`);
    await click("Pause");
    await find("Play");
    await page.keyboard.press("ArrowRight");
    assert.equal(await slide(), 1);
    await page.keyboard.press("Escape");
    await page.waitForTimeout(500);
    await page.keyboard.press("ArrowRight");
    assert.equal(await slide(), 2);
  });
}

test("in an iframe from another site it trains, takes clicks, and rests off screen", async (context) => {
  const { page, click, find, lastStep, holdsStill, pixels } = await open(context, `${site.url}sandboxed.html`, {
    frame: "iframe",
  });
  await until("training", async () => (await lastStep()) > 20);
  await find("Estimation shift");
  assert.ok(coloured(await pixels()) > 1000 && (await wheelScrollsThePage(page, [700, 400])));
  await click("Fork");
  await find("Run run fork 1");
  await page.evaluate(() => scrollTo(0, 2000));
  await until("it to rest", holdsStill);
});

test("events tell a page what happens", async (context) => {
  const { call } = await open(context, `${app.url}embed.html?${TINY} steps=8`);
  const heard = await call(async (scope) => {
    await scope.ready.then(() => scope.metrics());
    const heard = [];
    for (const type of ["probe", "change", "play", "pause", "finish", "error"])
      scope.addEventListener(type, ({ detail }) => heard.push([type, detail]));
    await scope.set({ lr: 0.01, theme: "dark" });
    await scope.set({ batch: 0 }).catch(() => {});
    await Promise.all([new Promise((done) => scope.addEventListener("finish", done)), scope.play()]);
    return heard;
  });
  const details = (type) => heard.filter(([own]) => own === type).map(([, detail]) => detail);
  assert.deepEqual(
    details("probe").map(({ run, step, rows }) => [run, step, rows[0].metric]),
    [
      ["run", 0, "test_loss"],
      ["run", 4, "test_loss"],
      ["run", 8, "test_loss"],
    ],
  );
  assert.match(details("change").at(-1).link, /^v=1&changes=0:lr=0.01&.*theme=dark&at=8$/);
  assert.match(details("error")[0].message, /`batch`: 0 is out of range/);
  assert.deepEqual(
    ["play", "pause", "finish"].map((type) => details(type).length),
    [1, 1, 1],
  );
});

test("Share's link and snippets replay what the author saw", async (context) => {
  const author = await open(context, `${app.url}embed.html?${TINY}`);
  const rows = await author.call((scope) =>
    scope
      .step(5)
      .then(() => scope.set({ norm: "sn" }))
      .then(() => scope.step(7))
      .then(() => scope.metrics()),
  );
  await author.click("Share");
  await author.page.getByLabel("switch", { exact: true }).check();
  const [link, frame, element] = await Promise.all(
    ["Link", "In an iframe", "As an element"].map((name) => author.page.getByRole("textbox", { name }).inputValue()),
  );
  const icon = '<!doctype html><link rel="icon" href="data:,">';
  const pasted = await serve({ "frame.html": icon + frame, "element.html": icon + element.replace(app.url, "./") });
  context.after(pasted.close);
  for (const [url, options] of [
    [link],
    [`${pasted.url}frame.html`, { frame: "iframe" }],
    [`${pasted.url}element.html`],
  ]) {
    const reader = await open(context, url, options);
    await Promise.all([reader.find("step 12"), reader.find("SN switch weights"), reader.find("Play")]);
    const losses = (all) => all.filter((row) => row.metric === "train_loss");
    assert.deepEqual(losses(await reader.call((scope) => scope.metrics())), losses(rows));
    assert.ok(!(await reader.widgets()).some(({ label }) => label === "StatDiff"));
    await reader.close();
  }
});

test("one HTML file works offline, with its lesson, its data and its text as text", async (context) => {
  const attack = "</script><img src=x onerror=alert(1)>";
  const lesson = example("own-lesson.toml")
    .replace("Turn down the light", `${attack} 暗い画像`)
    .replace("steps = 150", 'steps = 150\ndata = "colour.npz"\nwidths = [4]\nbatch = 4');
  const author = await open(context, `${app.url}embed.html?${TINY}`);
  await author.find("Play");
  const colour = readFileSync(join(ROOT, "tests/fixtures/colour.npz"));
  await author.page.locator("input.files").setInputFiles(
    [
      ["own.toml", Buffer.from(lesson)],
      ["colour.npz", colour],
    ].map(([name, buffer]) => ({ name, mimeType: "text/plain", buffer })),
  );
  await author.find("Lesson");
  await author.click("Share");
  const [download] = await Promise.all([
    author.page.waitForEvent("download"),
    author.page.getByRole("button", { name: "Download as one HTML file" }).click(),
  ]);
  await download.saveAs(join(folder, "lesson.html"));
  assert.ok(!readFileSync(join(folder, "lesson.html"), "utf8").includes("onerror=alert"));

  const { page, requests, pixels, find } = await open(context, pathToFileURL(join(folder, "lesson.html")).href, {
    offline: true,
  });
  await page.getByRole("heading", { name: `${attack} 暗い画像` }).waitFor();
  await page.getByLabel("It falls").check();
  await page.getByRole("button", { name: "Darken the test pictures" }).click();
  await page
    .getByText(/It falls from \d+%/)
    .first()
    .waitFor();
  await find("Run dark");
  assert.ok(coloured(await pixels({ x: 400, y: 120, width: 900, height: 600 })) > 300);
  assert.deepEqual(
    requests.filter((url) => !/^(blob|data|file):/.test(url)),
    [],
  );
});

test("a page that cannot start says what to do", async (context) => {
  const { page, close } = await visit(browser, pathToFileURL(join(ROOT, "dist/index.html")).href);
  context.after(close);
  await page.getByText("python3 -m http.server").waitFor();
  const started = await open(context, `${app.url}#steps=0`);
  await started.find("Play");
  assert.ok(await started.page.getByText("python3 -m http.server").isHidden());
  await started.click("Share");
  const [download] = await Promise.all([
    started.page.waitForEvent("download"),
    started.page.getByRole("button", { name: /one HTML file/ }).click(),
  ]);
  await download.saveAs(join(folder, "still.html"));
  const still = await visit(browser, pathToFileURL(join(folder, "still.html")).href, { javaScriptEnabled: false });
  context.after(still.close);
  await still.page.getByText("needs scripts").waitFor();
});

test("Share's element works on another site with the headers that it names, and is a link without them", async (context) => {
  const host = await serve({}, "dist", { "access-control-allow-origin": "*" });
  context.after(host.close);
  const elsewhereWith = async ({ url }, headers) => {
    const shared = await open(context, `${url.replace("127.0.0.1", "localhost")}#widths=4&probe_size=4&at=2`);
    await shared.find("step 2");
    await shared.click("Share");
    const snippet = await shared.page.getByRole("textbox", { name: /As an element/ }).inputValue();
    const other = await serve({ "post.html": `<!doctype html>${snippet}` }, "dist", headers);
    const page = await visit(browser, `${other.url}post.html`);
    context.after(() => page.close().then(other.close));
    return page;
  };
  await (await elsewhereWith(app)).page.getByRole("link", { name: "Open normscope" }).waitFor();
  const origin = new URL(host.url.replace("127.0.0.1", "localhost")).origin;
  const policy = `default-src 'self'; script-src ${origin} 'wasm-unsafe-eval'; connect-src ${origin}; worker-src blob: ${origin}`;
  await (await elsewhereWith(host, { "content-security-policy": policy })).find("step 2");
});
