// Builds elements. Strings always become text nodes, so data can't turn into markup.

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
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter(Boolean);

export const tag = (tone, text) => h(`span.tag.${tone}`, text);

/** A message of the server's, whose names are between backticks. */
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

export const button = (selector, label, onclick, attributes = {}) =>
  h(`button${selector}`, { type: "button", onclick, ...attributes }, label);

const drawn = new WeakMap();

/** Rebuilds a container only when its data has changed, and keeps the keyboard's place in it. */
export function draw(container, data, build) {
  const signature = JSON.stringify(data);
  if (drawn.get(container) === signature) return;
  drawn.set(container, signature);
  const controls = () => [...container.querySelectorAll("a, button")];
  const identity = (control) => control.href ?? control.ariaLabel ?? control.textContent;
  const before = controls();
  const place = before.indexOf(document.activeElement);
  container.replaceChildren(...present([build(data)]));
  if (place < 0) return;
  const after = controls();
  const same = after.find((control) => identity(control) === identity(before[place]));
  // If buttons came or went, the one in its place may do something quite different.
  const successor = same ?? (after.length === before.length ? after[place] : container);
  container.tabIndex = -1;
  successor.focus({ preventScroll: true });
}

export function onSubmit(form, handle) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handle(form.elements);
  });
}
