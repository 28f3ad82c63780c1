// The project's fault rules, and the form that arms one.

import { sendAction } from "./actions.js";
import { adminPath, get, historyPath } from "./api.js";
import { button, byId, drawIfChanged, h, onSubmit, options, tag, withCodeSpans } from "./dom.js";

const form = byId("fault-form");
const PREFIX = "rule."; // of the fields' names
const field = (name) => form.elements[PREFIX + name];
let view, effects;

export async function loadFaultForm() {
  if (effects) return;
  ({ effects } = await get("/internal/vocabulary"));
  field("effect").append(...options(Object.keys(effects)));
  field("effect").value = "lose_response";
  drawOptions();
}

export function showFaults(latest) {
  view = latest;
  const { faults = [], controls } = view.status ?? {};
  form.hidden = !controls && !faults.length;
  byId("fault-fields").hidden = !controls;
  byId("fault-scope").hidden = form.elements.scoped.disabled = !view.place.name;
  byId("clear-faults").hidden = byId("fault-aim").hidden = !faults.length;
  const newestFirst = faults.toReversed().sort((a, b) => a.spent - b.spent);
  drawIfChanged(byId("faults"), [newestFirst, !controls], () => newestFirst.map(faultItem));
}

function faultItem({ number, operation, effect, fired, times, spent, ...rest }) {
  const defaults = new Map([
    ["skip", 0],
    ...effects[effect].options.map((option) => [option.name, option.default]),
  ]);
  const given = Object.entries(rest)
    .filter(([name, value]) => value !== defaults.get(name))
    .map(([name, value]) => `${name} ${typeof value === "object" ? JSON.stringify(value) : value}`);
  const remove = () =>
    sendAction(form, `${historyPath(view.place)}/faults/${number}`, undefined, "DELETE");
  return h(
    "li",
    h(
      "div.line",
      h("code.clip.grow", effect),
      tag(spent ? "faint" : "warn", `fired ${fired}${times === "always" ? "" : `/${times}`}`),
      view.status.controls &&
        button(".quiet.small", "✕", remove, { "aria-label": `Remove ${effect} on ${operation}` }),
    ),
    h("p.faint", [operation, ...given, ...(spent ? ["used up"] : [])].join(" · ")),
  );
}

function optionField({ name, help, default: initial, choices, suggestions }) {
  const list = suggestions && `${name}-suggestions`;
  const kind =
    typeof initial === "boolean"
      ? { type: "checkbox", checked: initial }
      : { placeholder: initial, list };
  const label = name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
  const control = choices
    ? h("select", { name: PREFIX + name }, options(choices))
    : h("input", { name: PREFIX + name, autocomplete: "off", ...kind });
  if (choices && initial !== null) control.value = initial;
  return [
    h("label", { title: help }, label, control),
    list && h("datalist", { id: list }, options(suggestions)),
  ];
}

function drawOptions() {
  const effect = effects[field("effect").value];
  drawIfChanged(byId("fault-options"), effect, () => [
    h("p.help.faint", withCodeSpans(effect.help)),
    effect.options.map(optionField),
  ]);
  byId("operations").replaceChildren(...options(effect.operations));
  // An effect for streams can't act on the operation that the form starts with.
  const operation = field("operation");
  if (operation.value === operation.defaultValue && !effect.operations.includes(operation.value))
    operation.value = effect.operations[0];
}

function rule() {
  const texts = effects[field("effect").value].options.filter((option) => option.is_text);
  const isText = (name) => name === "contains" || texts.some((option) => option.name === name);
  const fields = new FormData(form).has("scoped") ? { session: view.place.name } : {};
  for (const control of form.querySelectorAll(`[name^="${PREFIX}"]`)) {
    const [name, text] = [control.name.slice(PREFIX.length), control.value.trim()];
    if (control.type === "checkbox") {
      if (control.checked !== control.defaultChecked) fields[name] = control.checked;
    } else if (text) fields[name] = /^\d{1,15}$/.test(text) && !isText(name) ? Number(text) : text;
  }
  return fields;
}

onSubmit(form, () => sendAction(form, `${adminPath(view.place)}/faults`, rule()));
byId("clear-faults").onclick = () =>
  sendAction(form, `${adminPath(view.place)}/faults`, undefined, "DELETE");
field("effect").onchange = drawOptions;
