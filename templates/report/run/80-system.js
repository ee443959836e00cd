runPanel({
  title: "System config",
  width: 6,
  menu: "System",
  draw({ record, system, metrics }) {
    const text = (value) => (Array.isArray(value) ? value.join(", ") : value?.constructor === Object ? pairs(value) : value == null ? "" : String(value));
    const pairs = (object) => Object.entries(object).filter(([, value]) => text(value) && value !== 0).map(([key, value]) => `${key} ${text(value)}`).join(", ");
    const { host, slurm_job, started, resources, modules, versions, git } = record;
    const given = Object.entries({ host, slurm_job, started, resources, modules, versions, git }).filter(([, value]) => text(value));
    const all = { gpu_name: metrics.gpu_name, gpu_memory_mb: metrics.gpu_memory_mb && `${WHOLE.format(metrics.gpu_memory_mb)} MB`, ...system, ...Object.fromEntries(given) };
    // A whole number without a unit may be an id or a version.
    const isFigure = (key, value) => typeof value === "number" && (unitOf(key)[1] || !Number.isInteger(value));
    return facts(Object.entries(all).map(([key, value]) => [term(key), isFigure(key, value) ? figure(key, value) : shortened(text(value), 300)]));
  },
});
