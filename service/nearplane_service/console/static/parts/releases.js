// The changes to what a model serves. Each asks first, since programs may depend on it and others change it too.

import { call, listAll, route, send, tolerate } from "../api.js";
import { count, join, modelLink } from "../format.js";
import { html, refresh } from "../view.js";
import { Entry, ask, useBusy } from "./controls.js";
import { fileInput } from "./files.js";
import { Problem, explain, notice, toast } from "./layout.js";

const NAME_RULE = "Up to 64 lower-case letters, digits, dots, dashes and underscores.";

export function nameForFile(fileName) {
  const stem = fileName.replace(/(\.\w+)?(\.(gz|bz2|xz|zip))?$/, "");
  const plain = stem.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return (
    plain
      .replace(/[^a-z0-9._]+/g, "-")
      .replace(/^[._-]+|-+$/g, "")
      .slice(0, 64) || "model"
  );
}

export function NameEntry(attributes) {
  const rule = (text) => !/^[a-z0-9][a-z0-9._-]{0,63}$/.test(text) && `${NAME_RULE} Try “${nameForFile(`${text}.x`)}”.`;
  return html`<${Entry} label="Model name" hint=${NAME_RULE} autocapitalize="none" rule=${rule} ...${attributes} />`;
}

/** What a new version does to the one that is served. */
export function fateOfServed(served, isPinned) {
  if (isPinned) return `Version ${served} is pinned, and stays served.`;
  return served
    ? `It replaces version ${served} as the served one, unless it is plainly worse.`
    : "None is served now.";
}

export const isIncompatible = (error) => error.code === "incompatible_version";

function askToBreak(name, refusal, verb, remedy = null) {
  const body = html`<p>${explain(refusal)}.</p>${remedy && html`<p>${remedy}</p>`}`;
  return ask(`Break the programs that call ${name}?`, body, `${verb} anyway`, { destroys: true });
}

/** `add(query)` sends a new version. Resolves to its answer, or to null if the user draws back. */
export async function addMindingCallers(name, verb, add) {
  const here = location.href;
  try {
    return await add({ compatible: true });
  } catch (error) {
    if (!isIncompatible(error)) throw error;
    const remedy = "To leave them as they are, choose another name, or first pin the served version under Versions.";
    return location.href === here && (await askToBreak(name, error, verb, remedy)) ? add({}) : null;
  }
}

/** All that a question may rest on. It comes from one list, so its parts agree. `free` versions are not held. */
export function stateOf(versions) {
  const numbers = versions.map(({ version }) => version);
  const free = versions.filter(({ held }) => !held).map(({ version }) => version);
  const aliases = versions.flatMap(({ version, aliases: names }) => names.map((alias) => [alias, version]));
  const pinned = new Map(aliases).get("default");
  return { numbers, free, aliases, pinned, served: pinned ?? free.at(-1) };
}

/** A model that is gone has no versions. */
export async function fetchState(name) {
  return stateOf((await listAll(route("models", name, "versions")).catch(tolerate("unknown_model"))) ?? []);
}

export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/**
 * `plan(state)` gives {title, body, verb, destroys, isFinal, perform(query, values), report(state)}, or throws why it
 * can't be done. With no title, there is nothing to ask. A final change leaves no model.
 * The user agrees to one state of the model, and is asked again if that has passed. Leaving the page ends it all.
 */
export async function change(name, plan) {
  const here = location.href;
  let [agreed, values, compatible] = [null, null, true];
  for (;;) {
    const state = await fetchState(name);
    if (location.href !== here) return;
    if (!isSame(state, agreed)) refresh();
    const { title, body, verb, destroys, isFinal, perform, report } = plan(state);
    if (title && !isSame(state, agreed)) {
      const news = agreed && notice("The model was changed meanwhile, so nothing was done yet.", "warn");
      values = await ask(title, [news, body], verb, { destroys });
      if (!values) return;
      [agreed, compatible] = [state, true];
      continue;
    }
    let answer;
    try {
      answer = await perform({ compatible }, values);
    } catch (error) {
      if (!isIncompatible(error)) throw error;
      if (location.href !== here || !(await askToBreak(name, error, verb))) return;
      compatible = false;
      continue;
    }
    toast(report(isFinal ? null : await fetchState(name), answer));
    if (location.href !== here) return;
    return isFinal ? location.replace("#/models") : refresh();
  }
}

export const say = (...sentences) => html`<p>${join(sentences, " ")}</p>`;
const whatIsServed =
  (name) =>
  ({ served }) =>
    served ? `Version ${served} of ${name} is served.` : `No version of ${name} is served.`;
const remove = (parts, query) => send(route("models", ...parts), { method: "DELETE", query });
const setAlias = (name, alias, version, query) =>
  call(route("models", name, "aliases", alias), { method: "PUT", json: { version }, query });

function need(condition, otherwise) {
  if (!condition) throw new Problem(otherwise);
}

const needVersion = (name, { numbers }, version) =>
  need(numbers.includes(version), `Version ${version} of ${name} was deleted meanwhile.`);

export function servingVerb(served, version) {
  if (version === served) return "Pin";
  return version < served ? "Roll back" : "Promote";
}

export const servingPhrase = (served, version) =>
  `${servingVerb(served, version)}${version < served ? " to" : ""} version ${version}`;

