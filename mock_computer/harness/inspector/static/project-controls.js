// The project's controls: its clock, gates, faults and incidents, through the admin API.

import { sendAction, showNotice } from "./actions.js";
import { adminPath, get, path } from "./api.js";
import { button, byId, drawIfChanged, h, onSubmit, tag } from "./dom.js";
import { dateTime } from "./format.js";

const INCIDENTS = {
  restart_services: "Turns fail, streams end, and terminals and secrets are lost.",
  lose_terminal: "This session's exec is refused until its terminal is recreated.",
  reject_tokens: "The Computer's tokens get 401 from now on.",
  expire_lease: "Everything but a GET gets 403 from now on.",
  lose_sandbox: "The sandbox and its sessions are gone, without a save.",
  download: "A download lands in this session. In a project's view it is an orphan.",
};
const faultForm = byId("fault-form");
const incidentForm = byId("incident-form");
let address, effects;

export const setGate = (at, name, verb) => sendAction(adminPath(at) + path`/gates/${name}/${verb}`);
const options = (names) => names.map((name) => h("option", name));

export async function loadFormChoices() {
  if (effects) return;
  const choices = await get("/internal/vocabulary");
  effects = choices.effects;
  byId("operations").append(...options(choices.operations));
  byId("problems").append(...options(choices.problems));
  faultForm.elements.effect.append(...options(Object.keys(effects)));
  incidentForm.elements.kind.append(...options(choices.incidents));
  drawFaultOptions();
  drawIncidentFields();
}

/** `project` is its status, and missing once it is gone. */
export function showProjectControls(latestAddress, project) {
  address = latestAddress;
  byId("project-controls").inert = !project;
  if (!project) return;
  byId("now").textContent = `${project.clock} · ${dateTime(project.now)}`;
  byId("fault-scope").hidden = !address.name;
  byId("clear-faults").hidden = !project.faults.length;
  drawIfChanged(byId("faults"), project.faults, (faults) => faults.map(faultItem));
  drawIfChanged(byId("gates"), [project.awaited_gates, project.open_gates], ([awaited, open]) => [
    awaited.map((name) => gateItem(name, tag("warn", "awaited"), "Open")),
    open.map((name) => gateItem(name, tag("good", "open"), "Close")),
  ]);
}

function gateItem(name, state, verb) {
  const toggle = () => setGate(address, name, verb.toLowerCase());
  return h(
    "li.line",
    h("code.clip.grow", name),
    state,
    button("", verb, toggle, { "aria-label": `${verb} ${name}` }),
  );
}

function faultItem({ operation, effect, fired, times, ...rest }) {
  const defaults = new Map([
    ["skip", 0],
    ...effects[effect].map((option) => [option.name, option.default]),
  ]);
  const nonDefault = Object.entries(rest).filter(([name, value]) => value !== defaults.get(name));
  const tone = fired === times ? "faint" : "warn";
  return h(
    "li",
    h(
      "div.line",
      h("code.clip.grow", effect),
      tag(tone, `fired ${fired}${times === "always" ? "" : `/${times}`}`),
    ),
    h("p.faint", [operation, ...nonDefault.map((pair) => pair.join(" "))].join(" · ")),
  );
}

function drawFaultOptions() {
  const field = ({ name, help, default: defaultValue }) => {
    const kind =
      defaultValue === false
        ? { type: "checkbox" }
        : { placeholder: defaultValue, list: name === "problem" && "problems" };
    const label = name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
    return h("label", { title: help }, label, h("input", { name, autocomplete: "off", ...kind }));
  };
  byId("fault-options").replaceChildren(...effects[faultForm.elements.effect.value].map(field));
}

function faultRule() {
  const rule = {};
  for (const [name, value] of new FormData(faultForm)) {
    const text = value.trim();
    if (name === "scoped") rule.session = address.name;
    else if (faultForm.elements[name].type === "checkbox") rule[name] = true;
    else if (text) rule[name] = /^\d+$/.test(text) ? Number(text) : text;
  }
  return rule;
}

function drawIncidentFields() {
  const kind = incidentForm.elements.kind.value;
  byId("download-fields").hidden = byId("download-fields").disabled = kind !== "download";
  byId("incident-help").textContent = INCIDENTS[kind];
}

onSubmit(byId("clock-form"), ({ by }) =>
  sendAction(`${adminPath(address)}/clock/advance`, { by: by.value }),
);
onSubmit(byId("gate-form"), async ({ gate }) => {
  if (await setGate(address, gate.value, "open")) gate.value = "";
});
onSubmit(faultForm, () => sendAction(`${adminPath(address)}/faults`, faultRule()));
onSubmit(incidentForm, async ({ kind }) => {
  const body = {
    ...Object.fromEntries(new FormData(incidentForm)),
    sandbox_id: address.sandbox,
    session: address.name,
  };
  if (await sendAction(`${adminPath(address)}/incidents`, body))
    showNotice("good", `Caused ${kind.value}.`);
});
byId("clear-faults").onclick = () =>
  sendAction(`${adminPath(address)}/faults`, undefined, "DELETE");
faultForm.elements.effect.onchange = drawFaultOptions;
incidentForm.elements.kind.onchange = drawIncidentFields;
