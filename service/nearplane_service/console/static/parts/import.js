// Adding an exported version to this service.

import { call, route } from "../api.js";
import { modelLink } from "../links.js";
import { addMindingCallers } from "./compatibility.js";
import { field, fileButton, occupy } from "./controls.js";
import { ask } from "./dialogs.js";
import { NAME_RULE, nameForFile, nameInput } from "./model-name.js";
import { toast } from "./states.js";

export function importButton(name = null) {
  async function add(file) {
    const input = nameInput(name ?? nameForFile(file.name.replace(/-\d+(?=\.npz$)/, "")));
    const hint = `${NAME_RULE} An existing model gets a new version, which is served unless another is pinned.`;
    if (!(await ask(`Import ${file.name}`, field("Model name", input, hint), "Import"))) return;
    const send = (query) => call(route("models", input.value, "versions"), { form: { file }, query });
    const added = await addMindingCallers(input.value, "Import", send);
    if (!added) return;
    toast(`Imported as version ${added.version} of ${added.model}.`);
    location.hash = modelLink(added.model, "overview", added.version);
  }
  const button = fileButton("Import", ([file]) => occupy(button, () => add(file)), { accept: ".npz" });
  return button;
}