export const serve = (name, version) =>
  change(name, (state) => {
    needVersion(name, state, version);
    const { served, free } = state;
    return {
      title: `${servingPhrase(served, version)} of ${name}?`,
      body: say(
        !free.includes(version) && `Version ${version} is held, and its page says why.`,
        `Requests that name no version will get version ${version}, whatever is trained later.`,
        served && served !== version && `Now they get version ${served}.`,
      ),
      verb: servingVerb(served, version),
      perform: (query) => setAlias(name, "default", version, query),
      report: whatIsServed(name),
    };
  });

export const unpin = (name) =>
  change(name, ({ free, pinned }) => {
    need(pinned, `No version of ${name} is pinned any more.`);
    return {
      title: `Serve the newest version of ${name}?`,
      body: say(
        `Version ${pinned} is pinned.`,
        `The newest that is not held will be served: now version ${free.at(-1)}, and then each one that is trained.`,
      ),
      verb: "Unpin",
      perform: (query) => remove([name, "aliases", "default"], query),
      report: whatIsServed(name),
    };
  });

export async function addAlias(name, version) {
  const rule = (text) =>
    !/^[a-z][a-z0-9_-]{0,63}$/.test(text) && "Write a lower-case letter, then letters, digits, dashes or underscores.";
  const entry = html`<${Entry} label="Alias" name="alias" placeholder="staging" autocapitalize="none" rule=${rule}
    hint="A request reaches it with ?version=ALIAS." />`;
  const { alias } = (await ask(`Give version ${version} of ${name} an alias`, entry, "Set the alias")) ?? {};
  if (!alias) return;
  if (alias === "default") return serve(name, version);
  return change(name, ({ aliases }) => {
    const before = new Map(aliases).get(alias);
    return {
      title: before && `Move the alias ${alias} of ${name}?`,
      body: say(`Requests that name it get version ${before} now, and will get version ${version}.`),
      verb: "Move",
      perform: (query) => setAlias(name, alias, version, query),
      report: () => `The alias ${alias} names version ${version} of ${name}.`,
    };
  });
}

export const deleteAlias = (name, alias) =>
  change(name, ({ aliases }) => {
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

export const deleteVersion = (name, version) =>
  change(name, (state) => {
    needVersion(name, state, version);
    const { numbers, free, aliases, pinned, served } = state;
    const subject = `Version ${version} of ${name}`;
    need(version !== pinned, `${subject} is pinned. Serve another version, or unpin it, first.`);
    need(!aliases.some(([, named]) => named === version), `${subject} has an alias. Remove that first.`);
    const [isFinal, successor] = [numbers.length === 1, free.length > 1 ? `version ${free.at(-2)}` : "no other"];
    return {
      title: `Delete version ${version} of ${name}?`,
      body: say(
        isFinal && "It is the only version, so the model goes with it.",
        !isFinal && version === served && `It is being served, and ${successor} will take its place.`,
        "This can't be undone.",
      ),
      verb: "Delete",
      destroys: true,
      isFinal,
      perform: (query) => remove([name, "versions", version], query),
      report: (after) => join([`${subject} is deleted.`, after && whatIsServed(name)(after)], " "),
    };
  });

export const deleteModel = (name) =>
  change(name, ({ numbers }) => {
    need(numbers.length > 0, `The model ${name} was deleted meanwhile.`);
    function report(_, { headers }) {
      const { datasets, results } = JSON.parse(headers.get("Nearplane-Remains") ?? "{}");
      const remains = join(
        [datasets && count(datasets, "data set"), results && count(results, "scoring result")],
        " and ",
      );
      return join([`The model ${name} is deleted.`, remains && `Still stored: ${remains}.`], " ");
    }
    return {
      title: `Delete ${name}?`,
      body: html`
        ${say(`This deletes ${count(numbers.length, "version")} and the prediction log, and can't be undone.`)}
        <label class="check">
          <input type="checkbox" name="purge" value="true" />Also delete its kept rows and scoring results
        </label>`,
      verb: "Delete",
      destroys: true,
      isFinal: true,
      perform: (_, { purge }) => remove([name], { purge }),
      report,
    };
  });

/** Changes a version's notes or policy, unless someone else has changed them since the page was drawn. */
export async function annotate(shown, json) {
  const path = route("models", shown.model, "versions", shown.version);
  const notesOf = ({ description, tags, policy }) => [description, tags, policy];
  try {
    const now = await send(path);
    need(
      isSame(notesOf(await now.json()), notesOf(shown)),
      "Someone else has changed this version, and the page now shows that. To go on even so, try again.",
    );
    await call(path, { method: "PATCH", json, headers: { "If-Match": now.headers.get("ETag") } });
  } finally {
    refresh();
  }
}

async function importVersion(file, suggested) {
  const entry = html`<${NameEntry} name="model"
    value=${suggested ?? nameForFile(file.name.replace(/-\d+(?=\.npz$)/, ""))} />`;
  const { model } = (await ask(`Import ${file.name}`, entry, "Import")) ?? {};
  if (!model) return;
  function report(_, { version }) {
    location.hash = modelLink(model, "overview", version);
    return `Imported as version ${version} of ${model}.`;
  }
  return change(model, ({ numbers, served, pinned }) => ({
    title: numbers.length > 0 && `Add a version to ${model}?`,
    body: say(`The model ${model} exists, and gets a new version.`, fateOfServed(served, pinned)),
    verb: "Add the version",
    perform: (query) => call(route("models", model, "versions"), { form: { file }, query }),
    report,
  }));
}

export function ImportButton({ name }) {
  const [isBusy, run] = useBusy();
  const input = fileInput(([file]) => run(() => importVersion(file, name)), { accept: ".npz" });
  return html`<label class="button" aria-busy=${isBusy}>Import${input}</label>`;
}
