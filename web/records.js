// Records of the user's own model: dropped ones are read once, and those with an address are followed as they grow.

/** @typedef {import("./core.js").Scope} Scope */

const FOLLOW_EVERY_MS = 2000;

/**
 * @param {Scope} scope
 * @param {number} record
 * @param {ReadableStream<Uint8Array>} stream
 * @param {number} [known] Bytes at its start that have been read before.
 */
export async function readRecord(scope, record, stream, known = 0) {
  const reader = stream.getReader();
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    if (piece.value.length > known) scope.readRecord(record, piece.value.subarray(known));
    known = Math.max(0, known - piece.value.length);
  }
}

/**
 * Settles once all that the record now holds has been read, and goes on looking until it is closed.
 * @param {Scope} scope
 * @param {string} address
 * @param {AbortSignal} signal
 */
export async function followRecord(scope, address, signal) {
  const record = scope.openRecord(address);
  const look = async () => {
    const offset = signal.aborted ? undefined : scope.recordOffset(record);
    if (offset === undefined) return false;
    const response = await fetch(address, {
      headers: offset ? { Range: `bytes=${offset}-` } : {},
      cache: "no-store",
      signal,
    });
    if (response.status === 416) return true;
    if (!response.ok || !response.body)
      throw new Error(`\`record\`: ${address}: the server answered ${response.status}`);
    await readRecord(scope, record, response.body, response.status === 206 ? 0 : offset);
    return true;
  };
  // The server ends with the job that wrote the record, and what has been read stays on screen.
  const again = () => setTimeout(async () => (await look().catch(() => true)) && again(), FOLLOW_EVERY_MS);
  if (await look()) again();
}
