runPanel({
  title: "Memory at its peak",
  tip: "From PyTorch's snapshot: the lines whose allocations were live when the GPU held most. The backward pass allocates at no line.",
  menu: "Allocations",
  when: (run) => run.table("allocations").length > 0,
  draw: (run) => runTable(run, "allocations", withPlaces(run.table("allocations")), { id: "peak", keys: ["place", "function", "mb", "count"], meter: "mb", page: 10, search: false }),
});
