// Times a training step in Chromium: normscope through its element, beside TensorFlow.js and jax-js.

import { launch, serve, visit } from "../../tests/browser/harness.js";

const SMALL = { widths: [16, 32], blocks: 4, stem_stride: 2, size: 28, channels: 1, batch: 32 };
const WORKLOADS = { small: SMALL, micro: { ...SMALL, batch: 2 } };
// TensorFlow.js's wasm backend cannot train a convolution.
const PEERS = ["jaxjs:webgpu", "jaxjs:wasm", "tfjs:webgl", "tfjs:webgpu", "tfjs:cpu"];
const PEER_PAGE = ["tfjs/dist/tf", "tfjs-backend-webgpu/dist/tf-backend-webgpu"]
  .map((name) => `<script src="node_modules/@tensorflow/${name}.min.js"></script>`)
  .join("");
const SECONDS = 3;

/**
 * Runs in the page. A sample is one call of the step function, which may take several steps.
 * @param {{peer: string, work: import("./steps.js").Workload, seconds: number}} job
 * @returns {Promise<number>} The median milliseconds a step.
 */
async function measure({ peer, work, seconds }) {
  const [library, backend] = peer.split(":");
  const scope = /** @type {any} */ (document.querySelector("norm-scope"));
  // Each call of the element ends in a probe and a message, which a round of steps spreads thin.
  const steps = scope ? (backend === "cpu" ? 1280 / work.batch : 4) : 1;
  const step = scope
    ? () => scope.step(steps)
    : await (await import(new URL("steps.js", location.href).href))[library](backend, work);
  await step();
  const times = [];
  for (const start = performance.now(); times.length < 3 || performance.now() - start < 1000 * seconds;) {
    const before = performance.now();
    await step();
    times.push((performance.now() - before) / steps);
  }
  return times.sort((a, b) => a - b)[times.length >> 1];
}

const server = await serve({ "peer.html": PEER_PAGE }, "benches/peers");
console.log("\n| workload | library | ms a step | times normscope's CPU path |\n|---|---|---|---|");
for (const [name, work] of Object.entries(WORKLOADS)) {
  let ours = NaN;
  for (const peer of ["normscope:cpu", "normscope:gpu", ...PEERS]) {
    const [library, backend] = peer.split(":");
    const attributes = `backend=${backend} batch=${work.batch} lr=0.001 probe-size=1 probe-every=1000000`;
    const browser = await launch({ webgpu: true });
    const { page } = await visit(
      browser,
      server.url + (library === "normscope" ? `embed.html?${attributes}` : "peer.html"),
    );
    const ms = await page.evaluate(measure, { peer, work, seconds: SECONDS });
    await browser.close();
    if (peer === "normscope:cpu") ours = ms;
    console.log(`| ${name} | ${library}, ${backend} | ${Number(ms.toPrecision(3))} | ${(ms / ours).toFixed(1)} |`);
  }
}
server.close();
