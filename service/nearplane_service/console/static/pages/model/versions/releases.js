// The changes that can be made to a model. Each asks first, since programs may depend on what is served.

import { call, route, send } from "../../../api.js";
import { h, saveFile } from "../../../dom.js";
import { count } from "../../../format.js";
import { isBlend } from "../../../parts/blend.js";
import { field } from "../../../parts/controls.js";
import { ask } from "../../../parts/dialogs.js";
import { Problem } from "../../../problem.js";
import { change } from "../change.js";

const say = (...sentences) => h("p", {}, sentences.filter(Boolean).join(" "));
const whatIsServed = ({ name, served }) => `Version ${served} of ${name} is served.`;

const setAlias = (name, alias, version, query) =>
  call(route("models", name, "aliases", alias), { method: "PUT", json: { version }, query });
const remove = (parts, query) => call(route("models", ...parts), { method: "DELETE", query });

function need(condition, otherwise) {
  if (!condition) throw new Problem("not_now", otherwise);
}

const needVersion = ({ name, numbers }, version) =>
  need(numbers.includes(version), `Version ${version} of ${name} was deleted meanwhile.`);

export function servingVerb({ served }, version) {
  if (version === served) return "Pin";
  return version > served ? "Promote" : "Roll back";
}

export const servingPhrase = (state, version) =>
  `${servingVerb(state, version)}${version < state.served ? " to" : ""} version ${version}`;

export const serve = (shown, version) =>
  change(shown, (state) => {
    needVersion(state, version);
    const [{ name, served }, verb] = [state, servingVerb(state, version)];
    return {
      title: `${servingPhrase(state, version)} of ${name}?`,
      body: say(
        `Requests that name no version will get version ${version}, whatever is trained later.`,
        served !== version && `Now they get version ${served}.`,
      ),
      verb,
      perform: (query) => setAlias(name, "default", version, query),
      report: whatIsServed,
    };
  });

export const unpin = (shown) =>
  change(shown, ({ name, numbers, pinned }) => {
    need(pinned, `No version of ${name} is pinned any more.`);
    return {
      title: `Serve the newest version of ${name}?`,
      body: say(
        `Version ${pinned} is pinned.`,
        `The newest will be served: now version ${numbers.at(-1)}, and then each one that is trained.`,
      ),
      verb: "Unpin",
      perform: (query) => remove([name, "aliases", "default"], query),
      report: whatIsServed,
    };
  });

export function addAlias(shown, version) {
  const input = h("input", {
    required: true,
    pattern: "[a-z][a-z0-9_\\-]{0,63}",
    title: "A lower-case letter, then letters, digits, dashes or underscores.",
    placeholder: "staging",
    autocapitalize: "none",
  });
  return change(shown, (state) => {
    needVersion(state, version);
    const taken = state.aliases.map(([alias, named]) => `${alias} (version ${named})`).join(", ");
    const moves = taken && ` One that exists is moved: ${taken}.`;
    return {
      title: `Give version ${version} of ${state.name} an alias`,
      body: field("Alias", input, `A request reaches it with ?version=ALIAS.${moves}`),
      verb: "Set the alias",
      perform: (query) => setAlias(state.name, input.value, version, query),
      report: () => `The alias ${input.value} names version ${version} of ${state.name}.`,
    };
  });
}

export const deleteAlias = (shown, alias) =>
  change(shown, ({ name, aliases }) => {
    const version = new Map(aliases).get(alias);
    need(version, `The alias ${alias} of ${name} was removed meanwhile.`);
    return {
      title: `Remove the alias ${alias} of ${name}?`,
      body: say(`Requests that name it get version ${version} now, and will fail.`),
      verb: "Remove",
      destroys: true,
      perform: () => remove([name, "aliases", alias]),
      report: () => `The alias ${alias} of ${name} is removed.`,
    };
  });

export const deleteVersion = (shown, version) =>
  change(shown, (state) => {
    needVersion(state, version);
    const { name, numbers, aliases, pinned, served } = state;
    const subject = `Version ${version} of ${name}`;
    need(version !== pinned, `${subject} is pinned. Serve another version, or unpin it, first.`);
    need(!aliases.some(([, named]) => named === version), `${subject} has an alias. Remove that first.`);
    const isFinal = numbers.length === 1;
    return {
      title: `Delete version ${version} of ${name}?`,
      body: say(
        isFinal && "It is the only version, so the model goes with it.",
        !isFinal && version === served && `It is being served, and version ${numbers.at(-2)} will take its place.`,
        "This can't be undone.",
      ),
      verb: "Delete",
      destroys: true,
      isFinal,
      perform: (query) => remove([name, "versions", version], query),
      report: (after) => `${subject} is deleted.${after.served ? ` Version ${after.served} is served.` : ""}`,
    };
  });

export const deleteModel = (shown) =>
  change(shown, ({ name, numbers }) => {
    need(numbers.length > 0, `The model ${name} was deleted meanwhile.`);
    return {
      title: `Delete ${name}?`,
      body: say(`This deletes ${count(numbers.length, "version")}, and can't be undone.`),
      verb: "Delete",
      destroys: true,
      isFinal: true,
      perform: () => remove([name]),
      report: () => `The model ${name} is deleted.`,
    };
  });

export async function exportVersion(chosen, format) {
  const { model: name, version } = chosen;
  const caution = say("A blend may hold training rows. Share its file only with those who may see the data.");
  if (isBlend(chosen) && !(await ask(`Export version ${version} of ${name}?`, caution, "Export"))) return;
  const response = await send(route("models", name, "versions", version, "export"), { query: { format }, accept: "*/*" });
  saveFile(await response.blob(), `${name}-${version}.${format}`);
}
