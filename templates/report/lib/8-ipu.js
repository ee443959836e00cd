// Runs on Graphcore IPUs.

const onIpu = ({ record }) => record.profiler === "popvision" || record.resources.ipus > 0;
/** For the panels that only a GPU or a CPU can fill. */
const hasFiguresOffIpu = (run) => hasFigures(run) && !onIpu(run);
