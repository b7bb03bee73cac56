// Lessons, and the app for those who use a keyboard or a screen reader.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { ROOT, launch, serve, until, visit } from "./harness.js";

const lesson = readFileSync(join(ROOT, "examples/own-lesson.toml"), "utf8");
const [server, browser] = await Promise.all([serve({ "week/own.toml": lesson }), launch()]);
after(() => browser.close().then(server.close));

async function open(context, path, options) {
  const page = await visit(options?.browser ?? browser, server.url + path, options);
  context.after(async () => {
    await page.close();
    assert.deepEqual(page.errors, []);
  });
  return { ...page, button: (name) => page.page.getByRole("button", { name, exact: true }) };
}

/** Presses Tab until the focus is on a control with this text or label. */
async function tabTo(page, wanted) {
  const focused = () =>
    page.evaluate(() => {
      const node = document.activeElement.shadowRoot?.activeElement;
      return node && (node.ariaLabel ?? node.labels?.[0]?.textContent ?? node.textContent);
    });
  for (let presses = 0; (await focused()) !== wanted; presses++) {
    assert.ok(presses < 60, `Tab never reaches ${wanted}`);
    await page.keyboard.press("Tab");
  }
}

test("a built-in lesson opens from the menu and explains the learner's own numbers", async (context) => {
  const { page, click, call, button } = await open(context, "");
  await click("Lessons", /^6\. /);
  await page.getByRole("radio").first().check();
  await page.locator(".lesson button.main").first().click();
  await button("Next").waitFor();
  assert.ok((await page.locator(".lesson data").count()) > 1 && new URL(page.url()).hash === "#v=1&lesson=shift");
  assert.equal(new Set((await call((scope) => scope.metrics())).map((row) => row.run)).size, 2);
});

test("homework can be done by keyboard alone, survives a reload, and gives a report", async (context) => {
  const { page, call, button } = await open(context, "#lesson=week/own.toml&homework");
  await page.getByLabel("Your name").waitFor();
  await tabTo(page, "Your name");
  await page.keyboard.type("山田 <b>\n");
  await page.getByRole("radio").first().waitFor();
  await tabTo(page, "Nothing: BN subtracts the mean");
  await page.keyboard.press("ArrowDown");
  await until("the control to finish", () => button("Darken the test pictures").isEnabled());
  await tabTo(page, "Darken the test pictures");
  await page.keyboard.press("Enter");
  await page.getByRole("table", { name: "What your runs measured" }).waitFor();
  await tabTo(page, "How would you mend it without training again?");
  await page.keyboard.type("Recalibrate on dark pictures.");
  const accuracy = (await call((scope) => scope.metrics())).findLast(
    (row) => row.run === "BN" && row.metric === "test_accuracy",
  ).value;
  assert.match(
    await page.locator(".announcer").textContent(),
    new RegExp(`BN: test accuracy${Math.round(100 * accuracy)}%`),
  );
  assert.equal(await page.getByText("It falls from").count(), 0);

  await page.reload();
  assert.equal(await page.getByLabel("How would you mend it").inputValue(), "Recalibrate on dark pictures.");
  await button("Finish").click();
  const [download] = await Promise.all([page.waitForEvent("download"), button("Download my report").click()]);
  await page.goto("about:blank");
  await page.setContent(readFileSync(await download.path(), "utf8"));
  for (const text of ["山田 <b>", "Prediction: It falls", "Recalibrate on dark pictures.", "normscope run"])
    await page.getByText(text).waitFor();
  assert.deepEqual(
    await page
      .locator("img")
      .evaluateAll((all) => Promise.all(all.map((image) => image.decode().then(() => image.naturalWidth)))),
    [960, 960],
  );
});

