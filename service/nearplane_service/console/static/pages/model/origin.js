// What a version was made from, and what its owner says of it.

import { call, route } from "../../api.js";
import { fill, h } from "../../dom.js";
import { count, moment, whole } from "../../format.js";
import { jobLink } from "../../links.js";
import { field, form, occupy } from "../../parts/controls.js";
import { card, facts, folded, table } from "../../parts/layout.js";
import { failed } from "../../parts/states.js";
import { Problem } from "../../problem.js";

const MOST_NAMED = 20;

const name = (text) => h("bdi", {}, text);

function names(some) {
  const rest = some.length - MOST_NAMED;
  return [some.slice(0, MOST_NAMED).map((one, at) => [at > 0 && ", ", name(one)]), rest > 0 && ` and ${whole(rest)} more`];
}

function source({ file, dataset, reading, rows }) {
  const from = file === null ? (dataset ? "a data set" : "JSON") : name(file);
  return [from, reading?.sheet ? [", sheet ", name(reading.sheet)] : null, ` · ${count(rows, "row")}`];
}

function provenance(made) {
  if (!made) return [["Data", "Its file, group and weight were not recorded."]];
  const beside = "given beside the rows";
  const group = made.groups && [made.group === null ? beside : name(made.group), ` · ${count(made.groups, "group")}`];
  const held = made.validation;
  return [
    ["Data", [made.extends !== null && `The rows of version ${made.extends}, and `, source(made)]],
    made.like !== null && ["Choices", `Those of version ${made.like}, unless given`],
    ["Group", group ?? "None: each row counted as a sample of its own"],
    (made.weighted || made.weight !== null) && ["Weight", made.weight === null ? beside : name(made.weight)],
    made.ignored.length > 0 && ["Ignored", names(made.ignored)],
    made.unused.length > 0 && ["Unused", names(made.unused)],
    held && ["Validation data", source(held)],
    held && ["Its SHA-256", h("code", {}, held.hash)],
  ];
}

export function originCard(version) {
  const unused = version.features.filter(({ used }) => !used).length;
  const holds = ({ categories }) =>
    categories ? (categories.length ? count(categories.length, "category", "categories") : "anything") : "numbers";
  const columns = [
    { title: "Feature", cell: (feature) => name(feature.name) },
    { title: "Holds", cell: holds },
    unused > 0 && { title: "Effect", cell: ({ used }) => (used ? "" : "none") },
  ];
  const job = version.job && [", by job ", h("a", { href: jobLink(version.job) }, version.job.slice(0, 8))];
  const libraries = Object.entries(version.libraries).map((pair) => pair.join(" "));
  return card(
    { title: "Origin" },
    facts([
      ["Created", [moment(version.created_at), job]],
      ["Aliases", version.aliases.join(", ") || "–"],
      ["Data's SHA-256", h("code", {}, version.data_hash)],
      version.label !== null && ["Label", name(version.label)],
      ...provenance(version.provenance),
      version.dataset && ["Rows kept", ["as data set ", h("code", {}, version.dataset)]],
      ["Libraries", libraries.join(", ")],
    ]),
    folded(
      count(version.features.length, "feature") + (unused ? `, ${whole(unused)} without effect` : ""),
      table("Features", columns, version.features, { tall: true }),
    ),
  );
}

function parseTag(line) {
  const [key, ...value] = line.split("=");
  if (!key.trim()) throw new Problem("invalid_request", "A tag needs a name before its equals sign.");
  return [key.trim(), value.join("=").trim()];
}

export function notesCard(version) {
  const body = h("div.stack");
  const edit = h("button.small", { type: "button", "aria-label": "Edit the notes", onclick: showForm }, "Edit");

  function show() {
    const tags = Object.entries(version.tags).map(([key, value]) => [name(key), name(value)]);
    const pairs = version.description ? [["Description", name(version.description)], ...tags] : tags;
    fill(body, pairs.length > 0 ? facts(pairs) : h("p.muted", {}, "It has no description and no tags."));
    edit.hidden = false;
  }

  function showForm() {
    const lines = Object.entries(version.tags).map((pair) => pair.join("="));
    const description = h("textarea", { rows: 3, maxlength: 5000 }, version.description ?? "");
    const tags = h("textarea", { rows: 3 }, lines.join("\n"));
    const [save, problem, before] = [h("button.primary", {}, "Save"), h("div"), tags.value];
    const close = () => (show(), edit.focus());
    async function send() {
      const json = { description: description.value.trim() || null };
      // Lines can't spell every tag that the API takes, so untouched ones are not sent.
      if (tags.value !== before)
        json.tags = Object.fromEntries(tags.value.split("\n").filter((line) => line.trim()).map(parseTag));
      const path = route("models", version.model, "versions", version.version);
      Object.assign(version, await call(path, { method: "PATCH", json }));
      close();
    }
    const submit = () => occupy(save, send, (error) => fill(problem, failed(error)));
    const buttons = h("div.row", {}, save, h("button", { type: "button", onclick: close }, "Cancel"));
    const fields = [field("Description", description), field("Tags", tags, "One a line, as site=north.")];
    fill(body, form("form.stack", submit, fields, problem, buttons));
    edit.hidden = true;
    description.focus();
  }

  show();
  return card({ title: "Notes", tools: edit }, body);
}
