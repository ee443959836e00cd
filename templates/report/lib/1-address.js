// The view is in the address: #run=NAME, `at` a panel, and a key for each control that has been changed.
// A link adds to the history. A control only replaces the address, so that Back undoes no keystrokes.

/** `drawn` is the view on screen, `drawing` the panel being drawn, and `touched` the one that the reader last used. */
const page = { drawn: null, drawing: "", touched: null, printing: false };

const address = () => new URLSearchParams(location.hash.slice(1));
const recalled = (key) => address().get(key);
const slug = (text) => text.toLowerCase().replace(/[^a-z0-9]+/g, "-");

function addressWith(changes, base = address()) {
  for (const [key, value] of Object.entries(changes)) {
    if (value == null || value === "") base.delete(key);
    else base.set(key, value);
  }
  return `#${base}`.replace(/%3A|%2C|%2F/g, decodeURIComponent).replace(/^#(study=|$)/, "#study");
}

/** The address without its place on the page. */
const currentView = () => addressWith({ at: null });

function remember(changes) {
  history.replaceState({ top: scrollY }, "", addressWith({ ...changes, at: page.touched }));
  page.drawn = currentView();
}

/** The study as the reader left it for a run: its address, and how far it was scrolled. */
let leftStudy = { view: "", top: null };

/** Within one run, or within the study, the rest of the view stays as it is. So does the study's during a visit to a run. */
function go(run, changes) {
  const from = recalled("run");
  if (from == null) leftStudy = { view: location.hash.slice(1), top: scrollY };
  const isReturn = run == null && from != null;
  const base = run === from ? address() : new URLSearchParams(isReturn ? leftStudy.view : "");
  if ("pick" in changes) for (const key of [...base.keys()]) if (key.startsWith("picked")) base.delete(key);
  // An earlier filter would hide the rows that the link is to.
  if (changes.tab) base.delete(`${changes.tab}.filter`);
  const target = addressWith({ run, at: null, ...changes }, base);
  history.replaceState({ top: scrollY }, "");
  history[target === location.hash ? "replaceState" : "pushState"](isReturn && !changes.at ? { top: leftStudy.top } : null, "", target);
  dispatchEvent(new Event("hashchange"));
}

/** A link into a run, or into the study if `run` is null. */
function link(run, changes, text, attributes = {}) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(run, changes);
  }
  return h("a", { href: addressWith({ run, ...changes }, new URLSearchParams()), onclick, ...attributes }, text);
}

const runLink = (name, text = name) => link(name, {}, text);
