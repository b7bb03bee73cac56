// One SGD-with-momentum step of a `plain` net in each peer library. Each builder returns an
// async function that runs a step and resolves to its loss. The peers compute no diagnostics
// and keep no running statistics, which favours them.

/**
 * @typedef {{widths: number[], blocks: number, stem_stride: number, size: number, channels: number, batch: number}} Workload
 * @typedef {() => Promise<number>} Step
 */

const CLASSES = 10;
const EPS = 1e-5;
const LR = 0.05;
const MOMENTUM = 0.9;

/** @param {Workload} workload */
function layerShapes({ widths, blocks, stem_stride, channels }) {
  return widths.flatMap((width, stage) =>
    Array.from({ length: blocks }, (_, block) => {
      const stride = block > 0 ? 1 : stage > 0 ? 2 : stem_stride;
      const layer = { inputs: channels, outputs: width, stride };
      channels = width;
      return layer;
    }),
  );
}

/** @type {(count: number, std: number) => Float32Array} */
const uniform = (count, std) =>
  Float32Array.from({ length: count }, () => (Math.random() * 2 - 1) * Math.sqrt(3) * std);
/** @type {(batch: number) => Float32Array} */
const oneHot = (batch) =>
  Float32Array.from({ length: batch * CLASSES }, (_, i) => +(i % CLASSES === Math.floor(i / CLASSES) % CLASSES));

/**
 * @param {string} backend
 * @param {Workload} work
 * @returns {Promise<Step>}
 */
export async function tfjs(backend, work) {
  const { tf } = /** @type {any} */ (globalThis);
  if (!(await tf.setBackend(backend))) throw new Error("backend unavailable");
  const layers = layerShapes(work).map(({ inputs, outputs, stride }) => ({
    stride,
    weight: tf.variable(tf.randomNormal([3, 3, inputs, outputs], 0, Math.sqrt(2 / (9 * inputs)))),
    gamma: tf.variable(tf.ones([outputs])),
    beta: tf.variable(tf.zeros([outputs])),
  }));
  const head = tf.variable(tf.randomNormal([work.widths.at(-1), CLASSES], 0, 0.1));
  const images = tf.randomNormal([work.batch, work.size, work.size, work.channels]);
  const labels = tf.tensor(oneHot(work.batch), [work.batch, CLASSES]);
  const optimizer = tf.train.momentum(LR, MOMENTUM);
  const loss = () => {
    let x = images;
    for (const { stride, weight, gamma, beta } of layers) {
      x = tf.conv2d(x, weight, stride, "same");
      const { mean, variance } = tf.moments(x, [0, 1, 2]);
      x = tf.batchNorm(x, mean, variance, beta, gamma, EPS).relu();
    }
    return tf.losses.softmaxCrossEntropy(labels, x.mean([1, 2]).matMul(head));
  };
  return async () => {
    const value = optimizer.minimize(loss, true);
    const [result] = await value.data();
    value.dispose();
    return result;
  };
}

/**
 * @param {string} backend
 * @param {Workload} work
 * @returns {Promise<Step>}
 */
export async function jaxjs(backend, work) {
  const library = "./node_modules/@jax-js/jax/dist/index.js";
  const { defaultDevice, init, jit, lax, nn, numpy: np, tree, valueAndGrad } = await import(library);
  if (!(await init(backend)).includes(backend)) throw new Error("backend unavailable");
  defaultDevice(backend);
  /** @type {(shape: number[], std: number) => any} */
  const random = (shape, std) =>
    np
      .array(
        uniform(
          shape.reduce((a, b) => a * b),
          std,
        ),
      )
      .reshape(shape);
  const shapes = layerShapes(work);
  let params = {
    layers: shapes.map(({ inputs, outputs }) => ({
      weight: random([outputs, inputs, 3, 3], Math.sqrt(2 / (9 * inputs))),
      gamma: np.ones([1, outputs, 1, 1]),
      beta: np.zeros([1, outputs, 1, 1]),
    })),
    head: random([work.widths[work.widths.length - 1], CLASSES], 0.1),
  };
  let velocity = tree.map(np.zerosLike, tree.ref(params));
  const images = random([work.batch, work.channels, work.size, work.size], 1);
  const labels = np.array(oneHot(work.batch)).reshape([work.batch, CLASSES]);
  /** @type {(params: {layers: any[], head: any}, x: any, y: any) => any} */
  const loss = ({ layers, head }, x, y) => {
    layers.forEach(({ weight, gamma, beta }, i) => {
      x = lax.conv(x, weight, [shapes[i].stride, shapes[i].stride], "SAME");
      x = nn.relu(nn.standardize(x, [0, 2, 3], { epsilon: EPS }).mul(gamma).add(beta));
    });
    return nn
      .logSoftmax(np.matmul(x.mean([2, 3]), head))
      .mul(y)
      .sum()
      .mul(-1 / work.batch);
  };
  /** @type {(v: any, g: any) => any} */
  const accelerate = (v, g) => v.mul(MOMENTUM).add(g);
  /** @type {(p: any, v: any) => any} */
  const move = (p, v) => p.sub(v.mul(LR));
  /** @type {(params: any, velocity: any, x: any, y: any) => any[]} */
  const train = (params, velocity, x, y) => {
    const [value, grads] = valueAndGrad(loss)(tree.ref(params), x, y);
    const next = tree.map(accelerate, velocity, grads);
    return [value, tree.map(move, params, tree.ref(next)), next];
  };
  const step = jit(train);
  return async () => {
    let value;
    [value, params, velocity] = step(params, velocity, images.ref, labels.ref);
    return (await value.data())[0];
  };
}
