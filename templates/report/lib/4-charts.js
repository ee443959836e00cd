// Charts. Plotly is unpacked after the text is on screen, and a chart is drawn when it nears the viewport.

let plotly;
function loadPlotly() {
  plotly ??= unpacked("plotly").then((source) => {
    document.head.append(h("script", source));
    return window.Plotly;
  });
  return plotly;
}

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const SERIES = ["compute", "copy", "tensor", "data", "comm", "sync", "launch", "other"];
const seriesColour = (index) => SERIES[index % SERIES.length];

/** Plotly reads tags and %{…} in its labels. Every string from the data goes through this. */
const literal = (text) => String(text).replace(/[&<>%]/g, (mark) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;", "%": "&#37;" })[mark]);
const hover = (...lines) => lines.filter(Boolean).map((line) => literal(shortened(String(line), 110))).join("<br>");

/** Each chart is drawn in a task of its own, so that the page answers clicks in between. */
let lastTurn = Promise.resolve();
function drawSoon(element) {
  lastTurn = lastTurn.then(loadPlotly).then(() => new Promise((resolve) => setTimeout(resolve)));
  lastTurn.then(() => drawers.get(element)?.());
}

const drawers = new Map();
const nearing = new IntersectionObserver(
  (entries) => {
    for (const { isIntersecting, target } of entries) if (isIntersecting) drawSoon(target);
  },
  { rootMargin: "500px" },
);

/** Draws the charts that nobody has scrolled to, and at once if it can. */
function drawAll() {
  if (!window.Plotly) return loadPlotly().then(drawAll);
  for (const draw of [...drawers.values()]) draw();
}

function forgetCharts() {
  nearing.disconnect();
  drawers.clear();
  for (const plot of document.querySelectorAll(".js-plotly-plot")) window.Plotly.purge(plot);
}

/** The range of this width from `start`, moved and narrowed to lie within `whole`. */
function within([first, last], start, width) {
  const size = Math.min(width, last - first);
  const from = Math.min(Math.max(start, first), last - size);
  return [from, from + size];
}

/** Gives a chart the range of x that the address has under `key`, and keeps it there. */
function keepZoom(plot, key) {
  const [whole, kept] = [[...plot.layout.xaxis.range], (recalled(key) ?? "").split(",").map(Number)];
  // It may be that of another rank, whose step is longer.
  if (kept[0] < kept[1]) Plotly.relayout(plot, { "xaxis.range": within(whole, kept[0], kept[1] - kept[0]) });
  plot.on("plotly_relayout", (change) => {
    const { range } = plot.layout.xaxis;
    const zoomed = range[1] - range[0] < 0.999 * (whole[1] - whole[0]);
    const text = zoomed ? range.map((edge) => Number(edge.toFixed(6))).join() : null;
    if (plot.isConnected && text !== recalled(key) && Object.keys(change).some((name) => name.startsWith("xaxis"))) remember({ [key]: text });
  });
}

/**
 * Options: height in px, zoom (its key in the address), click(point), and ready(element), which is called once the
 * chart is drawn. The rest is Plotly's layout.
 */
function chart(traces, { height = 240, zoom = false, click, ready, xaxis, yaxis, ...layout } = {}) {
  const element = h(".chart", { style: `height: ${height}px`, role: "img", "aria-label": "Chart" });
  const axis = { gridcolor: colour("line"), zerolinecolor: colour("idle"), automargin: true, fixedrange: true, ticklabelstandoff: 4 };
  drawers.set(element, async () => {
    drawers.delete(element);
    nearing.unobserve(element);
    if (!element.isConnected) return;
    element.ariaLabel = `Chart: ${(element.closest(".titled") ?? element.closest("section"))?.querySelector("h2, h3")?.textContent ?? ""}`;
    const drawn = Plotly.newPlot(
      element,
      traces.map((trace) => ({ hoverinfo: "text", ...trace })),
      {
        height,
        margin: { l: 8, r: 12, t: 8, b: 8 },
        paper_bgcolor: "rgba(0,0,0,0)",
        plot_bgcolor: "rgba(0,0,0,0)",
        font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("soft") },
        hoverlabel: { bgcolor: colour("text"), bordercolor: colour("text"), font: { color: colour("card") }, align: "left" },
        hovermode: "closest",
        showlegend: false,
        dragmode: zoom && "zoom",
        xaxis: { ...axis, fixedrange: !zoom, ...xaxis },
        yaxis: { ...axis, ...yaxis },
        ...layout,
      },
      { displayModeBar: false, responsive: !page.printing, showTips: false, doubleClick: "reset" },
    );
    if (!page.printing) await drawn;
    // The page may have been drawn anew meanwhile.
    if (!element.on) return;
    if (click) element.on("plotly_click", ({ points }) => click(points[0]));
    if (zoom) keepZoom(element, zoom);
    ready?.(element);
  });
  nearing.observe(element);
  return element;
}

