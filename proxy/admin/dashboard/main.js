// Fetches the figures every few seconds, and puts each panel's content in the element of its name.

import { crawlers, forecast, hours } from "./crawlers.js";
import { guesses, keeping } from "./guesses.js";
import { cache, fleet, notice, notices, paths, reasons, tiles, warming } from "./serving.js";
import { duration } from "./words.js";

const PANELS = { notices, tiles, forecast, hours, cache, reasons, warming, keeping, guesses, paths, crawlers, fleet };
const NARROWEST = 200;
const REFRESH = 3000;
const PATIENCE = 30_000;

const byId = (id) => document.getElementById(id);
let figures = null;

async function load(name) {
  // A relative address would inherit any password in the page's own, which fetch refuses.
  const address = new URL(name, location.origin + location.pathname);
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE) });
  if (!response.ok) throw new Error(`/${name} answered ${response.status}`);
  return response.json();
}

// What has not changed is left alone, so that a selection or a tooltip outlasts the refresh.
function show(id, content) {
  const panel = byId(id);
  const nodes = content.filter(Boolean);
  const same = nodes.length === panel.children.length && nodes.every((node, n) => node.isEqualNode(panel.children[n]));
  if (!same) panel.replaceChildren(...nodes);
}

function draw() {
  for (const [id, panel] of Object.entries(PANELS)) show(id, panel(figures, Math.max(NARROWEST, byId(id).clientWidth)));
  byId("fleet").parentElement.hidden = !byId("fleet").hasChildNodes();
  byId("simulated").hidden = !figures.crawlers.simulated;
}

async function refresh() {
  try {
    const [stats, walked] = await Promise.all([load("stats"), load("paths")]);
    figures = { ...stats, ...walked };
  } catch (error) {
    document.body.classList.add("offline");
    show("notices", [notice(`forecache does not answer (${error.message}). Trying again.`, "bad")]);
    return;
  }
  document.body.classList.remove("offline");
  byId("status").textContent = `Up ${duration(figures.uptime)} · updated ${new Date().toLocaleTimeString()}`;
  draw();
}

async function keepFresh() {
  try {
    if (!document.hidden || !figures) await refresh();
  } finally {
    setTimeout(keepFresh, REFRESH);
  }
}

addEventListener("resize", () => figures && draw());
keepFresh();
