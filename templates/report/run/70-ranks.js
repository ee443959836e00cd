// The ranks side by side.

const MOST_ROWS = 64;

function waits(ranks, names) {
  const rows = ranks.map((rank) => ({ ...rank, transfer_ms: rank.comm_ms - (rank.wait_ms ?? 0) }));
  const parts = [{ key: "transfer_ms", colour: "comm", label: "Exchanging" }, partOf("wait_ms", "idle")];
  return known(ranks, "comm_ms") && total(ranks, "comm_ms") > 0 ? stackedRows(rows, names, parts, "ms in the window") : empty("No collectives were traced. The torch profiler records them, and so does nsys on a GPU.");
}

runPanel({
  title: "Ranks",
  tip: "The straggler is the rank that waits least in collectives: the others wait for it.",
  menu: "Ranks",
  when: (run) => hasFiguresOffIpu(run) || run.table("ranks").length > 1,
  missing: (run) => (run.metrics.ranks > 1 ? "Only one rank was traced." : "This run has one rank. Ask for more GPUs or nodes to compare ranks, or give analyze a folder with a trace for each."),
  draw(run) {
    const [ranks, devices] = ["ranks", "devices"].map((name) => run.table(name).slice(0, MOST_ROWS));
    if (ranks.length < 2 && devices.length < 2) return null;
    const names = ranks.map((rank) => `rank ${rank.rank}${rank.straggler ? " (straggler)" : ""}`);
    const deviceNames = devices.map((row) => `rank ${row.rank}${row.device == null ? "" : `, GPU ${row.device}`}`);
    const parts = onGpu(run) ? TIME_PARTS : TIME_PARTS.filter((part) => part.key === "data_wait_pct");
    return [
      h(
        ".halves",
        parts.some((part) => total(devices, part.key) > 0) && titled("Where the time goes", stackedRows(devices, deviceNames, parts, "% of the window")),
        ranks.length > 1 && titled("Time in collectives", waits(ranks, names)),
      ),
      run.table("devices").length > MOST_ROWS && h("p.soft", `The charts show the first ${MOST_ROWS}.`),
      ranks.length > 1 && dataTable(run.table("ranks"), { id: "by-rank", keys: Object.keys(ranks[0]).filter((key) => key !== "source"), search: ranks.length > 16, page: 16 }),
    ];
  },
});