test("a dropped lesson is in the link and outlasts a reload, and a double click moves one step", async (context) => {
  const { page, call, button } = await open(context, "#steps=0");
  const steps = ["One", "Two", "Three"].map((title) => `[[step]]\ntitle = "${title}"\n`).join("");
  const text = `title = "Mine"\n[experiment]\nsteps = 2\nwidths = [4]\n${steps}`;
  await call((scope) => scope.ready);
  await page
    .locator("input.files")
    .setInputFiles({ name: "mine.toml", mimeType: "text/plain", buffer: Buffer.from(text) });
  await button("Skip").dblclick({ delay: 30 });
  await page.waitForTimeout(500);
  assert.equal(await page.locator(".lesson h2").textContent(), "Two");
  assert.equal(await call((scope) => scope.link), "v=1&lesson=dropped:/mine.toml");
  await page.reload();
  await page.getByRole("heading", { name: "Two" }).waitFor();
});

test("the controls and the values are real HTML, and the keyboard can enter and leave the canvas", async (context) => {
  const { page, find, call } = await open(context, "embed.html?widths=8 blocks=2 probe-size=16 name=a/b");
  await assert.rejects(
    call((scope) => scope.ready),
    /cannot name/,
  );
  await page.locator(".controls").getByText("“a/b” cannot name").waitFor();
  await call((scope) => scope.setAttribute("name", "a&amp;b"));
  await find("Play");
  await tabTo(page, "Step");
  await page.keyboard.press("Enter");
  await tabTo(page, "Normalizer of layer 2");
  await page.keyboard.press("ArrowDown");
  const table = page.getByRole("table", { name: "Layers of a&amp;b at step 1" });
  await table.getByRole("row", { name: /^2 LN / }).waitFor();
  const { value } = (await call((scope) => scope.metrics())).findLast(
    (row) => row.run === "a&amp;b" && row.layer === 1 && row.metric === "proximity_exact",
  );
  assert.equal(
    Number(await table.getByRole("row").nth(1).getByRole("cell").nth(1).textContent()),
    Number(value.toPrecision(3)),
  );
  await tabTo(page, "Move the keyboard into the plots (Escape comes back)");
  for (const key of ["Enter", "Tab", "Enter"]) await page.keyboard.press(key).then(() => page.waitForTimeout(400));
  await find("step 0");
  await page.keyboard.press("Escape");
  await page.waitForTimeout(400);
  await tabTo(page, "Play");
});

test("large text and the dark theme reach both the canvas and the lesson, and a phone stacks them", async (context) => {
  const { page, find, call, pixels } = await open(context, "#lesson=week/own.toml");
  const sizes = async () => [
    (await find(/^Accuracy on/)).height,
    (await page.locator(".lesson h2").boundingBox()).height,
  ];
  const normal = await sizes();
  await call((scope) => scope.set({ text_size: "large", theme: "dark" }));
  await until("larger text", async () => (await sizes()).every((size, index) => size > 1.25 * normal[index]));
  for (const x of [3, 1363]) assert.ok((await pixels({ x, y: 3, width: 1, height: 1 })).data[0] < 60);
  await page.setViewportSize({ width: 390, height: 844 });
  const [text, plots] = await Promise.all([".lesson", ".plots"].map((part) => page.locator(part).boundingBox()));
  assert.ok(text.width === 390 && plots.width === 390 && plots.y >= text.height);
});

test("it shows progress while it loads", async (context) => {
  const slowly = async (page) => {
    const network = await page.context().newCDPSession(page);
    await network.send("Network.enable");
    await network.send("Network.emulateNetworkConditions", {
      offline: false,
      latency: 0,
      downloadThroughput: 3e6,
      uploadThroughput: -1,
    });
  };
  const { page, find } = await open(context, "embed.html?", { before: slowly });
  await until("a part to have come", () =>
    page.getByRole("progressbar").evaluate((bar) => bar.value > 0.1 && bar.value < 0.9),
  );
  await find("Play");
  assert.ok(await page.getByText("Loading normscope").isHidden());
});

test("with no WebGL2 it says so, and the text controls stand in", async (context) => {
  const plain = await launch({ flags: ["--disable-webgl2"] });
  const { page, button } = await open(context, "embed.html?widths=8 blocks=2 probe-size=16", { browser: plain });
  context.after(() => plain.close());
  await page.getByRole("status").getByText("need WebGL2").waitFor();
  await button("Step").click();
  await page.getByRole("table", { name: "Layers of run at step 1" }).waitFor();
});
