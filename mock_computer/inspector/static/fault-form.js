// The project's fault rules, and the form that arms one.

import { sendAction } from "./actions.js";
import { adminPath, historyPath } from "./api.js";
import { button, byId, drawIfChanged, h, onSubmit, options, tag, withCodeSpans } from "./dom.js";

const form = byId("fault-form");
let view, effects;

export function setUpFaultForm(vocabulary) {
  effects = vocabulary.effects;
  byId("operations").append(...options(vocabulary.operations));
  form.elements.effect.append(...options(Object.keys(effects)));
  form.elements.effect.value = "lose_response";
  drawOptions();
}

export function showFaults(latest) {
  view = latest;
  const { faults = [], controls } = view.status ?? {};
  form.hidden = !controls && !faults.length;
  byId("fault-fields").hidden = !controls;
  byId("fault-scope").hidden = form.elements.scoped.disabled = !view.place.name;
  byId("clear-faults").hidden = byId("fault-aim").hidden = !faults.length;
  drawIfChanged(byId("faults"), [faults, !controls], () => faults.map(faultItem));
}

function faultItem({ number, operation, effect, fired, times, ...rest }) {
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
      tag(
        fired === times ? "faint" : "warn",
        `fired ${fired}${times === "always" ? "" : `/${times}`}`,
      ),
      view.status.controls &&
        button(".quiet.small", "✕", remove, { "aria-label": `Remove ${effect} on ${operation}` }),
    ),
    h("p.faint", [operation, ...given].join(" · ")),
  );
}

function optionField({ name, help, default: initial, choices, suggestions }) {
  const list = suggestions && `${name}-suggestions`;
  const kind = initial === false ? { type: "checkbox" } : { placeholder: initial, list };
  const label = name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
  const control = choices
    ? h("select", { name }, options(choices))
    : h("input", { name, autocomplete: "off", ...kind });
  return [
    h("label", { title: help }, label, control),
    list && h("datalist", { id: list }, options(suggestions)),
  ];
}

function drawOptions() {
  const { help, options } = effects[form.elements.effect.value];
  drawIfChanged(byId("fault-options"), help, () => [
    h("p.help.faint", withCodeSpans(help)),
    options.map(optionField),
  ]);
}

function rule() {
  const fields = {};
  for (const [name, value] of new FormData(form)) {
    const text = value.trim();
    const isNumber = /^\d{1,15}$/.test(text) && !["body", "contains", "gate"].includes(name);
    if (name === "scoped") fields.session = view.place.name;
    else if (form.elements[name].type === "checkbox") fields[name] = true;
    else if (text) fields[name] = isNumber ? Number(text) : text;
  }
  return fields;
}

onSubmit(form, () => sendAction(form, `${adminPath(view.place)}/faults`, rule()));
byId("clear-faults").onclick = () =>
  sendAction(form, `${adminPath(view.place)}/faults`, undefined, "DELETE");
form.elements.effect.onchange = drawOptions;
