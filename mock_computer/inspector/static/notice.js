// The notice that reports an action's result. It appears next to the form that was used.

import { button, h, withCodeSpans } from "./dom.js";

const notice = h("div.line", { id: "notice", role: "alert" });
let refusedField;

export function dismissNotice() {
  if (notice.contains(document.activeElement))
    notice.parentElement.querySelector("input, button")?.focus();
  notice.remove();
  refusedField?.removeAttribute("aria-invalid");
}

export function showNotice(host, tone, text) {
  dismissNotice();
  const close = button(".quiet", "✕", dismissNotice, { "aria-label": "Dismiss" });
  notice.replaceChildren(h(`span.grow.${tone}`, withCodeSpans(text)), close);
  host.append(notice);
  notice.scrollIntoView({ block: "nearest" });
}

/** The server names fields as the API does. In a form they get their labels, and the focus. */
export function showRefusal(host, message) {
  const fields = [];
  const text = message.replace(/^Step 1: /, "").replace(/`(?:\w+\.)?(\w+)`/g, (quoted, name) => {
    const field = host.querySelector(`:is([name="${name}"], [name$=".${name}"]):enabled`);
    if (!field) return quoted;
    fields.push(field);
    return `“${field.ariaLabel ?? field.labels[0].firstChild.textContent.trim()}”`;
  });
  showNotice(host, "bad", text);
  [refusedField] = fields;
  refusedField?.setAttribute("aria-invalid", "true");
  refusedField?.focus();
}
