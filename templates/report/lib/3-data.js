// The page's data blocks: "study", "plotly", and "run-N" for the Nth row of the summary.

async function unpacked(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

const records = ({ columns, data }) => data.map((row) => Object.fromEntries(columns.map((key, index) => [key, row[index]])));

/** A run's table arrives as CSV cells. A column is numbers or truth values only if all its cells are. */
function typedRows({ columns, text, data }) {
  const readers = columns.map((key, index) => {
    const cells = data.map((row) => row[index]).filter(Boolean);
    if (text.includes(key)) return String;
    if (cells.every((cell) => cell === "True" || cell === "False")) return (cell) => cell === "True";
    return cells.every((cell) => Number.isFinite(Number(cell))) ? Number : String;
  });
  return records({ columns, data: data.map((row) => readers.map((read, index) => (row[index] ? read(row[index]) : null))) });
}

async function loadStudy() {
  const study = JSON.parse(await unpacked("study"));
  return { ...study, runs: records(study.summary), points: records(study.points) };
}

const loaded = new Map();
function loadRun(study, index) {
  if (!loaded.has(index)) loaded.set(index, readRun(study, index));
  return loaded.get(index);
}

/** What a table that is cut lacks, in words. */
function lacking(name, { missing: { rank, device, step } }, rows) {
  if (name === "timeline") return `It has the longest events of rank ${unique(rows.map((row) => row.rank)).sort((a, b) => a - b).join(", ")}.`;
  if (step == null) return "";
  return rank == null ? `The steps from ${step} on are missing.` : `It stops before step ${step} of rank ${rank}${device ? `, GPU ${device}` : ""}.`;
}

async function readRun(study, index) {
  const run = JSON.parse(await unpacked(`run-${index}`));
  const tables = new Map(Object.entries(run.tables).map(([name, table]) => [name, typedRows(table)]));
  return {
    ...run,
    study,
    /** The run's row of summary.csv. */
    metrics: study.runs[index],
    tableNames: [...tables.keys()],
    /** The rows of `name`.csv that are in the page. */
    table: (name) => tables.get(name) ?? [],
    /** The label and meaning of each column that has its own in this table. */
    definitions: (name) => run.tables[name]?.own ?? {},
    /** Says what the page leaves out of a table, if anything. */
    leftOut(name) {
      const table = run.tables[name];
      if (!table || table.total === table.data.length) return null;
      const kept = `${WHOLE.format(table.data.length)} of ${count(table.total, "row")}`;
      return h("p.soft", `To stay small, this page holds ${kept}. All are in ${run.folder}/${name}.csv. ${lacking(name, table, tables.get(name))}`);
    },
  };
}
