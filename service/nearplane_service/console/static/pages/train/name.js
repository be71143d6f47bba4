// The model's name, and what training under it will do.

import { listAll, route } from "../../api.js";
import { fill, h } from "../../dom.js";
import { field } from "../../parts/controls.js";
import { NAME_RULE, nameInput } from "../../parts/model-name.js";

function consequence({ name, serving_version: served, aliases }) {
  const fate = "default" in aliases ? `Version ${served} is pinned, and stays served` : `It replaces version ${served} as the served one`;
  return h("p.notice.warn", {}, `The model ${name} exists, and gets a new version. ${fate}.`);
}

/** `earlier` is the version that the choices began as. `onChange` is told when the name leaves its model, or returns. */
export function nameChooser(start, earlier, onChange) {
  const input = nameInput(start);
  const notice = h("div.stack", { role: "status" });
  // An imported version has no choices that the service could repeat.
  const followed = () => (earlier?.provenance && input.value === earlier.model ? earlier : null);
  let [models, wasFollowed] = [[], followed()];

  function draw() {
    const model = models.find(({ name }) => name === input.value);
    fill(notice, model && consequence(model), followed() && h("p.muted", {}, `It follows version ${earlier.version}.`));
  }

  /** If the service can't be asked, Train will say so. */
  async function refresh() {
    models = await listAll(route("models")).catch(() => []);
    draw();
  }

  input.addEventListener("input", () => {
    draw();
    if (followed() !== wasFollowed) onChange();
    wasFollowed = followed();
  });
  input.addEventListener("focus", refresh);
  return { element: field("Model name", input, NAME_RULE), notice, refresh, followed, value: () => input.value };
}
