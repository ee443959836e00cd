// Every second of the job, in one category.

const COLOURS = { startup: "launch", steps: "compute", data_wait: "data", validation: "tensor", checkpoint: "copy", compilation: "comm", other: "idle" };

studyPanel({
  title: "Where the time went",
  tip: "The rows add up to the job's time on its nodes. Other is what no record covers, such as the script's last lines. They are in hours.csv.",
  menu: "Hours",
  width: 4,
  draw({ watched: { hours } }) {
    const rows = hours.filter((row) => row.seconds > 0);
    const parts = rows.map((row) => ({ label: `${row.label}, ${row.text}`, value: row.seconds, colour: COLOURS[row.category] }));
    return parts.length > 0 && donut(parts, "");
  },
  missing: "The job has taken no time yet.",
});
