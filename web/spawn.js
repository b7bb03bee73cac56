// Starts the workers of `worker.js`.

import { FILES } from "./files.js";

// A classic worker made from a blob may import a script from another origin, which a worker made from its address may not.
const BOOTSTRAP = `onmessage = ({ data }) => import(data.files["worker.js"]).then((worker) => worker[data.entry](data)).catch(reportError);`;

/**
 * @typedef {object} Spawned
 * @property {MessagePort} port
 * @property {() => void} stop Nothing more is heard from it.
 */

/**
 * @param {"runLab" | "runReader"} entry
 * @param {object} setup
 * @param {(reason: string) => void} onError
 * @returns {Spawned}
 */
export function spawn(entry, setup, onError) {
  const { port1: port, port2 } = new MessageChannel();
  const bootstrap = URL.createObjectURL(new Blob([BOOTSTRAP], { type: "text/javascript" }));
  const worker = new Worker(bootstrap, { name: `normscope ${entry}` });
  URL.revokeObjectURL(bootstrap);
  const files = Object.fromEntries(Object.entries(FILES).map(([name, url]) => [name, url.href]));
  worker.postMessage({ ...setup, entry, files, port: port2 }, [port2]);
  worker.onerror = (event) => {
    event.preventDefault();
    onError(event.message?.replace(/^Uncaught (Error: )?/, "") ?? "the worker did not start");
  };
  const stop = () => {
    worker.onerror = port.onmessage = null;
    worker.terminate();
    port.close();
  };
  return { port, stop };
}
