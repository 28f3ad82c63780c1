// The project's controls: its clock, gates, faults and incidents, through the admin API.

import { sendAction } from "./actions.js";
import { adminPath, get, path } from "./api.js";
import { button, byId, drawIfChanged, h, onSubmit, options, tag } from "./dom.js";
import { setUpFaultForm, showFaults } from "./fault-form.js";
import { dateTime } from "./format.js";
import { showNotice } from "./notice.js";

const [clockForm, gateForm, incidentForm] = ["clock-form", "gate-form", "incident-form"].map(byId);
let view, incidents;

export const setGate = (host, place, name, verb) =>
  sendAction(host, adminPath(place) + path`/gates/${name}/${verb}`);

export async function loadFormChoices() {
  if (incidents) return;
  const vocabulary = await get("/internal/vocabulary");
  incidents = vocabulary.incidents;
  setUpFaultForm(vocabulary);
  incidentForm.elements.kind.append(...options(Object.keys(incidents)));
  drawIncidentFields();
}

export function showProjectControls(latest) {
  view = latest;
  const controls = view.status?.controls;
  showFaults(view);
  clockForm.hidden = gateForm.hidden = incidentForm.hidden = !controls;
  byId("project-controls").hidden = !controls && !view.status?.faults.length;
  if (!controls) return;
  byId("now").textContent = `${controls.clock} · ${dateTime(controls.now)}`;
  drawIfChanged(byId("gates"), [controls.awaited_gates, controls.open_gates], ([awaited, open]) => [
    awaited.map((name) => gateItem(name, tag("warn", "awaited"), "Open")),
    open.map((name) => gateItem(name, tag("good", "open"), "Close")),
  ]);
}

function gateItem(name, state, verb) {
  const toggle = () => setGate(gateForm, view.place, name, verb.toLowerCase());
  return h(
    "li.line",
    h("code.clip.grow", name),
    state,
    button("", verb, toggle, { "aria-label": `${verb} ${name}` }),
  );
}

function drawIncidentFields() {
  const kind = incidentForm.elements.kind.value;
  byId("download-fields").hidden = byId("download-fields").disabled = kind !== "download";
  byId("incident-help").textContent = incidents[kind];
}

/** The shown session and its Computer, as far as they last, or else a Computer that runs. */
function incidentTarget({ session, status }) {
  if (session && session.state !== "ended")
    return { sandbox_id: session.sandbox_id, session: session.name };
  const usable = status.controls.usable_sandboxes;
  return { sandbox_id: usable.find((id) => id === session?.sandbox_id) ?? usable[0] };
}

onSubmit(clockForm, ({ by }) =>
  sendAction(clockForm, `${adminPath(view.place)}/clock/advance`, { by: by.value }),
);
onSubmit(gateForm, async ({ gate }) => {
  const name = gate.value.trim();
  // A browser would read the dots as a part of the path.
  if (/^\.{0,2}$/.test(name)) showNotice(gateForm, "bad", "Give the name that a `hold` waits for.");
  else if (await setGate(gateForm, view.place, name, "open")) gate.value = "";
});
onSubmit(incidentForm, async ({ kind }) => {
  const body = { ...Object.fromEntries(new FormData(incidentForm)), ...incidentTarget(view) };
  if (await sendAction(incidentForm, `${adminPath(view.place)}/incidents`, body))
    showNotice(incidentForm, "good", `Caused ${kind.value}.`);
});
incidentForm.elements.kind.onchange = drawIncidentFields;
