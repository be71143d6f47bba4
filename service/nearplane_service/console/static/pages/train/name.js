// The model's name, and what training under it will do.

import { listAll, route } from "../../api.js";
import { fill, h } from "../../dom.js";
import { field } from "../../parts/controls.js";
import { NAME_RULE, nameInput } from "../../parts/model-name.js";

function consequence({ name, serving_version: served, aliases }) {
  const fate = "default" in aliases ? `Version ${served} is pinned, and stays served` : `It replaces version ${served} as the served one`;
  return h("p.notice.warn", {}, `The model ${name} exists, and gets a new version. ${fate}.`);
}

export function nameChooser(start) {
  const input = nameInput(start);
  const notice = h("div.stack", { role: "status" });
  let models = [];

  function draw() {
    const model = models.find(({ name }) => name === input.value);
    fill(notice, model && consequence(model));
  }

  /** If the service can't be asked, Train will say so. */
  async function refresh() {
    models = await listAll(route("models")).catch(() => []);
    draw();
  }

  input.addEventListener("input", draw);
  input.addEventListener("focus", refresh);
  return { element: field("Model name", input, NAME_RULE), notice, refresh, value: () => input.value };
}
