// The panels about visitors, the store and warming. Each takes the figures, and gives its content.

import { bar, element, empty, facts, measure, note, shareFacts, table, tag } from "./parts.js";
import { REASONS } from "./reasons.js";
import { count, counted, duration, percent, readable, sentence, size, sum } from "./words.js";

const OUTCOMES = [
  ["hit", "Hit", "good"],
  ["stale", "Stale copy", "good-light"],
  ["shared", "Shared a fetch", "cool"],
  ["revalidated", "Revalidated", "warn"],
  ["miss", "Miss", "amber"],
  ["pass", "Passed on", "plain"],
  ["refused", "Own answer", "soft"],
];
const MOST_REASONS = 5;

export const notice = (text, tone) => element("p", `notice ${tone}`, text);

export function notices({ cache, model, crawlers, fleet, advice }) {
  const faults = [["The access log", cache.log_fault], ["The model", model.fault], ["Crawler counts", crawlers.fault], ["The fleet", fleet?.fault]];
  const surge = `Crawler surge: ${counted(crawlers.today.pages, "page")} so far today, where over ${count(crawlers.surge.threshold)} is far above the forecast. crawlers.budgets can limit them.`;
  return [
    crawlers.surge.active && notice(surge, "bad"),
    ...faults.map(([part, fault]) => fault && notice(`${part}: ${fault}`, "bad")),
    ...advice.map((text) => notice(text, "amber")),
  ];
}

function tile(title, figure, tone, text) {
  return element("div", `tile ${tone}`, element("h2", "", title), element("strong", "", figure), note(text));
}

// A hit is not timed against the origin, so each counts as the average wait of those that were.
function secondsSaved({ cache, prefetch, crawlers }) {
  const hits = cache.outcomes.hit + cache.outcomes.stale - sum(Object.values(crawlers.since_start).map((kind) => kind.hits));
  const usualWait = cache.origin_seconds / (cache.misses + cache.passes || 1);
  return prefetch.origin_seconds_saved + Math.max(0, hits - prefetch.waits_saved) * usualWait;
}

export function tiles(stats) {
  const { cache, prefetch, crawlers } = stats;
  const [today] = crawlers.forecast;
  const outlook = today ? `forecast for the day: ${count(today.low)} to ${count(today.high)}` : "no forecast yet";
  return [
    tile("Time saved for visitors", duration(secondsSaved(stats)), "good", `estimated; ${duration(prefetch.origin_seconds_saved)} of it by warming`),
    tile("Hit rate", percent(cache.hit_rate), "ink", `of ${counted(cache.requests, "request")}`),
    tile("Waits removed", count(prefetch.waits_saved), "ink", `by warming ${counted(prefetch.warmed, "page")}`),
    tile("Pages crawled today", count(crawlers.today.pages), crawlers.surge.active ? "bad" : "ink", outlook),
  ];
}

export function cache({ cache }) {
  if (!cache.requests) return [empty("No request has come yet. Open the site at forecache's public address.")];
  const shares = OUTCOMES.map(([outcome, name, tone]) => [name, tone, cache.outcomes[outcome]]).filter((share) => share[2]);
  const store = [`${count(cache.entries)} stored`, `${size(cache.bytes)} of ${size(cache.max_bytes)}`];
  return [bar(shares), facts([...shareFacts(shares), store, ["Origin fetches", count(cache.origin_fetches)]])];
}

export function reasons({ cache }) {
  const ranked = [...Object.entries(cache.pass_reasons), ...Object.entries(cache.refusals)].sort((a, b) => b[1] - a[1]);
  if (!ranked.length) {
    return [empty(cache.requests ? "Every answer so far could be stored." : "If an answer cannot be stored, the reason appears here.")];
  }
  const cookies = Object.keys(cache.pass_cookies).slice(0, MOST_REASONS);
  const worded = (token) => REASONS[token].replace(/^(the|an?|this|too) /, sentence);
  return [
    ...ranked.slice(0, MOST_REASONS).map(([token, times]) => measure(worded(token), times, ranked[0][1], "amber")),
    cookies.length > 0 && note("Cookies: ", element("code", "", cookies.join(", "))),
  ];
}

export function warming({ prefetch, model, hints }) {
  if (!prefetch.enabled) return [empty("Warming is off. Turn it on with prefetch.enabled.")];
  if (!prefetch.warmed) {
    const why = model.loaded ? "It starts when a likely next page can be stored and is not fresh." : "It starts once people's visits have been learned.";
    return [empty(`No page has been warmed yet. ${why}`)];
  }
  const waiting = Math.max(0, prefetch.warmed - prefetch.used - prefetch.wasted);
  const shares = [["Used", "good", prefetch.used], ["Ready, not yet asked for", "plain", waiting], ["Wasted", "amber", prefetch.wasted]];
  return [
    bar(shares),
    facts([
      ...shareFacts(shares),
      ["Origin time spent", duration(prefetch.origin_seconds_spent)],
      ["Predictions made, shed", `${count(prefetch.predictions)}, ${count(prefetch.shed)}`],
      ...(hints ? [["Browser prefetches, opened", `${count(hints.prefetched)}, ${count(hints.opened)}`]] : []),
    ]),
    prefetch.paused && note(`Paused for now: ${prefetch.paused_because}.`),
  ];
}

export function paths({ paths, model }) {
  if (!paths.length) {
    return [empty("No path has been learned yet. The server learns as people browse, or at once from old logs with forecache train.")];
  }
  const page = (name, className) => element("code", className, readable(name));
  const steps = (row) => row.pages.flatMap((name, n) => [n > 0 && element("span", "arrow", " → "), page(name, "step")]);
  const guess = (next) => element("span", "guess", element("b", "", percent(next.probability)), " ", page(next.page));
  const likely = (row) => row.next.filter((next, n) => n === 0 || next.probability >= 0.05);
  const columns = [
    ["Path", steps],
    ...(new Set(paths.map((row) => row.host)).size > 1 ? [["Host", (row) => row.host || "any"]] : []),
    ["Walked", (row) => count(row.walks), "figure"],
    ["Predicted next", (row) => likely(row).map(guess)],
  ];
  const learned = `Learned from ${counted(model.page_views, "page view")} in ${counted(model.sessions, "visit")}`;
  return [table(columns, paths), note(`${learned}, ${duration(Math.max(1, Date.now() / 1000 - model.trained_at))} ago.`)];
}

export function fleet({ fleet }) {
  if (!fleet) return [];
  const name = (node) => [element("bdi", "", node.name), " ", node.trains && tag("trains", "cool"), node.silent && tag("silent", "bad")];
  const columns = [
    ["Node", name],
    ["Requests", (node) => count(node.cache.requests), "figure"],
    ["Hits", (node) => count(node.cache.hits), "figure"],
    ["Origin fetches", (node) => count(node.cache.origin_fetches), "figure"],
    ["Stored", (node) => size(node.cache.bytes), "figure"],
    ["Warmed", (node) => count(node.prefetch.warmed), "figure"],
    ["Waits removed", (node) => count(node.prefetch.waits_saved), "figure"],
  ];
  const whole = { name: `All ${counted(fleet.nodes, "node")}`, cache: fleet.cache, prefetch: fleet.prefetch };
  return [
    table(columns, [...fleet.members, whole]),
    note(`The cache and warming figures above are those of ${fleet.node} alone.`),
  ];
}
