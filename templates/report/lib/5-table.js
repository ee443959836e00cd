// A table that sorts on a click and filters as you type.

const NATURAL = new Intl.Collator("en", { numeric: true });

function compareCells(a, b) {
  const [x, y] = [Number(a), Number(b)];
  return Number.isFinite(x) && Number.isFinite(y) ? x - y : NATURAL.compare(String(a), String(b));
}

/** Every word must be in the row. `column=text`, `column>5` and `column<5` look at one column. */
function rowFilter(query, keys) {
  const tests = query.toLowerCase().split(/\s+/).filter(Boolean).map((word) => {
    const [, name, sign, wanted] = word.match(/^([\w.]+)([=<>])(.+)$/) ?? [];
    const key = keys.find((key) => [name, `param.${name}`].includes(key.toLowerCase()));
    if (!key) return (row) => keys.some((key) => cellText(key, row[key]).toLowerCase().includes(word));
    if (sign === "=") return (row) => String(row[key]).toLowerCase() === wanted;
    return (row) => row[key] != null && (sign === ">" ? Number(row[key]) > Number(wanted) : Number(row[key]) < Number(wanted));
  });
  return (row) => tests.every((test) => test(row));
}

/**
 * Options: keys (the columns, of which the empty are dropped), cells (key -> function of a row, for cells that are not plain text),
 * meter (a column drawn as bars), search, page (rows shown at first), controls (more of them), pick (called with a clicked row),
 * and own (key -> its label and meaning in this table).
 */
function dataTable(rows, { keys = Object.keys(rows[0] ?? {}), cells = {}, meter, search = true, page = 15, controls, pick, own = {} } = {}) {
  keys = keys.filter((key) => rows.some((row) => row[key] != null && row[key] !== ""));
  const numeric = new Set(keys.filter((key) => rows.some((row) => typeof row[key] === "number")));
  const largest = rows.reduce((most, row) => Math.max(most, row[meter] ?? 0), 0);
  const state = { query: "", key: null, direction: 1, shown: rows.length <= 1.4 * page ? rows.length : page };
  const [head, body, tally] = [h("tr"), h("tbody"), h("span.soft")];
  const more = h("button", { onclick: () => update({ shown: state.shown + 200 }) }, "Show more");

  function cell(row, key) {
    if (Object.hasOwn(cells, key)) return cells[key](row);
    const text = cellText(key, row[key]);
    if (key === meter && largest) return h("td.number.meter", { style: `--share: ${(100 * row[key]) / largest}%` }, text);
    if (numeric.has(key)) return h("td.number", text);
    const long = text.length > 40 && { "data-tip": shortened(text, 600), onclick: (event) => event.target.classList.toggle("open") };
    return h("td.text", long || {}, text);
  }

  function heading(key) {
    const first = numeric.has(key) ? -1 : 1;
    const sort = () => update({ key, direction: state.key === key ? -state.direction : first });
    const attributes = { onclick: sort, onkeydown: (event) => event.key === "Enter" && sort(), tabindex: 0, "data-key": key };
    return h(`th.${numeric.has(key) ? "number" : ""}`, { ...attributes, "data-tip": [own[key]?.[1] ?? meaningOf(key), `(${key})`].filter(Boolean).join(" ") }, headingOf(key, own[key]?.[0]));
  }

  function update(change) {
    const { query, key, direction, shown } = Object.assign(state, change);
    const matches = rows.filter(rowFilter(query, keys));
    const blank = (row) => row[key] == null || row[key] === "";
    if (key) matches.sort((a, b) => blank(a) - blank(b) || direction * compareCells(a[key], b[key]));
    for (const th of head.children) th.ariaSort = th.dataset.key !== key ? null : direction > 0 ? "ascending" : "descending";
    const line = (row) => h("tr", pick ? { onclick: () => pick(row), style: "cursor: pointer" } : {}, keys.map((key) => cell(row, key)));
    fill(body, matches.slice(0, shown).map(line));
    tally.textContent = matches.length === rows.length ? count(rows.length, "row") : `${matches.length} of ${count(rows.length, "row")}`;
    more.parentElement.hidden = matches.length <= shown;
  }

  const box = h("input", {
    type: "search", placeholder: "Filter: words, or column>5", "aria-label": "Filter the rows",
    oninput: (event) => update({ query: event.target.value }),
  });
  const element = h(".stack", search && h(".controls", box, controls, tally), h(".scroll", h("table", h("thead", head), body)), h(".controls", more));
  fill(head, keys.map(heading));
  update({});
  return element;
}
