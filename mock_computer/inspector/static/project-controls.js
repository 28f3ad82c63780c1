// The project's controls: its clock, gates, faults and incidents, through the admin API.

import { sendAction } from "./actions.js";
import { adminPath, path } from "./api.js";
import { button, byId, drawIfChanged, h, onSubmit, tag } from "./dom.js";
import { showFaults } from "./fault-form.js";
import { dateTime } from "./format.js";
import { showIncidents } from "./incident-form.js";
import { showNotice } from "./notice.js";

const [clockForm, gateForm] = ["clock-form", "gate-form"].map(byId);
let view;

export const setGate = (host, place, name, verb) =>
  sendAction(host, adminPath(place) + path`/gates/${name}/${verb}`);

export function showProjectControls(latest) {
  view = latest;
  const controls = view.status?.controls;
  showFaults(view);
  showIncidents(view);
  clockForm.hidden = gateForm.hidden = !controls;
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

onSubmit(clockForm, ({ by }) =>
  sendAction(clockForm, `${adminPath(view.place)}/clock/advance`, { by: by.value }),
);
onSubmit(gateForm, async ({ gate }) => {
  const name = gate.value.trim();
  // A browser would read the dots as a part of the path.
  if (/^\.{0,2}$/.test(name)) showNotice(gateForm, "bad", "Enter the name of a `hold` step's gate.");
  else if (await setGate(gateForm, view.place, name, "open")) gate.value = "";
});
