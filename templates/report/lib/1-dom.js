// Elements are built from nodes and text, never from markup, so nothing in the data can become code.

/** h("td.number", {title: "x", onclick: f}, child, [children]). The attributes are optional; a false child is skipped. */
function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return fill(element, rest);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""));
  return element;
}

const unique = (values) => [...new Set(values)];
const total = (rows, key) => rows.reduce((sum, row) => sum + (row[key] ?? 0), 0);
const known = (rows, key) => rows.some((row) => row[key] != null);

function grouped(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  }
  return groups;
}

/** Our own sentences put code between backticks. */
const withCode = (text) => (text ?? "").split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));
const notes = (tone, texts) => texts.length > 0 && h(`ul.notes.${tone}`, texts.map((text) => h("li", typeof text === "string" ? withCode(text) : text)));
const empty = (text) => h("p.empty", withCode(text));

/** A name such as out_of_memory, as it is shown. */
const spaced = (name) => name.replaceAll("_", " ");

function statusPill(status) {
  const tone = { ok: "good", partial: "warn", pending: "unknown" }[status] ?? "bad";
  return h(`span.pill.${tone}`, spaced(status));
}

/** A list of [label, value] pairs, without those whose value is unknown. */
function facts(pairs, kind = "") {
  const given = pairs.filter(([, value]) => value != null && value !== "");
  return h(`dl.facts.${kind}`, given.map(([label, value]) => h("div", h("dt", label), h("dd", value))));
}
