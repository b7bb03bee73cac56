// index.html's own part: `#norm=gn&batch=2` is the experiment, and `?backend=cpu` picks the backend.

import "./normscope.js";

const scope = /** @type {HTMLElement} */ (document.querySelector("norm-scope"));
const backend = new URLSearchParams(location.search).get("backend");
if (backend) scope.setAttribute("backend", backend);

const followLink = () => scope.setAttribute("link", location.hash.slice(1));
followLink();
addEventListener("hashchange", followLink);
