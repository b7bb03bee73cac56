// eframe asks for an animation frame 60 times a second for as long as it lives, which keeps a browser busy
// even when nothing is drawn. `cargo xtask dist` appends this file to the glue and points those calls here, where they wait while all is still.

const AWAKE_MS = 1200;
/** Anything that wants a frame without calling `wake`, such as a change of theme, gets it within this time. */
const DOZE_MS = 1000;

/** @type {Map<number, {callback: FrameRequestCallback, frame?: number, timer?: ReturnType<typeof setTimeout>}>} */
const requests = new Map();
let lastId = 0;
let awakeUntil = 0;
/** @type {((reason: string) => void) | undefined} */
let reportFailure;

/**
 * A frame can fail without a panic, as when memory runs out, and eframe then never draws again.
 * @param {(reason: string) => void} report
 */
export function reportFailedFrames(report) {
  reportFailure = report;
}

/** @param {number} id */
function release(id) {
  const request = requests.get(id);
  if (!request) return;
  clearTimeout(request.timer);
  request.frame ??= requestAnimationFrame((time) => {
    requests.delete(id);
    try {
      request.callback(time);
    } catch (error) {
      reportFailure?.(String(error));
      throw error;
    }
  });
}

/** Lets frames run at full rate for a while. */
export function wake() {
  awakeUntil = performance.now() + AWAKE_MS;
  for (const id of requests.keys()) release(id);
}

/**
 * @param {FrameRequestCallback} callback
 * @returns {number}
 */
export function requestFrame(callback) {
  const id = ++lastId;
  const isAwake = performance.now() < awakeUntil;
  requests.set(id, { callback, timer: isAwake ? undefined : setTimeout(() => release(id), DOZE_MS) });
  if (isAwake) release(id);
  return id;
}

/** @param {number} id */
export function cancelFrame(id) {
  cancelAnimationFrame(requests.get(id)?.frame ?? 0);
  clearTimeout(requests.get(id)?.timer);
  requests.delete(id);
}
