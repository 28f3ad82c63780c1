// The form for playing the agent in a live turn. Each action sends one step.

import { sendAction } from "./actions.js";
import { linkTo } from "./address.js";
import { adminPath, path } from "./api.js";
import { byId, drawIfChanged, h, onSubmit } from "./dom.js";
import { showNotice } from "./notice.js";

const form = byId("agent-box");
const fields = form.elements;
const delivered = () => [...form.querySelectorAll("#written :checked")].map(({ value }) => value);
const STEPS = {
  say: () => ({ reasoning: fields.reasoning.value }),
  ask() {
    const options = fields.options.value.split(",").map((option) => option.trim());
    const given = options.some(Boolean) && { options: options.filter(Boolean) };
    return { ask: { question: fields.question.value, ...given } };
  },
  write: () => ({ write: { path: fields.path.value.trim(), text: fields.text.value } }),
  finish: () => ({
    finish: { summary: fields.summary.value, status: fields.status.value, artifacts: delivered() },
  }),
};
const WAITS = {
  asking: "Waiting for the client's answer.",
  human: "A person has control.",
};
const unticked = new Set(); // outlasts the checkboxes, which are rebuilt after each write
let view, playedTurn;

export function showAgentBox(latest) {
  view = latest;
  const { place, session } = view;
  const turn = session?.turn?.live && session.turn;
  if (!turn && form.contains(document.activeElement)) byId("rows").focus();
  form.hidden = !turn;
  if (!turn) return;
  const link = linkTo({ ...place, row: `t${turn.number}` });
  if (playedTurn !== link) {
    form.reset();
    unticked.clear();
  }
  playedTurn = byId("save-turn").href = link;
  drawIfChanged(byId("agent-wait"), session.state, (state) => WAITS[state]);
  fields.options.hidden = session.generation === 2; // which has no place for them
  drawIfChanged(byId("written"), [link, turn.written], ([, written]) =>
    written.map((value) => {
      const box = h("input", { type: "checkbox", value, checked: !unticked.has(value) });
      return h("label.line", box, `Deliver ${value}`);
    }),
  );
  showAction();
}

function showAction() {
  for (const fieldset of form.querySelectorAll("[data-action]")) {
    fieldset.hidden = fieldset.disabled = fieldset.dataset.action !== fields.verb.value;
    // Enter presses a form's first submit button, even if that one is disabled.
    Object.assign(fieldset.querySelector("button"), {
      type: fieldset.hidden ? "button" : "submit",
      disabled: view.session.state in WAITS,
    });
  }
}

onSubmit(form, async ({ verb }) => {
  const route = adminPath(view.place) + path`/turns/${view.session.turn.id}/steps`;
  const inputs = [
    ...form.querySelectorAll("fieldset:enabled :is(input[name]:not([type]), textarea)"),
  ];
  const sent = inputs.map(({ value }) => value);
  const step = STEPS[verb.value]();
  if (!(await sendAction(form, route, [step]))) return;
  // Writing sends no event, so no row would tell of it.
  if (step.write) showNotice(form, "good", `Wrote ${step.write.path}. Finish can deliver it.`);
  inputs.forEach((input, at) => input.value === sent[at] && (input.value = ""));
  if (!form.hidden) inputs[0].focus();
});
byId("agent-actions").onchange = showAction;
byId("written").onchange = ({ target }) =>
  target.checked ? unticked.delete(target.value) : unticked.add(target.value);
