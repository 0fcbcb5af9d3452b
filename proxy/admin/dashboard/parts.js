// The pieces that panels are made of. Strings become text nodes, never markup.

import { count } from "./words.js";

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

export const note = (...text) => element("p", "note", ...text);
export const empty = (text) => element("p", "empty", text);
export const tag = (text, tone) => element("span", `tag ${tone}`, text);
export const key = (text, tone) => element("span", `key ${tone}`, text);
export const legend = (entries) => element("div", "legend", ...entries.map(([text, tone]) => key(text, tone)));

export function facts(rows) {
  return element("dl", "", ...rows.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]));
}

// Each share is [name, tone, count].
export function bar(shares) {
  const segments = shares.filter(([, , value]) => value > 0).map(([name, tone, value]) => {
    const segment = element("span", tone);
    segment.style.flexGrow = value;
    segment.title = `${name}: ${count(value)}`;
    return segment;
  });
  return element("div", "bar", ...segments);
}

export const shareFacts = (shares) => shares.map(([name, tone, value]) => [key(name, tone), count(value)]);

export function measure(name, value, most, tone) {
  const fill = element("span", tone);
  fill.style.width = `${(100 * value) / (most || 1)}%`;
  const caption = element("p", "", element("span", "", name), element("b", "", count(value)));
  return element("div", "measure", caption, element("div", "meter", fill));
}

// Each column is [heading, a function from a row to its cell's content, a class].
export function table(columns, rows) {
  const headings = columns.map(([heading, , className]) => element("th", className, heading));
  const lines = rows.map((row) => {
    const cells = columns.map(([heading, content, className]) => {
      const cell = element("td", className, ...[content(row)].flat());
      cell.dataset.label = heading;
      return cell;
    });
    return element("tr", "", ...cells);
  });
  return element("table", "", element("thead", "", element("tr", "", ...headings)), element("tbody", "", ...lines));
}