const axisTitle = (text) => ({ title: { text: literal(text), standoff: 8, font: { size: 12 } } });

/** An axis of names. Positions are numbers, so that equal or number-like names keep their own places. */
function namedAxis(names, most = 44) {
  const ticktext = names.map((name) => literal(shortened(String(name), most)));
  return { tickvals: names.map((_, index) => index), ticktext, showgrid: false, zeroline: false };
}
const rowsAxis = (names, most) => ({ ...namedAxis(names, most), range: [names.length - 0.5, -0.5] });

/** Items have a label and a colour, and may have a tip and a value. */
function legend(items, column = false) {
  const entry = (item) => h("span", h("i", { style: `background: var(--${item.colour})` }), explained(item.label, item.tip), item.text && h("b", item.text));
  return h(`.legend.${column ? "column" : ""}`, items.map(entry));
}

/** Parts of a whole, around one figure. */
function donut(parts, centre) {
  const whole = total(parts, "value");
  const shown = parts.map((part) => ({ ...part, text: percent((100 * part.value) / whole) }));
  const trace = {
    type: "pie", hole: 0.7, sort: false, direction: "clockwise", textinfo: "none",
    values: shown.map((part) => Math.max(part.value, 0)),
    labels: shown.map((part) => literal(part.label)),
    hovertext: shown.map((part) => hover(`${part.label}: ${part.text}`)),
    marker: { colors: shown.map((part) => colour(part.colour)) },
  };
  const annotations = [{ text: `<b>${literal(centre)}</b>`, showarrow: false, font: { size: centre.length > 6 ? 15 : 20, color: colour("text") } }];
  return [chart([trace], { height: 150, annotations, margin: { l: 4, r: 4, t: 4, b: 4 } }), legend(shown, true)];
}

/** A horizontal bar for each row, stacked from the parts, which name a column in `key`. */
function stackedRows(rows, names, parts, title) {
  const used = parts.filter((part) => parts.length === 1 || rows.some((row) => row[part.key]));
  const traces = used.map((part) => ({
    type: "bar", orientation: "h", y: rows.map((_, index) => index), x: rows.map((row) => row[part.key]),
    marker: { color: colour(part.colour) },
    hovertext: rows.map((row, index) => hover(names[index], `${part.label}: ${figure(part.key, row[part.key])}`)),
  }));
  const height = 60 + rows.length * (rows.length > 16 ? 16 : 28);
  return [legend(used), chart(traces, { height, barmode: "stack", bargap: 0.3, xaxis: axisTitle(title), yaxis: rowsAxis(names, 32) })];
}

/** A part of a stack or a donut that is named and explained like its column. */
const partOf = (key, colour, value) => ({ key, colour, value, label: labelOf(key), tip: meaningOf(key) });

/** A line for each entry of `series`, a map from its name to its rows. */
function lines(series, x, y, describe, style = {}) {
  return [...series].map(([name, rows], index) => ({
    type: "scatter", mode: "lines+markers", x: rows.map(x), y: rows.map(y), cliponaxis: false,
    line: { color: colour(seriesColour(index)), width: 2 }, marker: { size: 7 },
    hovertext: rows.map((row) => hover(name, ...describe(row))),
    ...(typeof style === "function" ? style(rows, index) : style),
  }));
}

/** With more lines than colours, a legend would mislead, and hovering names them. */
function seriesLegend(names) {
  if (names.length > SERIES.length) return h("p.soft", `${names.length} lines: hover over one to see its setting.`);
  return names.length > 1 && legend(names.map((label, index) => ({ label, colour: seriesColour(index) })));
}

const titled = (heading, content) => h(".titled", h("h3", heading), content);
