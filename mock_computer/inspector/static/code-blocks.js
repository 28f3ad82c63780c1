// Text to be read exactly, and copied whole.

import { button, h } from "./dom.js";

const LONGEST = 200_000; // characters; laying out much more would freeze the page
const JSON_TOKEN = /("(?:[^"\\]|\\.)*":?)/;
const CONFIRM_MS = 1500;

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Plain HTTP has that API only on localhost, and not for a server in a container, say.
  const put = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", put);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", put);
  if (!copied) throw new Error("The browser refused.");
}

export function copyButton(label, text, name = label) {
  const press = async ({ target }) => {
    target.textContent = await copy(text).then(
      () => "Copied",
      () => "Not allowed",
    );
    setTimeout(() => (target.textContent = label), CONFIRM_MS);
  };
  return button(".small", label, press, { "aria-label": name });
}

/** JSON comes as text, and is never parsed here: that would round its big integers. */
export function codeBlock(text, { json = false } = {}) {
  if (text.length > LONGEST)
    return h("pre", text.slice(0, LONGEST), h("span.faint", "… (clipped; Copy gives all of it)"));
  if (!json) return h("pre", text);
  const toneOf = (token) => (token.endsWith(":") ? "faint" : "good");
  return h(
    "pre",
    text.split(JSON_TOKEN).map((part, at) => (at % 2 ? h(`span.${toneOf(part)}`, part) : part)),
  );
}

/** A titled part of the details. With `copied`, it has a button that copies that text. */
export const section = (title, copied, ...content) =>
  h(
    "section",
    h("div.line", h("h2.grow", title), copied && copyButton("Copy", copied, `Copy ${title}`)),
    content,
  );

export const codeSection = (title, text, options) => section(title, text, codeBlock(text, options));

export function fieldsSection(title, fields) {
  const lines = fields.map(([name, value]) => [h("span.faint", `${name}: `), `${value}\n`]);
  const text = fields.map((field) => field.join(": ")).join("\n");
  return fields.length > 0 && section(title, text, h("pre", lines));
}
