// The client's box. It sends a goal, a steer or an answer: whichever the session can take.

import { sendAction } from "./actions.js";
import { samePlace } from "./address.js";
import { adminPath, get, send, sessionPath } from "./api.js";
import { button, byId, drawIfChanged, h, onSubmit, withCodeSpans } from "./dom.js";
import { showRefusal } from "./notice.js";

const MODES = {
  run: { label: "Goal", verb: "Run", noun: "a goal", hint: "Give the agent a goal" },
  steer: { label: "Steer", verb: "Steer", noun: "a steer", hint: "Steer the running turn" },
  answer: { label: "Answer", verb: "Answer", noun: "the answer", hint: "Answer the question" },
};
const form = byId("message-box");
const fields = form.elements;
let view;
let scenarios = [];
let draftFor; // what the text in the box was begun for

/** What a message would go to now. */
function target() {
  const { turn } = view.session;
  const mode = turn ? (turn.question ? "answer" : "steer") : "run";
  const body = turn ? { turn_id: turn.id, question_id: turn.question?.id } : {};
  return { mode, route: `${sessionPath(view.place)}/${mode}`, body };
}

const isOvertaken = () => draftFor && JSON.stringify(draftFor) !== JSON.stringify(target());

export function showMessageBox(latest) {
  const moved = !samePlace(latest.place, view?.place);
  view = latest;
  if (moved) {
    form.reset();
    draftFor = undefined;
  }
  form.hidden = !view.session || view.session.state === "ended";
  if (form.hidden) return;
  if (moved) listScenarios();
  draw();
}

function draw() {
  const { session } = view;
  const { mode } = target();
  const { label, verb, hint } = MODES[mode];
  const held = session.state === "human";
  fields.text.ariaLabel = label;
  fields.text.placeholder = held ? "Release control to talk to the agent" : hint;
  fields.text.required = !(mode === "run" && fields.scenario.value);
  fields.send.disabled = held || Boolean(isOvertaken());
  drawIfChanged(fields.send, verb, () => verb);
  fields.scenario.hidden = mode !== "run";
  drawIfChanged(fields.generation, view.status.controls?.generations ?? [], (served) =>
    served.map((value) => h("option", { value }, `/v${value}`)),
  );
  fields.generation.hidden = session.generation !== null; // a session's first run settles it
  const picked = mode === "run" && scenarios.find(({ name }) => name === fields.scenario.value);
  drawIfChanged(byId("picked"), picked?.description, (text) => text && withCodeSpans(text));
  drawIfChanged(byId("overtaken"), isOvertaken() && [draftFor.mode, mode], overtakenNote);
  drawIfChanged(
    byId("question"),
    session.turn?.question,
    (question) =>
      question && [
        h("p", question.text),
        question.options.map((option) => button("", option, () => submit(option))),
      ],
  );
}

function overtakenNote(modes) {
  if (!modes) return null;
  const [begun, now] = modes.map((mode) => MODES[mode].noun);
  const news = { run: "The turn has ended", steer: "A turn is running", answer: "The agent has asked a question" };
  const use = () => {
    draftFor = target();
    draw();
    fields.text.focus();
  };
  return [
    h("p.grow.warn", `${news[modes[1]]}, but you began this text as ${begun}.`),
    button("", `Use it as ${now}`, use),
  ];
}

async function listScenarios() {
  // If this fails, the connection's status says why.
  const listing = await get(`${adminPath(view.place)}/scenarios`).catch(() => ({ scenarios }));
  const chosen = fields.scenario.value;
  scenarios = listing.scenarios;
  drawIfChanged(fields.scenario, scenarios, () => [
    h("option", { value: "" }, "Any scenario"),
    scenarios.map(({ name, description }) =>
      h("option", { value: name, title: description }, name),
    ),
  ]);
  if (scenarios.some(({ name }) => name === chosen)) fields.scenario.value = chosen;
}

async function submit(text) {
  const { place, session } = view;
  const { mode, route, body } = target();
  const generation = session.generation ?? Number(fields.generation.value);
  const run = mode === "run" && { generation, scenario: fields.scenario.value };
  const response = await sendAction(form, route, { text, ...body, ...run });
  if (!response) return;
  if (fields.text.value === text) [fields.text.value, draftFor] = ["", undefined];
  fields.text.focus();
  if (!run) return;
  fields.scenario.value = "";
  const { follow_after: after } = await response.json();
  if (after === null) return;
  await send("POST", `${sessionPath(place)}/follow`, { after }, null).catch((error) =>
    showRefusal(form, error.message),
  );
}

onSubmit(form, () => submit(fields.text.value));
fields.text.oninput = () => {
  draftFor = fields.text.value ? (draftFor ?? target()) : undefined;
  draw();
};
// Scenario files reload while the server runs.
fields.scenario.onfocus = fields.scenario.onpointerenter = listScenarios;
fields.scenario.onchange = draw;
