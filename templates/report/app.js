// Shows the page that the address names: #run=NAME, or the study.

const root = document.documentElement;
const [bar, main] = ["bar", "page"].map((id) => document.getElementById(id));
const study = await loadStudy();
const indexOf = (name) => study.runs.findIndex((run) => run.run === name);
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
/** What is on screen: the study, or a run. */
let shown;

/** The reader's choice of theme lasts as long as the tab. A browser may refuse a file any storage. */
function keptTheme(theme) {
  try {
    if (theme) sessionStorage.theme = theme;
    return sessionStorage.theme;
  } catch {
    return theme;
  }
}
let theme = keptTheme();

/** The arrow keys only look through the runs. Enter, the button or a click opens one. */
function runMenu() {
  let browsing = false;
  const open = () => go(study.runs[menu.selectedIndex - 1]?.run ?? null, {});
  function onkeydown(event) {
    browsing = !["Enter", " ", "F4", "Tab"].includes(event.key) && !event.altKey;
    if (event.key !== "Enter" || button.hidden) return;
    event.preventDefault();
    open();
  }
  function onchange() {
    button.hidden = menu.selectedIndex === indexOf(recalled("run")) + 1;
    if (!browsing) open();
  }
  function stop() {
    browsing = false;
  }
  const options = ["All runs", ...study.runs.map((run) => run.run)].map((name) => h("option", name));
  const menu = h("select", { "aria-label": "Run", onkeydown, onchange, onkeyup: stop, onpointerdown: stop }, options);
  const button = h("button", { onclick: open }, "Open");
  return [menu, button];
}

function changeTheme() {
  theme = keptTheme(root.dataset.theme === "dark" ? "light" : "dark");
  redraw();
}

const [menu, openButton] = runMenu();
const sections = h("nav", { "aria-label": "Sections" });
const themeButton = h("button", { onclick: changeTheme });
fill(bar, h("span.brand", "profsweep"), link(null, {}, study.name), study.runs.length > 0 && menu, openButton, sections, themeButton);

function draw() {
  root.dataset.theme = page.printing ? "light" : (theme ?? (prefersDark.matches ? "dark" : "light"));
  root.classList.toggle("printing", page.printing);
  forgetCharts();
  const name = recalled("run");
  const cards = drawPanels(PANELS[shown === study ? "study" : "run"], shown);
  const lost = shown === study && name != null && h(".card.lost", { role: "alert" }, `This report has no run “${name}”. Its runs are in the menu above, and in the table below.`);
  fill(main, lost, cards);
  fill(sections, cards.filter((card) => card.dataset.menu).map((card) => link(name, { at: card.dataset.panel }, card.dataset.menu)));
  menu.selectedIndex = indexOf(name) + 1;
  openButton.hidden = true;
  themeButton.textContent = root.dataset.theme === "dark" ? "Light" : "Dark";
  document.title = [shown.record?.run, study.name, "profsweep"].filter(Boolean).join(" · ");
  hideTip();
  page.drawn = currentView();
}

function redraw(top = scrollY) {
  if (!shown) return;
  draw();
  scrollTo(0, top);
}

async function show() {
  const [view, top] = [currentView(), history.state?.top];
  if (view !== page.drawn) {
    const index = indexOf(recalled("run"));
    main.ariaBusy = true;
    const data = index < 0 ? study : await loadRun(study, index);
    if (index < 0 && study.onlyRun) study.only = await loadRun(study, indexOf(study.onlyRun));
    if (view !== currentView()) return;
    if (document.activeElement === openButton) menu.focus();
    shown = data;
    page.touched = null;
    draw();
  }
  main.ariaBusy = false;
  // Once the text is on screen, since printing cannot wait for it.
  if (drawers.size) requestAnimationFrame(() => setTimeout(loadPlotly));
  const card = [...main.querySelectorAll("[data-panel]")].find((card) => card.dataset.panel === recalled("at"));
  root.style.setProperty("--bar", `${bar.offsetHeight}px`);
  if (card && top == null) card.scrollIntoView();
  else scrollTo(0, top ?? 0);
  if (document.activeElement !== menu) (card ?? main).focus({ preventScroll: true });
}

// Back and reload return to the same place, which the browser cannot do for a page that is drawn later.
history.scrollRestoration = "manual";
let scrolling;
addEventListener("scroll", () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(() => page.printing || page.drawn !== currentView() || history.replaceState({ top: scrollY }, ""), 200);
});
for (const type of ["pointerdown", "focusin"]) {
  main.addEventListener(type, ({ target }) => {
    page.touched = target.closest("[data-panel]")?.dataset.panel;
  }, true);
}

// Paper is white and narrow, and the browser does not wait for a chart to be drawn.
let topOnScreen;
addEventListener("beforeprint", () => {
  if (!page.printing) topOnScreen = scrollY;
  page.printing = true;
  redraw();
  drawAll();
});
addEventListener("afterprint", () => {
  page.printing = false;
  redraw(topOnScreen);
});
prefersDark.addEventListener("change", () => page.printing || redraw());
addEventListener("hashchange", show);

// A study of one run has nothing to rank, so it opens on that run.
if (!location.hash && study.runs.length === 1) history.replaceState(history.state, "", addressWith({ run: study.runs[0].run }));
await show();
