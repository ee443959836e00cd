// Controls that keep their state in the address, each under its `key`.

/** A menu that calls `choose` with the option chosen. With one option there is nothing to show. */
function picker(key, label, options, choose) {
  const items = options.map((option) => h("option", { selected: option === recalled(key) }, option));
  function onchange({ target: { selectedIndex: index } }) {
    remember({ [key]: index ? options[index] : null });
    choose(index);
  }
  return options.length > 1 && h("label", label, h("select", { onchange, "aria-label": label }, items));
}

/** The index that a picker or a row of tabs is at. */
const picked = (key, options) => Math.max(0, options.indexOf(recalled(key)));

/** A picker above whatever `draw` makes of the option chosen. */
function chosen(label, options, nameOf, draw) {
  const [key, names] = [`${page.drawing}.${slug(label)}`, options.map(nameOf)];
  const body = h(".stack", draw(options[picked(key, names)]));
  const menu = picker(key, label, names, (index) => fill(body, draw(options[index])));
  return [menu && h(".controls", menu), body];
}

/** A button that switches `key` on and off. It says what a press would show. */
function toggle(key, turnOn, turnOff, changed) {
  const text = () => (recalled(key) ? turnOff : turnOn);
  function onclick({ target }) {
    remember({ [key]: recalled(key) ? null : "yes" });
    target.textContent = text();
    changed();
  }
  return h("button", { onclick }, text());
}

function disclosure(key, summary, ...content) {
  const onclick = () => remember({ [key]: element.open ? null : "yes" });
  const element = h("details", { open: Boolean(recalled(key)) }, h("summary", { onclick }, summary), content);
  return element;
}

/** Tabs above what `draw` makes of the one selected. The arrow keys, Home and End move between them. */
function tabbed(key, titles, first, draw) {
  const body = h(".stack", { role: "tabpanel" });
  function show(index) {
    for (const [at, tab] of tabs.entries()) Object.assign(tab, { ariaSelected: at === index, tabIndex: at === index ? 0 : -1 });
    fill(body, draw(index)).ariaLabel = titles[index];
  }
  function select(index) {
    remember({ [key]: slug(titles[index]) });
    show(index);
    tabs[index].focus();
  }
  function move(event, index) {
    const next = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
    if (next == null || event.altKey || event.metaKey) return;
    event.preventDefault();
    select((next + tabs.length) % tabs.length);
  }
  const tabs = titles.map((title, index) => h("button", { role: "tab", onclick: () => select(index), onkeydown: (event) => move(event, index) }, title));
  const kept = titles.map(slug).indexOf(recalled(key));
  show(kept < 0 ? first : kept);
  return [h(".tabs", { role: "tablist" }, tabs), body];
}
