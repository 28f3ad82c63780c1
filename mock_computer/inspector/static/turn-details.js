// A turn as the scenario that plays it again, to download or to add to the project.

import { sendAction } from "./actions.js";
import { get } from "./api.js";
import { codeSection } from "./code-blocks.js";
import { button, h, onSubmit, saveAs } from "./dom.js";
import { showNotice } from "./notice.js";

export async function turnDetails({ place, feed, status }, number) {
  // Asked for anew by each button, since the form stays while a running turn goes on.
  const scenario = async () => (await get(`${feed.path}/turns/${number}`)).yaml;
  const name = h("input", {
    name: "scenario.name",
    "aria-label": "Scenario name",
    value: `${place.name}-turn-${number}`,
    autocomplete: "off",
    pattern: ".*\\S.*",
    required: true,
  });
  const replace = h("input", { type: "checkbox", name: "replace", "aria-label": "Replace" });
  const add = async () => {
    const body = { name: name.value.trim(), replace: replace.checked };
    const response =
      form.reportValidity() && (await sendAction(form, `${feed.path}/turns/${number}/save`, body));
    if (!response) return;
    replace.checked = false;
    showNotice(form, "good", (await response.json()).message);
  };
  const form = h(
    "form",
    h("div.line", name, h("button.primary", "Download")),
    status.controls &&
      h(
        "div.line.wrap",
        button("", "Add to project", add),
        h("label.line", replace, "Replace a scenario of this name"),
      ),
  );
  onSubmit(form, async () => saveAs(`${name.value.trim()}.yaml`, await scenario()));
  return [form, codeSection("Scenario", await scenario())];
}
