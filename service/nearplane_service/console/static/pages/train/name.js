// The model's name, and what training under it will do.

import { listAll, route } from "../../api.js";
import { fill, h } from "../../dom.js";
import { fateOfServed } from "../../parts/compatibility.js";
import { field } from "../../parts/controls.js";
import { NAME_RULE, nameInput } from "../../parts/model-name.js";
import { Problem } from "../../problem.js";

const consequence = ({ name, serving_version: served, aliases }) =>
  `The model ${name} exists, and gets a new version. ${fateOfServed(served, "default" in aliases)}`;

/** `earlier` is the version that the choices began as. `onChange` is told when the name leaves its model, or returns. */
export function nameChooser(start, earlier, onChange) {
  const input = nameInput(start);
  const notice = h("div.stack", { role: "status" });
  // An imported version has no choices that the service could repeat.
  const followed = () => (earlier?.provenance && input.value === earlier.model ? earlier : null);
  let [models, wasFollowed] = [[], followed()];

  const warning = () => models.filter(({ name }) => name === input.value).map(consequence)[0];

  function draw() {
    const lineage = followed() && h("p.muted", {}, `It follows version ${earlier.version}.`);
    fill(notice, warning() && h("p.notice.warn", {}, warning()), lineage);
  }

  /** If the service can't be asked, Train will say so. */
  async function refresh() {
    models = await listAll(route("models")).catch(() => []);
    draw();
  }

  /** Throws if training would do other than the page has said. */
  async function confirm() {
    const said = warning();
    await refresh();
    if (warning() && warning() !== said)
      throw new Problem("not_now", "That model was changed meanwhile. To go on even so, press Train again.");
  }

  input.addEventListener("input", () => {
    draw();
    if (followed() !== wasFollowed) onChange();
    wasFollowed = followed();
  });
  input.addEventListener("focus", refresh);
  return { element: field("Model name", input, NAME_RULE), notice, refresh, confirm, followed, value: () => input.value };
}
