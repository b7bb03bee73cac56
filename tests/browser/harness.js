// @ts-nocheck
// Serves dist/ under a sub-path with no special headers, and drives it in Chromium.

import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join, normalize } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { PNG } from "pngjs";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const PREFIX = "/course/week-3/";
const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".css": "text/css",
  ".wasm": "application/wasm",
};

/** `files`, then those in `folder`, add to dist/. `embed.html?<attributes>` is a page with one element. */
export async function serve(files = {}, folder = "dist", headers = {}) {
  const server = createServer(async (request, response) => {
    const url = new URL(request.url, "http://localhost");
    const name = normalize(url.pathname.slice(PREFIX.length) || "index.html");
    const embed = `<!doctype html><link rel="icon" href="data:,"><body style="margin:0"><script type="module" src="normscope.js"></script>
      <norm-scope ${decodeURIComponent(url.search.slice(1))}></norm-scope>`;
    const read = (from) => readFile(join(ROOT, from, name));
    const body =
      { "embed.html": embed, ...files }[name] ??
      (await read(folder)
        .catch(() => read("dist"))
        .catch(() => null));
    const found = body && url.pathname.startsWith(PREFIX);
    response
      .writeHead(found ? 200 : 404, { ...headers, "content-type": TYPES[extname(name)] ?? "application/octet-stream" })
      .end(found ? body : "");
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  const close = () => (server.closeAllConnections(), server.close());
  return { url: `http://127.0.0.1:${server.address().port}${PREFIX}`, close };
}

export function launch({ webgpu = false, flags = [] } = {}) {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"]).toString().trim();
  const args = ["--enable-unsafe-swiftshader", "--disable-quic", "--disable-background-networking", ...flags];
  return chromium.launch({ executablePath, args: webgpu ? [...args, "--enable-unsafe-webgpu"] : args });
}

/** Opens a page, and gathers its errors and the addresses that it asks for. `frame` selects an iframe that holds the element. */
export async function visit(browser, url, { before, frame, ...options } = {}) {
  const context = await browser.newContext({ viewport: { width: 1366, height: 768 }, ...options });
  const page = await context.newPage();
  const [errors, requests] = [[], []];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => {
    const isDriverNote = /GL Driver Message|No available adapters|WebGPU is experimental/.test(message.text());
    if (["error", "warning"].includes(message.type()) && !isDriverNote) errors.push(message.text());
  });
  context.on("request", (request) => requests.push(request.url()));
  await before?.(page);
  await page.goto(url);
  const holder = frame ? page.frameLocator(frame) : page;
  /** Calls `work` in the page with the element. */
  const call = (work, argument) => holder.locator("norm-scope").first().evaluate(work, argument);
  const widgets = () => call((scope) => scope.instruments?.widgets() ?? []);
  const find = (label) =>
    until(`a widget labelled ${label}`, async () => {
      const matches = (widget) => (label instanceof RegExp ? label.test(widget.label) : widget.label === label);
      const before = (await widgets()).findLast(matches);
      if (!before) return undefined;
      // A menu is laid out once before it can be clicked, so wait until the widget holds still for a frame.
      const [drawn] = await call((scope) => scope.instruments.frames());
      await until("a frame", () =>
        call((scope, drawn) => scope.instruments.widgets() && scope.instruments.frames()[0] > drawn + 1, drawn),
      );
      return (await widgets()).findLast((widget) => matches(widget) && widget.x === before.x && widget.y === before.y);
    });
  const click = async (...labels) => {
    for (const label of labels) {
      const { x, y, width, height } = await find(label);
      const canvas = await holder.locator("norm-scope canvas").first().boundingBox();
      await page.mouse.click(canvas.x + x + width / 2, canvas.y + y + height / 2);
    }
  };
  const pixels = async (clip) => PNG.sync.read(await page.screenshot({ clip }));
  return { page, errors, requests, call, widgets, find, click, pixels, close: () => context.close() };
}

export async function until(what, check, seconds = Number(process.env.PATIENCE ?? 90)) {
  for (const end = Date.now() + 1000 * seconds; Date.now() < end;) {
    const result = await check();
    if (result) return result;
    await new Promise((resume) => setTimeout(resume, 50));
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** The number of pixels that are clearly coloured, which text and an empty canvas are not. */
export function coloured({ data }) {
  let count = 0;
  for (let at = 0; at < data.length; at += 4) {
    const channels = [data[at], data[at + 1], data[at + 2]];
    count += Math.max(...channels) - Math.min(...channels) > 60;
  }
  return count;
}
