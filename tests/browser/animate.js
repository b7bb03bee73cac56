// Makes the README's animation of one swap: `node tests/browser/animate.js`, after `cargo xtask dist`.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import gifenc from "gifenc";
import { ROOT, launch, serve, visit } from "./harness.js";

const [server, browser] = await Promise.all([serve(), launch()]);
const { page, call, click, find, pixels } = await visit(
  browser,
  `${server.url}embed.html?scene=opening backend=cpu engaged style=height:100vh`,
  { viewport: { width: 1366, height: 768 } },
);
const gif = gifenc.GIFEncoder();
let previous;
let palette;

/** Pixels that have not changed are left transparent, which keeps the file small. */
async function frame(delay) {
  await page.waitForTimeout(250);
  const { data, width, height } = await pixels();
  palette = gifenc.quantize(data, 255);
  const indices = gifenc.applyPalette(data, palette);
  const colours = Uint32Array.from(new Uint32Array(data.buffer, data.byteOffset, width * height));
  colours.forEach((colour, at) => colour === previous?.[at] && (indices[at] = palette.length));
  gif.writeFrame(indices, width, height, {
    palette: [...palette, [0, 0, 0]],
    delay,
    transparent: true,
    transparentIndex: palette.length,
    dispose: 1,
  });
  previous = colours;
}

async function train(frames, steps) {
  for (let count = 0; count < frames; count++) {
    await call((scope, steps) => scope.step(steps), steps);
    await frame(350);
  }
}

await call((scope) => scope.step(120));
await train(4, 20);
await frame(1500);
await click("Normalizer of layer 1");
await find("GN");
await frame(1500);
await click("GN");
await page.mouse.move(600, 10);
await find("Take it back");
await frame(1200);
await train(10, 30);
await frame(5000);
gif.finish();
writeFileSync(join(ROOT, "docs/swap.gif"), gif.bytes());
await browser.close();
server.close();
