// One tooltip for every element that has data-tip.

function hideTip() {
  document.getElementById("tip").hidden = true;
  document.querySelector("[aria-describedby=tip]")?.removeAttribute("aria-describedby");
}

function showTip(event) {
  const tip = document.getElementById("tip");
  const target = event.type === "scroll" ? document.querySelector("[data-tip]:hover, [data-tip]:focus-visible") : event.target.closest?.("[data-tip]");
  hideTip();
  if (!target) return;
  tip.hidden = false;
  target.setAttribute("aria-describedby", "tip");
  fill(tip, withCode(target.dataset.tip));
  const [box, size] = [target.getBoundingClientRect(), tip.getBoundingClientRect()];
  const below = box.bottom + 6 + size.height < innerHeight;
  tip.style.left = `${Math.max(8, Math.min(box.left, innerWidth - size.width - 24))}px`;
  tip.style.top = `${below ? box.bottom + 6 : box.top - size.height - 6}px`;
}

for (const type of ["mouseover", "focusin", "scroll"]) document.addEventListener(type, showTip);
document.addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
