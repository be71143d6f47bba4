// The changes to what a model serves. Each asks first, since programs may depend on it and others change it too.

import { call, listAll, route, send } from "../api.js";
import { count, jobLink, join, modelLink, parseTags } from "../format.js";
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

/** The fields of a version's notes. `onNotes` is told of each key. */
export function NotesFields({ description, tags, onNotes }) {
  const rule = (text) => !parseTags(text).every(Boolean) && "A tag needs a name, an equals sign and a value.";
  return html`<div class="fields wide">
    <${Entry} tag="textarea" label="Description" name="description" rows="3" maxlength="5000" value=${description}
      onValue=${(text) => onNotes?.({ description: text })} />
    <${Entry} tag="textarea" label="Tags" name="tags" rows="3" hint="One a line, as site=north." rule=${rule}
      value=${tags} onValue=${(text) => onNotes?.({ tags: text })} />
  </div>`;
}

export const isIncompatible = (error) => error.code === "incompatible_version";

/** All that a question may rest on. It comes from one list, so its parts agree. `free` versions are not held. */
export function stateOf(versions) {
  const numbers = versions.map(({ version }) => version);
  const free = versions.filter(({ held }) => !held).map(({ version }) => version);
  const aliases = versions.flatMap(({ version, aliases: names }) => names.map((alias) => [alias, version]));
  const pinned = new Map(aliases).get("default");
  return { numbers, free, aliases, pinned, served: pinned ?? free.at(-1) };
}

/** A model that does not exist has no versions. A browser would log asking for them as an error. */
export async function fetchState(name) {
  const exists = (await listAll(route("models"))).some((model) => model.name === name);
  return stateOf(exists ? await listAll(route("models", name, "versions")) : []);
}

export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/**
 * `plan(state)` gives {title, body, verb, destroys, isFinal, remedy, perform(query, values), report(state, answer)},
 * or throws why it can't be done. With no title, there is nothing to ask. A final change leaves no model.
 * The user agrees to one state of the model, and is asked again if that has passed. Leaving the page ends it all.
 */
async function change(name, plan) {
  const here = location.href;
  let [agreed, values, compatible] = [null, null, true];
  for (;;) {
    const state = await fetchState(name);
    if (location.href !== here) return;
    if (!isSame(state, agreed)) refresh();
    const { title, body, verb, destroys, isFinal, remedy, perform, report } = plan(state);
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
      const harm = [html`<p>${explain(error)}.</p>`, remedy && say(remedy)];
      const question = `Break the programs that call ${name}?`;
      if (location.href !== here || !(await ask(question, harm, `${verb} anyway`, { destroys: true }))) return;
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

function planDeletion(name, { numbers }) {
  need(numbers.length > 0, `The model ${name} was deleted meanwhile.`);
  function report(_, { headers }) {
    const { datasets, results } = JSON.parse(headers.get("Nearplane-Remains"));
    const remains = [datasets && count(datasets, "data set"), results && count(results, "scoring result")];
    return `The model ${name} is deleted.${datasets || results ? ` Still stored: ${join(remains, " and ")}.` : ""}`;
  }
  const versions = numbers.length === 1 ? "its only version" : `its ${count(numbers.length, "version")}`;
  return {
    title: `Delete the model ${name}?`,
    body: html`
      <p>This deletes ${versions} and its prediction log, cancels its jobs, and can't be undone.</p>
      <p>Its audit stays. So do its kept rows and scoring results, unless you delete them too.</p>
      <label class="check">
        <input type="checkbox" name="purge" value="true" />Also delete its kept rows and scoring results
      </label>`,
    verb: "Delete",
    destroys: true,
    isFinal: true,
    perform: (_, { purge }) => remove([name], { purge }),
    report,
  };
}

export const deleteModel = (name) => change(name, (state) => planDeletion(name, state));

export const deleteVersion = (name, version) =>
  change(name, (state) => {
    needVersion(name, state, version);
    const { numbers, free, aliases, pinned, served } = state;
    const subject = `Version ${version} of ${name}`;
    need(version !== pinned, `${subject} is pinned. Serve another version, or unpin it, first.`);
    need(!aliases.some(([, named]) => named === version), `${subject} has an alias. Remove that first.`);
    if (numbers.length === 1) return planDeletion(name, state);
    const successor = free.length > 1 ? `version ${free.at(-2)}` : "no other";
    return {
      title: `Delete version ${version} of ${name}?`,
      body: say(
        version === served && `It is being served, and ${successor} will take its place.`,
        "This can't be undone.",
      ),
      verb: "Delete",
      destroys: true,
      perform: (query) => remove([name, "versions", version], query),
      report: (after) => `${subject} is deleted. ${whatIsServed(name)(after)}`,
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

function fateOfServed({ served, pinned }) {
  if (pinned) return `Version ${pinned} is pinned, and stays served.`;
  return served
    ? `It replaces version ${served} as the served one, unless it is plainly worse.`
    : "None is served now.";
}

/** The one way to a new version, which asks first if the model exists. One that `isHeld` can break no caller. */
const addVersion = (name, { verb, about, isHeld, perform, report }) =>
  change(name, (state) => ({
    title: state.numbers.length > 0 && `Add a version to ${name}?`,
    body: say(about ?? `The model ${name} exists, and gets a new version.`, !isHeld && fateOfServed(state)),
    verb,
    remedy: "To leave them as they are, choose another name, or first pin the served version under Versions.",
    perform: (query) => perform(isHeld ? {} : query),
    report,
  }));

/** By job, the same request without `compatible`. A change may show only as the job ends, too late to ask first. */
export const insistence = new Map();

/** A version is made by the job that `submit(query)` gives, whose page is opened. */
export function startJob(name, submit, plan) {
  async function perform(query) {
    const { id } = await submit(query);
    if (query.compatible) insistence.set(id, () => perform({}));
    location.hash = `${jobLink(id)}?open`;
  }
  return addVersion(name, { ...plan, perform, report: () => `The job for ${name} has begun.` });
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
  const perform = (query) => call(route("models", model, "versions"), { form: { file }, query });
  return addVersion(model, { verb: "Import", perform, report });
}

export function ImportButton({ name }) {
  const [isBusy, run] = useBusy();
  const input = fileInput(([file]) => run(() => importVersion(file, name)), { accept: ".npz" });
  return html`<label class="button" aria-busy=${isBusy}>Import${input}</label>`;
}
