// The page and the desktop window behind one interface, operated only by mouse and key events.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT, until, visit } from "./harness.js";

export const [WIDTH, HEIGHT] = [1366, 768];
const centre = ({ x, y, width, height }) => [x + width / 2, y + height / 2];

/** Runs in the page. The canvas's widgets and the HTML's, once the lab has answered and the canvas holds still. */
async function lookAtPage(scope) {
  const root = scope.shadowRoot;
  if (root.querySelector("[role=alertdialog]")) throw new Error(root.querySelector(".reason").textContent);
  await scope.instruments.flush().catch(() => {});
  const places = (widgets) =>
    JSON.stringify(
      widgets
        .filter((widget) => widget.clickable)
        .map(({ x, y }) => [x, y])
        .sort(),
    );
  let [drawn, before] = [scope.instruments.widgets()];
  for (let tries = 0; tries < 2 || (places(drawn) !== places(before) && tries < 12); tries++) {
    const [frame] = scope.instruments.frames();
    for (const end = Date.now() + 60_000; scope.instruments.frames()[0] === frame;) {
      if (Date.now() > end) throw new Error("the canvas has frozen");
      await new Promise((resume) => setTimeout(resume, 4));
    }
    [before, drawn] = [drawn, scope.instruments.widgets()];
  }
  const [canvas, isBehindDialog] = [root.querySelector("canvas"), root.querySelector(".plots").inert];
  const corner = canvas.getBoundingClientRect();
  const isAt = (node, { x, y, width, height }) => node.contains(root.elementFromPoint(x + width / 2, y + height / 2));
  const onCanvas = drawn.map((widget) => ({ ...widget, x: widget.x + corner.x, y: widget.y + corner.y }));
  const forms = ":is(.lesson:not([inert]), .share, .text.shown:not([inert]) .controls)";
  const inHtml = [
    ...root.querySelectorAll(`${forms} :is(button, input, select, summary, textarea:not([readonly]), h2, .callout)`),
  ].filter((node) => node.checkVisibility());
  const described = inHtml.map((node) => {
    const { x, y, width, height } = node.getBoundingClientRect();
    const roles = {
      checkbox: "CheckBox",
      radio: "RadioButton",
      text: "TextInput",
      textarea: "MultilineTextInput",
      "select-one": "Select",
    };
    return {
      label: node.ariaLabel ?? node.labels?.[0]?.textContent ?? node.textContent,
      role: roles[node.type] ?? "Button",
      form: node.closest(".form").classList[1],
      value: node.value,
      on: node.localName === "summary" ? undefined : node.checked,
      options: node.options?.length,
      disabled: Boolean(node.disabled),
      clickable: !node.matches("h2, .callout"),
      exposed: isAt(node, { x, y, width, height }),
      ...{ x, y, width, height },
    };
  });
  const shown = isBehindDialog
    ? []
    : onCanvas.map((widget) => ({ ...widget, exposed: widget.exposed && isAt(canvas, widget) }));
  const snippets = [...root.querySelectorAll(".snippet textarea")].map((node) => node.value);
  return { link: [scope.link, ...snippets].join(" "), widgets: [...shown, ...described] };
}

/** Painting in software takes most of a frame's time, and these tests look at no pixels. */
function skipPainting() {
  for (const call of ["drawElements", "clear"]) WebGL2RenderingContext.prototype[call] = () => {};
}

export async function pageDriver(browser, url, viewport = { width: WIDTH, height: HEIGHT }) {
  const before = (page) => page.addInitScript(skipPainting);
  const { page, call, errors, close } = await visit(browser, `${url}?backend=cpu#steps=0&widths=4`, {
    viewport,
    before,
  });
  let handovers = 0;
  for (const event of ["download", "filechooser"]) page.on(event, () => handovers++);
  await call((scope) => scope.ready);
  const driver = {
    viewport,
    close,
    async look() {
      const seen = await call(lookAtPage);
      assert.deepEqual(errors, []);
      return { ...seen, handovers };
    },
    click: (widget, options) => page.mouse.click(...centre(widget), options),
    async scroll([x, y], distance) {
      await page.mouse.move(x, y);
      await page.mouse.wheel(0, distance);
    },
    press: (key) => page.keyboard.press(key),
    type: (text) => page.keyboard.type(text),
    async open({ link, file, isFirstVisit }) {
      if (isFirstVisit) {
        for (const address of ["about:blank", `${url}?backend=cpu#${link}`]) await page.goto(address);
        return call((scope) => scope.ready.catch(() => {}));
      }
      // The click closes a list, and the key a dialog.
      await page.mouse.click(2, 2);
      await page.keyboard.press("Escape");
      await call((scope, link) => {
        for (const storage of [localStorage, sessionStorage]) storage.clear();
        [...scope.shadowRoot.querySelectorAll(".text.shown button")]
          .find((button) => button.textContent === "Close")
          ?.click();
        scope.link = link;
        return scope.ready.catch(() => {});
      }, link);
      if (file) await page.locator("input.files").setInputFiles(join(ROOT, file));
    },
  };
  return driver;
}

