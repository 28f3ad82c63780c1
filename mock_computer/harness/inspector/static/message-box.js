// The box at the bottom. It sends a goal, a steer or an answer: whichever the session can take.

import { sendAction, showError } from "./actions.js";
import { adminPath, get, sessionPath } from "./api.js";
import { button, byId, drawIfChanged, h, onSubmit } from "./dom.js";

const MODES = {
  run: { label: "Goal", verb: "Run", hint: "Give the agent a goal" },
  steer: { label: "Steer", verb: "Steer", hint: "Steer the running turn" },
  answer: { label: "Answer", verb: "Answer", hint: "Answer the question" },
};
const form = byId("message-box");
const fields = form.elements;
let address, session, listedFor;
let sending = false;

const mode = () => (session.turn ? (session.turn.question ? "answer" : "steer") : "run");

export function showMessageBox(latestAddress, latestSession) {
  [address, session] = [latestAddress, latestSession];
  form.hidden = !session;
  if (!session) return;
  const { label, verb, hint } = MODES[mode()];
  const held = session.state === "human";
  fields.text.ariaLabel = label;
  fields.text.placeholder = held ? "Release control to talk to the agent" : hint;
  fields.text.required = !(mode() === "run" && fields.scenario.value);
  fields.send.disabled = held;
  drawIfChanged(fields.send, verb, () => verb);
  fields.scenario.hidden = mode() !== "run";
  fields.generation.hidden = session.generation !== null; // a session's first run settles it
  drawIfChanged(
    byId("question"),
    session.turn?.question,
    (question) =>
      question && [
        h("p", question.text),
        question.options.map((option) => button("", option, () => submit(option))),
      ],
  );
  if (listedFor !== address.project) listScenarios();
}

async function listScenarios() {
  listedFor = address.project;
  const listing = await get(`${adminPath(address)}/scenarios`).catch(showError);
  if (!listing) return;
  const chosen = fields.scenario.value;
  drawIfChanged(fields.scenario, listing.scenarios, (scenarios) => [
    h("option", { value: "" }, "Any scenario"),
    scenarios.map(({ name, description }) =>
      h("option", { value: name, title: description, selected: name === chosen }, name),
    ),
  ]);
}

function bodyFor(text) {
  const { turn, generation } = session;
  if (turn) return { text, turn_id: turn.id, question_id: turn.question?.id };
  const scenario = fields.scenario.value && `[scenario:${fields.scenario.value}]`;
  return {
    text: `${text} ${scenario}`.trim(),
    generation: generation ?? Number(fields.generation.value),
  };
}

async function submit(text) {
  if (sending) return;
  sending = true;
  const accepted = await sendAction(`${sessionPath(address)}/${mode()}`, bodyFor(text));
  sending = false;
  if (accepted && fields.text.value === text) fields.text.value = "";
  fields.text.focus();
}

onSubmit(form, () => submit(fields.text.value));
// Scenario files reload while the server runs.
fields.scenario.onfocus = fields.scenario.onpointerenter = listScenarios;
fields.scenario.onchange = () => showMessageBox(address, session);
