// Builds elements. Strings always become text nodes, so data can't turn into markup.

const REVOKE_MS = 10_000;

export const byId = (id) => document.getElementById(id);

/** `h("a.faint", {href, onclick}, ...children)`. The attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...nonEmpty(children));
  return element;
}

export const nonEmpty = (children) => children.flat(Infinity).filter(Boolean);

export const tag = (tone, text) => h(`span.tag.${tone}`, text);

/** A message of the server's, whose names are between backticks. */
export const withCodeSpans = (text) =>
  text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

export const button = (selector, label, onclick, attributes = {}) =>
  h(`button${selector}`, { type: "button", onclick, ...attributes }, label);

/** Saves bytes under a name. A blob: URL shares this origin, so no browser may render its type. */
export function saveAs(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), REVOKE_MS);
}

export const options = (names) => names.map((name) => h("option", name));

const drawn = new WeakMap();

/** Rebuilds a container only when its data has changed, and keeps the keyboard's focus in it. */
export function drawIfChanged(container, data, build) {
  const signature = JSON.stringify(data);
  if (drawn.get(container) === signature) return;
  drawn.set(container, signature);
  const controls = () => [...container.querySelectorAll("a, button")];
  const identity = (control) => control.href ?? control.ariaLabel ?? control.textContent;
  const before = controls();
  const focused = before.indexOf(document.activeElement);
  container.replaceChildren(...nonEmpty([build(data)]));
  if (focused < 0) return;
  const after = controls();
  const same = after.find((control) => identity(control) === identity(before[focused]));
  // If buttons came or went, the one in its position may do something quite different.
  const successor = same ?? (after.length === before.length ? after[focused] : container);
  container.tabIndex = -1;
  successor.focus({ preventScroll: true });
}

export function onSubmit(form, handle) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handle(form.elements);
  });
}
