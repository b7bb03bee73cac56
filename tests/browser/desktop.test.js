// The desktop window, in a virtual X server.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT, until } from "./harness.js";

const [WIDTH, HEIGHT] = [1366, 768];
const skip = process.platform !== "linux" && "it needs Xvfb, which only Linux has";

test("the window opens a file, trains, and takes a click on a layer's picker", { skip }, async (context) => {
  const folder = mkdtempSync(join(tmpdir(), "normscope-"));
  const xvfb = spawn("Xvfb", ["-displayfd", "1", "-nolisten", "tcp", "-screen", "0", `${WIDTH}x${HEIGHT}x24`, "-fbdir", folder]);
  const env = { ...process.env, WAYLAND_DISPLAY: "", DISPLAY: `:${(await once(xvfb.stdout, "data")).toString().trim()}` };
  writeFileSync(join(folder, "scene.toml"), "norm = 'bn'\nprobe_size = 64\nprobe_every = 20\n");
  const app = spawn(process.env.NORMSCOPE ?? join(ROOT, "target/release/normscope"), [join(folder, "scene.toml")], { env });
  let complaints = "";
  app.stderr.on("data", (text) => (complaints += text));
  context.after(async () => {
    app.kill();
    xvfb.kill();
    await once(xvfb, "exit");
    rmSync(folder, { recursive: true });
  });

  /** The pixels of the StatDiff card that pass a test on red and blue. The screen's file ends in them, as BGRX. */
  const count = (passes) => {
    assert.equal(app.exitCode, null, complaints);
    const screen = readFileSync(join(folder, "Xvfb_screen0")).subarray(-4 * WIDTH * HEIGHT);
    let passing = 0;
    for (let y = 150; y < 300; y++) {
      for (let x = 825; x < 1350; x++) passing += passes(screen[4 * (y * WIDTH + x) + 2], screen[4 * (y * WIDTH + x)]);
    }
    return passing;
  };
  const [blue, orange] = [() => count((red, blue) => blue > red + 100), () => count((red, blue) => red > blue + 100)];
  const first = await until("BN's blue bars", () => blue() > 200 && blue());
  await until("the plot to move", () => blue() !== first);
  assert.equal(orange(), 0);

  const click = (x, y) => execFileSync("xdotool", ["mousemove", `${x}`, `${y}`, "sleep", "0.5", "click", "1", "sleep", "0.5"], { env });
  click(135, 178);
  click(200, 285);
  await until("GN's orange bar", () => orange() > 50);
});
