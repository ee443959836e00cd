// Column -> its label, its meaning and its unit, from columns.yaml. A panel may add its own.
// A column that is not here is labelled from its name.

const GLOSSARY = { ...COLUMNS };

/** The parts of a window, which add up to 100%. */
const TIME_PARTS = Object.entries({
  compute_pct: "compute", exposed_comm_pct: "comm", exposed_copy_pct: "copy",
  data_wait_pct: "data", idle_launch_pct: "launch", idle_sync_pct: "sync", idle_other_pct: "idle",
}).map(([key, colour]) => ({ key, colour, label: GLOSSARY[key][0], tip: GLOSSARY[key][1] }));
