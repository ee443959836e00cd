// A table that sorts on a click and filters as you type.

const NATURAL = new Intl.Collator("en", { numeric: true });
const COLUMNS_ON_PAPER = 8;

function compareCells(a, b) {
  const [x, y] = [Number(a), Number(b)];
  return Number.isFinite(x) && Number.isFinite(y) ? x - y : NATURAL.compare(String(a), String(b));
}

/** Paper does not scroll, so a wide table is printed in parts, which each begin with its first column. */
function onPaper(keys, rows) {
  if (keys.length <= COLUMNS_ON_PAPER) return [keys];
  const [first, ...rest] = keys;
  const long = rest.filter((key) => rows.some((row) => row[key]?.length > 150));
  const short = rest.filter((key) => !long.includes(key));
  const size = Math.ceil(short.length / Math.ceil(short.length / (COLUMNS_ON_PAPER - 1)));
  const parts = [...grouped(short, (key) => Math.floor(short.indexOf(key) / size)).values(), ...long.map((key) => [key])];
  return parts.map((part) => [first, ...part]);
}

/** A cell whose text wraps. */
const proseCell = (key) => (row) => h("td.prose", withCode(row[key]));
/** A path is cut on the left, since its end says most. */
const pathCell = (content, path) => h("td.text.path", { title: path }, h("bdi", content));
const PATHS = ["place", "path", "source", "file"];

/**
 * Options: id (its name in the address; by default its panel's), keys (the columns, of which the empty are dropped),
 * cells (key -> function of a row, for cells that are not plain text), meter (a column drawn as bars), search,
 * page (rows shown at first), controls (more of them), own (key -> its label and meaning in this table), and
 * texts (key -> function of a row, for cells that show other words than the row holds: those are sorted and filtered).
 */
function dataTable(rows, { id = page.drawing, keys = Object.keys(rows[0] ?? {}), cells = {}, meter, search = true, page: first = 15, controls, own = {}, texts = {} } = {}) {
  keys = keys.filter((key) => rows.some((row) => row[key] != null && row[key] !== ""));
  const numeric = new Set(keys.filter((key) => rows.some((row) => typeof row[key] === "number")));
  const largest = rows.reduce((most, row) => Math.max(most, row[meter] ?? 0), 0);
  const shown = () => Number(recalled(`${id}.rows`)) || (rows.length <= 1.4 * first ? rows.length : first);
  const [tally, faults] = [h("span.soft", { role: "status" }), h(".faults", { role: "status" })];
  const more = h("button", { onclick: () => update("rows", shown() + 200) }, "Show more");
  const rest = h("span.soft");
  const textOf = (row, key) => (Object.hasOwn(texts, key) ? (texts[key](row) ?? "") : cellText(key, row[key]));
  const orderOf = (row, key) => (Object.hasOwn(texts, key) ? textOf(row, key) : row[key]);

  function cell(row, key) {
    if (Object.hasOwn(cells, key)) return cells[key](row);
    const text = textOf(row, key);
    if (PATHS.includes(key)) return pathCell(text, text);
    if (key === meter && largest) return h("td.number.meter", { style: `--share: ${(100 * row[key]) / largest}%` }, text);
    // A cell that is cut short opens when it has the focus.
    return numeric.has(key) ? h("td.number", text) : h("td.text", { tabindex: text.length > 55 && 0, title: text.length > 25 && text }, text);
  }

  function heading(key) {
    const [usual, reversed] = numeric.has(key) ? [`-${key}`, key] : [key, `-${key}`];
    const onclick = () => update("sort", recalled(`${id}.sort`) === usual ? reversed : usual);
    const tip = [own[key]?.[1] ?? meaningOf(key), `(${key})`].filter(Boolean).join(" ");
    const text = headingOf(key, own[key]?.[0]);
    // Chromium repeats the headings on each printed page, but leaves buttons there blank.
    const content = page.printing ? text : h("button", { "data-tip": tip }, text);
    return h(`th.${numeric.has(key) ? "number" : ""}`, { scope: "col", "data-key": key, onclick }, content);
  }

  function update(setting, value) {
    if (setting) remember({ [`${id}.${setting}`]: value });
    const found = filtered(rows, search ? box.value : "", keys, own, textOf);
    const [, descending, key] = (recalled(`${id}.sort`) ?? "").match(/^(-?)(.*)/);
    const blank = (row) => row[key] == null || row[key] === "";
    const matches = keys.includes(key) ? found.matches.sort((a, b) => blank(a) - blank(b) || (descending ? -1 : 1) * compareCells(orderOf(a, key), orderOf(b, key))) : found.matches;
    for (const { columns, head, body } of parts) {
      for (const th of head.children) th.ariaSort = th.dataset.key !== key ? null : descending ? "descending" : "ascending";
      fill(body, matches.slice(0, shown()).map((row) => h("tr", columns.map((key) => cell(row, key)))));
      if (page.printing) for (const td of body.querySelectorAll("td")) td.classList.toggle("long", td.textContent.length > 13);
    }
    const all = count(rows.length, "row");
    tally.textContent = matches.length === rows.length ? all : matches.length ? `${WHOLE.format(matches.length)} of ${all}` : `None of the ${all} matches.`;
    fill(faults, notes("bad", found.faults));
    box.ariaInvalid = found.faults.length > 0;
    rest.textContent = `${count(matches.length - shown(), "more row")}`;
    more.parentElement.hidden = matches.length <= shown();
  }

  const box = h("input", {
    type: "search", placeholder: `Filter: words, or ${meter ?? [...numeric][0] ?? "column"} > 5`, "aria-label": "Filter the rows",
    value: recalled(`${id}.filter`), oninput: () => update("filter", box.value),
  });
  const parts = (page.printing ? onPaper(keys, rows) : [keys]).map((columns) => ({ columns, head: h("tr", columns.map(heading)), body: h("tbody") }));
  const tables = parts.map(({ head, body }) => h(".scroll", h("table", h("thead", head), body)));
  const element = h(".stack", search && [h(".controls", box, controls, tally), faults], tables, h(".controls", more, rest));
  update();
  return element;
}
