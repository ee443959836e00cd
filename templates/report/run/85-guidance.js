const LINKS = [
  ["PyTorch performance tuning guide", "https://pytorch.org/tutorials/recipes/recipes/tuning_guide.html", "data loading, memory formats, synchronisation"],
  ["Automatic mixed precision", "https://pytorch.org/docs/stable/amp.html", "putting matrix work on the tensor cores"],
  ["NVIDIA's guide to matrix multiplication", "https://docs.nvidia.com/deeplearning/performance/dl-performance-matrix-multiplication/index.html", "the shapes that suit them"],
  ["CUDA best practices", "https://docs.nvidia.com/cuda/cuda-c-best-practices-guide/", "occupancy, shared memory, pinned copies"],
  ["Nsight Systems user guide", "https://docs.nvidia.com/nsight-systems/UserGuide/", "reading a whole trace"],
];
const IPU_LINKS = [["PopVision tools", "https://www.graphcore.ai/developer/popvision-tools", "the Graph Analyser opens profile.pop, and the System Analyser a .pvti file"]];

runPanel({
  title: "Guidance",
  width: 6,
  when: hasFigures,
  draw: ({ record, findings, folder, hasRaw, study }) => [
    h("p", `Change one thing at a time${findings.length ? ", starting with the first recommendation" : ""}. To check a change, ${study.fromTraces ? "trace the program again" : "run the study again under a label"} and compare:`),
    h("pre", study.fromTraces ? "profsweep compare BEFORE AFTER" : "profsweep run --label after\nprofsweep compare results results@after"),
    hasRaw && h("p.soft", `The profiler's own files are in ${folder}/raw, for its viewer.`),
    h("ul.links", (onIpu({ record }) ? IPU_LINKS : LINKS).map(([title, href, topic]) => h("li", h("a", { href, target: "_blank", rel: "noreferrer" }, title), h("span.soft", `: ${topic}`)))),
  ],
});
