// Figures as text. The unit of a column that columns.yaml lacks is taken from its name.

const UNITS = [["_pct", "%"], ["_ms", "ms"], ["_us", "µs"], ["_kb", "KB"], ["_mb", "MB"], ["_gb", "GB"], ["_gb_per_s", "GB/s"], ["_w", "W"], ["_j", "J"], ["_c", "°C"]];
const unitOf = (key) => (Object.hasOwn(COLUMNS, key) ? ["", COLUMNS[key][2]] : (UNITS.findLast(([suffix]) => key.endsWith(suffix)) ?? ["", ""]));
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

function number(value) {
  const size = Math.abs(value);
  if (size >= 1000 || size === 0) return WHOLE.format(value);
  return size >= 10 ? value.toFixed(1) : size >= 0.1 ? value.toFixed(2) : String(Number(value.toPrecision(2)));
}

/** One decimal, unless that would show a small share as none. */
function shareText(pct) {
  const size = Math.abs(pct);
  return size >= 0.05 || size === 0 ? pct.toFixed(1) : size >= 0.001 ? number(pct) : "<0.001";
}

/** A value without its unit, as in a table. */
function cellText(key, value) {
  if (value == null) return "";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return String(value);
  const unit = unitOf(key)[1];
  if (unit === "%") return shareText(value);
  return !unit && !/_(per_s|ratio)$/.test(key) && Number.isInteger(value) ? WHOLE.format(value) : number(value);
}

function figure(key, value) {
  const unit = typeof value === "number" ? unitOf(key)[1] : "";
  return cellText(key, value) + (unit === "%" ? unit : unit && ` ${unit}`);
}

const percent = (value) => figure("_pct", value);
const roughly = (pct) => (pct < 2 ? percent(pct) : `${pct.toFixed(0)}%`);
const count = (amount, noun) => `${WHOLE.format(amount)} ${noun}${amount === 1 ? "" : "s"}`;
const shortened = (text, most) => (text.length <= most ? text : `${text.slice(0, most - 1)}…`);

function labelOf(key) {
  if (key.startsWith("param.")) return key.slice("param.".length);
  if (Object.hasOwn(GLOSSARY, key)) return GLOSSARY[key][0];
  const words = key.slice(0, key.length - unitOf(key)[0].length).replaceAll("_", " ");
  return words.replace(/^./, (first) => first.toUpperCase()).replace(/\b(gpu|cpu|sm|ipu|cuda|api|nccl|os)(?=s?\b)/gi, (word) => word.toUpperCase()).replace(/\bdlprof\b/i, "DLProf");
}

const meaningOf = (key) => (Object.hasOwn(GLOSSARY, key) ? GLOSSARY[key][1] : key.startsWith("param.") ? COLUMNS["param.*"][1] : null);
const headingOf = (key, label = labelOf(key)) => [label, unitOf(key)[1]].filter(Boolean).join(", ");

/** Text that explains itself on hover or focus. */
const explained = (text, tip) => (tip ? h("span.term", { "data-tip": tip, tabindex: 0 }, text) : text);
const term = (key, text = labelOf(key)) => explained(text, meaningOf(key));

const duration = (ms) => (ms >= 10000 ? `${number(ms / 1000)} s` : ms < 0.1 ? `${number(ms * 1000)} µs` : `${number(ms)} ms`);
