// A turn as the scenario that plays it again, to download or to add to the project.

import { sendAction } from "./actions.js";
import { adminPath, get, path } from "./api.js";
import { codeSection } from "./code-blocks.js";
import { button, h, onSubmit, saveAs } from "./dom.js";
import { showNotice } from "./notice.js";

export async function turnDetails({ place, feed, status }, number) {
  // Asked for anew by each button, since the form stays while a running turn goes on.
  const scenario = async () => (await get(`${feed.path}/turns/${number}`)).yaml;
  const name = h("input", {
    name: "name",
    "aria-label": "Scenario name",
    value: `${place.name}-turn-${number}`,
    autocomplete: "off",
    pattern: ".*\\S.*",
    required: true,
  });
  const add = async () => {
    const route = adminPath(place) + path`/scenarios/${name.value.trim()}`;
    if (form.reportValidity() && (await sendAction(form, route, await scenario(), "PUT")))
      showNotice(form, "good", "Added. It plays for this goal until the project is reset.");
  };
  const form = h(
    "form",
    h(
      "div.line.wrap",
      name,
      h("button.primary", "Download"),
      status.controls && button("", "Add to project", add),
    ),
  );
  onSubmit(form, async () => saveAs(`${name.value.trim()}.yaml`, await scenario()));
  return [form, codeSection("Scenario", await scenario())];
}
