runPanel({
  title: "Memory at its peak",
  tip: "From PyTorch's snapshot: the lines whose allocations were live when the GPU held most. The backward pass allocates at no line.",
  menu: "Memory",
  when: (run) => run.table("allocations").length > 0,
  draw(run) {
    const cells = { file: (row) => h("td.text", { title: placeOf(row) }, row.file && placeOf(row)) };
    return dataTable(run.table("allocations"), { keys: ["file", "function", "mb", "count"], cells, meter: "mb", page: 10, search: false });
  },
});
