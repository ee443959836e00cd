// Links to a run's findings, lines, operators, kernels and steps. Each opens in the run's panel Selection.

const picking = (kind, value) => ({ pick: `${kind}:${value}`, at: "selection" });
const pickLink = (name, kind, value, text = value, attributes = {}) => link(name, picking(kind, value), String(text), attributes);
const pick = (run, kind, value) => go(run.record.run, picking(kind, value));
const parted = (items, between = ", ") => items.map((item, index) => [index > 0 && between, item]);

GLOSSARY.place = ["Line", "The file and the line's number."];
const placeOf = (row) => (row.file ? `${row.file}:${row.line}` : row.function);
const withPlaces = (rows) => rows.map((row) => ({ ...row, place: row.file && placeOf(row) }));
const hasStepKernels = (run) => run.tables.step_kernels?.total > 0;

const hasOperator = (run, name) => run.table("ops").some((row) => row.name === name);
/** What picks a row of the roofline. No operator of it has a space in its name. */
const shapeOf = (row) => `${row.op} ${row.shapes}`;

/** The cells of `dataTable` that lead on. `nameIs` says what the column `name` holds: "op", or nothing to follow. */
function linkedCells(run, nameIs) {
  const cell = (kind, value, text, known, tip) => h("td.text", known ? pickLink(run.record.run, kind, value, text, { "data-tip": tip }) : text);
  const ops = new Set(run.table("ops").map((row) => row.name));
  const lines = new Set(run.table("lines").map(placeOf));
  const kernels = run.table("kernels");
  const op = (name) => cell("op", name, name, ops.has(name), name?.length > 25 && name);
  const kernel = (found, text) => cell("kernel", found?.id, text, found?.id != null, found?.name !== text && found?.name);
  return {
    op: (row) => op(row.op),
    ...(nameIs === "op" && { name: (row) => op(row.name) }),
    short_name: (row) => kernel(kernels.find(({ name }) => name === (row.name ?? row.kernel)), row.short_name),
    kernel: (row) => (row.kernel_id == null ? h("td.text", row.kernel) : kernel(kernels[row.kernel_id] ?? { id: row.kernel_id }, row.kernel)),
    place: (row) => pathCell(row.place && lines.has(row.place) ? pickLink(run.record.run, "line", row.place) : row.place, row.place),
    text: (row) => h("td.text", { title: row.text }, row.text && h("code", row.text)),
    step: (row) => h("td.number", row.selected !== false && hasStepKernels(run) ? pickLink(run.record.run, "step", row.step) : cellText("step", row.step)),
  };
}

/** A table of a run, with its links and its own definitions. */
const runTable = (run, name, rows, options) =>
  dataTable(rows, { own: run.definitions(name), ...options, cells: { ...linkedCells(run, name === "ops" && "op"), ...options?.cells } });
