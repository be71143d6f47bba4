// The changes that can be made to a model. Each asks first, since programs may depend on what is served.

import { call, route, send } from "../../api.js";
import { h, saveFile } from "../../dom.js";
import { count } from "../../format.js";
import { modelLink, refresh } from "../../links.js";
import { isBlend } from "../../parts/blend.js";
import { field } from "../../parts/controls.js";
import { ask } from "../../parts/dialogs.js";
import { toast } from "../../parts/states.js";

const say = (text) => h("p", {}, text);
const setAlias = (model, alias, version) =>
  call(route("models", model.name, "aliases", alias), { method: "PUT", json: { version } });
const remove = (model, ...parts) => call(route("models", model.name, ...parts), { method: "DELETE" });

function done(message) {
  toast(message);
  refresh();
}

export function servingVerb(model, { version }) {
  if (version === model.serving_version) return "Pin";
  return version > model.serving_version ? "Promote" : "Roll back";
}

export async function serve(model, chosen) {
  const [verb, { version }] = [servingVerb(model, chosen), chosen];
  const effect = say(`Requests that name no version will get version ${version}, whatever is trained later.`);
  if (!(await ask(`${verb === "Roll back" ? "Roll back to" : verb} version ${version}?`, effect, verb))) return;
  await setAlias(model, "default", version);
  done(`Version ${version} is served.`);
}

export async function unpin(model) {
  const effect = say(
    `The newest version will be served: now version ${model.latest_version}, and then each one that is trained.`,
  );
  if (!(await ask("Serve the newest version?", effect, "Unpin"))) return;
  await remove(model, "aliases", "default");
  done(`Version ${model.latest_version} is served.`);
}

export async function addAlias(model, { version }) {
  const rule = "A lower-case letter, then letters, digits, dashes or underscores.";
  const input = h("input", {
    required: true,
    pattern: "[a-z][a-z0-9_\\-]{0,63}",
    title: rule,
    placeholder: "staging",
    autocapitalize: "none",
  });
  const body = field("Alias", input, "A request reaches it with ?version=ALIAS. An alias that exists is moved.");
  if (!(await ask(`Give version ${version} an alias`, body, "Set the alias"))) return;
  await setAlias(model, input.value, version);
  done(`The alias ${input.value} names version ${version}.`);
}

export async function deleteAlias(model, alias) {
  if (!(await ask(`Remove the alias ${alias}?`, say("Requests that name it will fail."), "Remove", { destroys: true })))
    return;
  await remove(model, "aliases", alias);
  done(`The alias ${alias} is removed.`);
}

export async function exportVersion(model, chosen) {
  const { version } = chosen;
  const caution = say("A blend may hold training rows. Share its file only with those who may see the data.");
  if (isBlend(chosen) && !(await ask(`Export version ${version}?`, caution, "Export"))) return;
  const response = await send(route("models", model.name, "versions", version, "export"), { accept: "*/*" });
  saveFile(await response.blob(), `${model.name}-${version}.npz`);
}

export async function deleteVersion(model, { version, aliases }) {
  if (aliases.length > 0) {
    const remedy = aliases.includes("default")
      ? "is pinned. Serve another version, or unpin it,"
      : "has an alias. Remove that";
    return toast(`Version ${version} ${remedy} first.`, true);
  }
  const isLast = model.version_count === 1;
  const served =
    version === model.serving_version ? "It is being served, and the newest of the others will take its place. " : "";
  const effect = say(`${isLast ? "It is the only version, so the model goes with it. " : served}This can't be undone.`);
  if (!(await ask(`Delete version ${version}?`, effect, "Delete", { destroys: true }))) return;
  await remove(model, "versions", version);
  // The address may name the version that is gone.
  history.replaceState(null, "", isLast ? "#/models" : modelLink(model.name, "versions"));
  done(`Version ${version} is deleted.`);
}

export async function deleteModel(model) {
  const effect = say(`This deletes ${count(model.version_count, "version")}, and can't be undone.`);
  if (!(await ask(`Delete ${model.name}?`, effect, "Delete", { destroys: true }))) return;
  await remove(model);
  history.replaceState(null, "", "#/models");
  done(`The model ${model.name} is deleted.`);
}
