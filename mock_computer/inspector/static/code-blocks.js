// Blocks of exact text, with buttons that copy them.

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

/** Adds only white space between tokens. JSON that already has line breaks stays as it is. */
export function indented(json) {
  if (json.length > LONGEST || json.trim().includes("\n")) return json;
  let depth = 0;
  const newLine = (change) => `\n${"  ".repeat((depth = Math.max(depth + change, 0)))}`;
  return json.replace(/"(?:[^"\\]|\\.)*"?|[[{]\s*[\]}]|[[{,:]\s*|\s*[\]}]/g, (match) => {
    const token = match.trim();
    if (token.length > 1 || token === '"') return match;
    if (token === ":") return ": ";
    if (token === ",") return token + newLine(0);
    return "[{".includes(token) ? token + newLine(1) : newLine(-1) + token;
  });
}

export const maskedNote = () =>
  h("p.warn", "Some values are masked. A secret appears as $NAME, and other values as ***.");

/** JSON arrives as text and is never parsed here, because that would round its numbers. */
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
