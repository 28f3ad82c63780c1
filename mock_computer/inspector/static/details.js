// The pane for the row or file that the address names. It is brought up to date as that changes.

import { currentAddress, navigate } from "./address.js";
import { button, byId, h, nonEmpty } from "./dom.js";
import { restoreScroll } from "./scroll-memory.js";

const pane = byId("details");
let shown, opener;

export function closeDetails() {
  if (currentAddress().row) navigate({ row: "" });
}

/** `load` gives the pane's contents, and is called again for each new `version` of the same `id`. */
export function showDetails(subject) {
  if (!subject) return hide();
  const { id, title, version, load } = subject;
  if (shown?.id !== id) open(id);
  if (shown.title.textContent !== title) shown.title.textContent = title;
  if (shown.version !== version) fill(shown, version, load);
}

function open(id) {
  if (pane.contains(document.activeElement)) pane.focus();
  else opener = document.activeElement;
  shown = { id, title: h("strong.clip.grow"), body: h("div"), version: NaN };
  const close = button(".quiet", "✕", closeDetails, { "aria-label": "Close details" });
  pane.replaceChildren(h("header.line", shown.title, close), shown.body);
  pane.hidden = false;
}

function hide() {
  if (pane.contains(document.activeElement))
    (opener?.checkVisibility() && opener !== document.body ? opener : byId("rows")).focus();
  pane.hidden = true;
  pane.replaceChildren();
  shown = undefined;
}

async function fill(target, version, load) {
  target.version = version;
  const explain = (error) => {
    if (error.status === 0) target.version = NaN; // to ask again once the server answers
    return h("p.bad", error.message);
  };
  const parts = nonEmpty([await load().catch(explain)]);
  if (target.version !== version) return;
  // Parts that are the same stay, and with them a selection of text, or the focus.
  const before = [...target.body.children];
  parts.forEach((part, at) => {
    if (!before[at]) target.body.append(part);
    else if (!before[at].isEqualNode(part)) before[at].replaceWith(part);
  });
  for (const surplus of before.slice(parts.length)) surplus.remove();
  restoreScroll();
}
