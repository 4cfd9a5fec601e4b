// Every page works without this file. It keeps live updates out of the operator's way.

const show = (id, shown) => document.getElementById(id)?.toggleAttribute("hidden", !shown);

let isPressing = false;
addEventListener("pointerdown", () => (isPressing = true));
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (isPressing = false));

function isInUse(live) {
  const selection = getSelection();
  const focused = document.activeElement;
  return (
    isPressing ||
    live.querySelector(":checked") ||
    (!selection.isCollapsed && selection.containsNode(live, true)) ||
    (live.contains(focused) && !focused.id) || // htmx gives the focus back to whatever has an id
    [...live.querySelectorAll(".rows")].some((list) => list.getBoundingClientRect().top < 0)
  );
}

addEventListener("htmx:beforeRequest", (event) => document.hidden && event.preventDefault());

addEventListener("htmx:beforeSwap", ({ detail }) => {
  const mustWait = Boolean(isInUse(detail.target));
  show("holding", mustWait && !isPressing);
  if (mustWait) detail.swapOverride = "none"; // outages and the badge are still swapped
});

addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  detail.shouldSwap = !isPressing && detail.fragment.textContent !== detail.target.textContent;
});

addEventListener("htmx:afterRequest", ({ detail }) => show("offline", !detail.successful));

addEventListener("change", ({ target }) => {
  if (!target.matches("[data-tick-all]")) return;
  for (const box of target.form.querySelectorAll("[name=ticked]")) box.checked = target.checked;
});

addEventListener("submit", ({ target }) => target.setAttribute("aria-busy", "true"));
addEventListener("pageshow", () => {
  for (const form of document.forms) form.removeAttribute("aria-busy");
});
