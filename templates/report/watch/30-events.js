// What happened, in order. The charts mark each event with its number.

const TONES = { faster: "good", slower: "warn", stall: "warn", leak: "warn", unrecorded: "unknown" };

studyPanel({
  title: "What happened",
  tip: "Changes of a step's time by 10% or more, single steps that stalled, memory that began to grow, and interruptions. They are in events.csv.",
  menu: "Events",
  width: 8,
  draw({ watched: { events, course } }) {
    if (!events.length) return empty(known(course, "step_ms_mean") ? "Nothing: the speed stayed within 10%, and the memory did not keep growing." : "No step has been seen.");
    const row = (event, index) =>
      h(
        "tr",
        h("td.number", String(index + 1)),
        h("td", `after ${event.after}`, h(".soft", event.time.slice(0, 16).replace("T", " "))),
        h("td", h(`span.pill.${TONES[event.event] ?? "bad"}`, event.event)),
        h("td.prose", withCode(event.text)),
      );
    return h(".scroll", h("table", { "aria-label": "Events" }, h("tbody", events.map(row))));
  },
});
