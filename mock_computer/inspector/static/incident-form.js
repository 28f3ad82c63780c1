// The form that causes an incident. The server says which kinds can happen, and to which sandbox.

import { sendAction } from "./actions.js";
import { adminPath, get, historyPath, sessionPath } from "./api.js";
import { byId, drawIfChanged, h, onSubmit, options, withCodeSpans } from "./dom.js";
import { showNotice } from "./notice.js";

const form = byId("incident-form");
const { kind, cause } = form.elements;
let view;

export const loadIncidents = (place) =>
  get(`${place.session ? sessionPath(place) : historyPath(place)}/incidents`);

export function showIncidents(latest) {
  view = latest;
  const { incidents } = view;
  form.hidden = !incidents;
  if (!incidents) return;
  if (!kind.length) kind.append(...options(Object.keys(incidents)));
  for (const option of kind.options)
    option.toggleAttribute("disabled", Boolean(incidents[option.value].obstacle));
  const impossible = Object.keys(incidents).filter((name) => incidents[name].obstacle);
  const byObstacle = [...Map.groupBy(impossible, (name) => incidents[name].obstacle)];
  byId("impossible").hidden = !impossible.length;
  drawIfChanged(byId("obstacles"), byObstacle, () =>
    byObstacle.map(([why, names]) => h("p", h("code", names.join(", ")), ": ", withCodeSpans(why))),
  );
  showChosen();
}

function showChosen() {
  const { help, obstacle } = view.incidents[kind.value];
  byId("download-fields").hidden = byId("download-fields").disabled = kind.value !== "download";
  cause.disabled = Boolean(obstacle);
  drawIfChanged(byId("incident-help"), obstacle ?? help, withCodeSpans);
}

onSubmit(form, async () => {
  const { target } = view.incidents[kind.value];
  const body = { ...Object.fromEntries(new FormData(form)), ...target };
  const response = await sendAction(form, `${adminPath(view.place)}/incidents`, body);
  if (!response) return;
  const happened = await response.json();
  showNotice(form, "good", `Caused \`${happened.kind}\` on \`${happened.sandbox_id}\`.`);
});
kind.onchange = showChosen;
