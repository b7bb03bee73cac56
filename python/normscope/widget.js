// The page's half of widget.py: it loads the app from the widget's state, and hands it the record piece by piece.

const SCRIPT = { type: "text/javascript" };

/** Defines <norm-scope> from the app's gzipped files. */
async function define(app) {
  const unpack = async ([name, packed]) => [
    name,
    await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).blob(),
  ];
  const files = new Map(await Promise.all(Object.entries(app).map(unpack)));
  const address = (contents) => URL.createObjectURL(new Blob([contents], SCRIPT));
  const listed = [...files].map(([name, contents]) => `"${name}": new URL("${address(contents)}")`);
  const list = `export const MODULE_BYTES = ${files.get("core_bg.wasm").size}, FILES = {${listed}};`;
  const texts = new Map();
  for (const [name, contents] of files) if (name.endsWith(".js")) texts.set(name, await contents.text());
  // A blob has no folder for a relative import to start from, so each import is given its module's own blob.
  const linked = new Map([["files.js", address(list)]]);
  const link = (name) => {
    if (!linked.has(name)) {
      const relative = /^((?:import .*|\}) from ")\.\/([^"]+)/gm;
      linked.set(name, address(texts.get(name).replaceAll(relative, (_, start, other) => start + link(other))));
    }
    return linked.get(name);
  };
  await import(link("normscope.js"));
}

async function render({ model, el }) {
  if (!customElements.get("norm-scope")) await define(model.get("app"));
  const scope = document.createElement("norm-scope");
  // Otherwise JupyterLab takes the keys as commands.
  el.dataset.lmSuppressShortcuts = "true";
  el.append(scope);
  let given = 0;
  const follow = () => {
    for (; given < model.get("pieces"); given++) {
      const { buffer, byteOffset, byteLength } = model.get(`piece${given}`);
      // A refusal shows in the element.
      Promise.resolve(scope.appendRecord(new Uint8Array(buffer, byteOffset, byteLength).slice())).catch(() => {});
    }
  };
  model.on("change:pieces", follow);
  follow();
  return () => model.off("change:pieces", follow);
}

export default { render };
