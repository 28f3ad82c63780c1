// The project's controls: its clock, gates, faults and incidents, through the admin API.

import { act, notify } from "./acting.js";
import { adminPath, get, path } from "./api.js";
import { button, byId, draw, h, onSubmit, tag } from "./dom.js";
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
let place, effects;

export const setGate = (at, name, verb) => act(adminPath(at) + path`/gates/${name}/${verb}`);
const options = (names) => names.map((name) => h("option", name));

export async function loadVocabulary() {
  if (effects) return;
  const vocabulary = await get("/internal/vocabulary");
  effects = vocabulary.effects;
  byId("operations").append(...options(vocabulary.operations));
  byId("problems").append(...options(vocabulary.problems));
  faultForm.elements.effect.append(...options(Object.keys(effects)));
  incidentForm.elements.kind.append(...options(vocabulary.incidents));
  drawFaultOptions();
  drawIncidentFields();
}

/** `project` is its status, and missing once it is gone. */
export function showLevers(latestPlace, project) {
  place = latestPlace;
  byId("levers").inert = !project;
  if (!project) return;
  byId("now").textContent = `${project.clock} · ${dateTime(project.now)}`;
  byId("fault-scope").hidden = !place.name;
  byId("clear-faults").hidden = !project.faults.length;
  draw(byId("faults"), project.faults, (faults) => faults.map(faultItem));
  draw(byId("gates"), [project.awaited_gates, project.open_gates], ([awaited, open]) => [
    awaited.map((name) => gateItem(name, tag("warn", "awaited"), "Open")),
    open.map((name) => gateItem(name, tag("good", "open"), "Close")),
  ]);
}

function gateItem(name, state, verb) {
  const flip = () => setGate(place, name, verb.toLowerCase());
  return h(
    "li.line",
    h("code.clip.grow", name),
    state,
    button("", verb, flip, { "aria-label": `${verb} ${name}` }),
  );
}

function faultItem({ operation, effect, fired, times, ...rest }) {
  const usual = new Map([
    ["skip", 0],
    ...effects[effect].map((option) => [option.name, option.default]),
  ]);
  const unusual = Object.entries(rest).filter(([name, value]) => value !== usual.get(name));
  const tone = fired === times ? "faint" : "warn";
  return h(
    "li",
    h(
      "div.line",
      h("code.clip.grow", effect),
      tag(tone, `fired ${fired}${times === "always" ? "" : `/${times}`}`),
    ),
    h("p.faint", [operation, ...unusual.map((pair) => pair.join(" "))].join(" · ")),
  );
}

function drawFaultOptions() {
  const field = ({ name, help, default: usual }) => {
    const kind =
      usual === false
        ? { type: "checkbox" }
        : { placeholder: usual, list: name === "problem" && "problems" };
    const label = name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
    return h("label", { title: help }, label, h("input", { name, autocomplete: "off", ...kind }));
  };
  byId("fault-options").replaceChildren(...effects[faultForm.elements.effect.value].map(field));
}

function faultRule() {
  const rule = {};
  for (const [name, value] of new FormData(faultForm)) {
    const text = value.trim();
    if (name === "scoped") rule.session = place.name;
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
  act(`${adminPath(place)}/clock/advance`, { by: by.value }),
);
onSubmit(byId("gate-form"), async ({ gate }) => {
  if (await setGate(place, gate.value, "open")) gate.value = "";
});
onSubmit(faultForm, () => act(`${adminPath(place)}/faults`, faultRule()));
onSubmit(incidentForm, async ({ kind }) => {
  const body = {
    ...Object.fromEntries(new FormData(incidentForm)),
    sandbox_id: place.sandbox,
    session: place.name,
  };
  if (await act(`${adminPath(place)}/incidents`, body)) notify("good", `Caused ${kind.value}.`);
});
byId("clear-faults").onclick = () => act(`${adminPath(place)}/faults`, undefined, "DELETE");
faultForm.elements.effect.onchange = drawFaultOptions;
incidentForm.elements.kind.onchange = drawIncidentFields;