/** A virtual screen. `start` opens the window on it, in place of any earlier one. */
export async function desktop() {
  const folder = mkdtempSync(join(tmpdir(), "normscope-"));
  const screen = ["-screen", "0", `${WIDTH}x${HEIGHT}x24`, "-fbdir", folder];
  const xvfb = spawn("Xvfb", ["-displayfd", "1", "-nolisten", "tcp", ...screen]);
  const DISPLAY = `:${(await once(xvfb.stdout, "data")).toString().trim()}`;
  const listing = join(folder, "widgets.json");
  // With no path and no session bus, it finds no file dialog and no browser to open.
  const env = {
    DISPLAY,
    HOME: folder,
    PATH: folder,
    DBUS_SESSION_BUS_ADDRESS: "disabled:",
    NORMSCOPE_WIDGETS: listing,
  };
  const xdotool = (...words) => execFileSync("xdotool", words.map(String), { env: { ...process.env, DISPLAY } });
  const read = () => JSON.parse(readFileSync(listing, "utf8"));
  let [app, complaints] = [undefined, ""];
  const frames = async (count) => {
    const { frame } = read();
    await until("a frame", () => (assert.equal(app.exitCode, null, complaints), read().frame >= frame + count));
  };
  const driver = {
    viewport: { width: WIDTH, height: HEIGHT },
    folder,
    /** Returns the exit code. */
    async stop(signal = "SIGKILL") {
      if (app?.exitCode === null && app.kill(signal)) return (await once(app, "exit"))[0];
    },
    async start(...words) {
      await driver.stop();
      rmSync(listing, { force: true });
      app = spawn(process.env.NORMSCOPE ?? join(ROOT, "target/release/normscope"), words, { env, cwd: ROOT });
      app.stderr.on("data", (text) => (complaints += text));
      await until(
        "the window",
        () => (
          assert.equal(app.exitCode, null, complaints),
          existsSync(listing) && read().widgets?.some((widget) => widget.clickable)
        ),
      );
      // There is no window manager to give it the keyboard.
      xdotool("search", "--pid", app.pid, "windowfocus");
    },
    async open({ link, file }) {
      rmSync(join(folder, ".local"), { recursive: true, force: true });
      await driver.start(file ?? `#${link}`, "--backend", "cpu");
    },
    async close() {
      await driver.stop();
      xvfb.kill();
      await once(xvfb, "exit");
      rmSync(folder, { recursive: true });
    },
    async look() {
      await frames(3);
      assert.doesNotMatch(complaints, /panicked/);
      return read();
    },
    async click(widget, { button, clickCount = 1 } = {}) {
      xdotool("mousemove", ...centre(widget).map(Math.round));
      await frames(2);
      xdotool("click", "--repeat", clickCount, "--delay", 60, button === "right" ? 3 : 1);
    },
    scroll: ([x, y], distance) =>
      xdotool("mousemove", Math.round(x), Math.round(y), "click", "--repeat", 3, "--delay", 10, distance > 0 ? 5 : 4),
    press: (key) =>
      xdotool("key", { Enter: "Return", "Control+a": "ctrl+a", Space: "space" }[key] ?? key.replace("Arrow", "")),
    type: (text) => xdotool("type", "--", text),
    /** The widget with this label, once it is there. */
    find: (label) =>
      until(label, async () =>
        (await driver.look()).widgets.findLast((widget) => label.test?.(widget.label) ?? widget.label === label),
      ),
  };
  return driver;
}
