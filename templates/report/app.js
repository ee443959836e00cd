// Shows the page that the address names: #run=NAME, or the study.

const root = document.documentElement;
const study = await loadStudy();

function runIndex() {
  const name = new URLSearchParams(location.hash.slice(1)).get("run");
  // A study of one run has nothing to rank, so it opens on that run.
  return !location.hash && study.runs.length === 1 ? 0 : study.runs.findIndex((run) => run.run === name);
}

function drawBar(index, panels, cards) {
  const open = (event) => {
    const run = study.runs[event.target.selectedIndex - 1];
    location.hash = run ? runAddress(run.run) : "study";
  };
  const options = study.runs.map((run, at) => h("option", { selected: at === index }, run.run));
  const jump = (panel, at) => panel.menu && h("button", { onclick: () => cards[at].scrollIntoView({ behavior: "smooth" }) }, panel.menu);
  const other = root.dataset.theme === "dark" ? "light" : "dark";
  fill(
    document.getElementById("bar"),
    h("span.brand", "profsweep"),
    h("a", { href: "#study" }, study.name),
    h("select", { onchange: open, "aria-label": "Run" }, h("option", "All runs"), options),
    h("nav", panels.map(jump)),
    h("button", { onclick: () => setTheme(other) }, other === "dark" ? "Dark" : "Light"),
  );
}

async function show(top) {
  const index = runIndex();
  const data = index < 0 ? study : await loadRun(study, index);
  if (index < 0 && study.onlyRun) study.only ??= await loadRun(study, study.runs.findIndex((run) => run.run === study.onlyRun));
  if (index !== runIndex()) return;
  forgetCharts();
  const panels = PANELS[index < 0 ? "study" : "run"].filter((panel) => panel.when?.(data) ?? true);
  const cards = panels.map((panel) => drawPanel(panel, data));
  fill(document.getElementById("page"), cards).ariaBusy = false;
  drawBar(index, panels, cards);
  document.getElementById("tip").hidden = true;
  scrollTo(0, top);
}

function setTheme(theme) {
  root.dataset.theme = theme;
  return show(scrollY);
}

const dark = matchMedia("(prefers-color-scheme: dark)");
dark.onchange = () => setTheme(dark.matches ? "dark" : "light");
addEventListener("hashchange", () => show(0));
addEventListener("beforeprint", drawAll);
await dark.onchange();
