// A model's versions: compare them, choose the one that is served, export and delete them.

import { fill, h } from "../../dom.js";
import { moment } from "../../format.js";
import { modelLink } from "../../links.js";
import { action } from "../../parts/controls.js";
import { importButton } from "../../parts/import.js";
import { badge, card, table } from "../../parts/layout.js";
import { headline } from "../../parts/scores.js";
import { comparison } from "./comparison.js";
import {
  addAlias,
  deleteAlias,
  deleteModel,
  deleteVersion,
  exportVersion,
  serve,
  servingVerb,
  unpin,
} from "./releases.js";

const FIRST_COMPARED = 3;

function aliasBadges(model, version) {
  const removable = (alias) => {
    const remove = action("button", "×", () => deleteAlias(model, alias), {
      "aria-label": `Remove the alias ${alias}`,
    });
    return badge([alias, remove]);
  };
  const served =
    version.version === model.serving_version &&
    badge(version.aliases.includes("default") ? "served, pinned" : "served", "good");
  return [served, version.aliases.filter((alias) => alias !== "default").map(removable)];
}

function actions(model, version) {
  const button = (tag, verb, task) =>
    action(tag, verb, () => task(model, version), { "aria-label": `${verb}: version ${version.version}` });
  const isPinned = version.aliases.includes("default");
  return h(
    "div.row.tight.end",
    {},
    isPinned ? button("button.small", "Unpin", unpin) : button("button.small", servingVerb(model, version), serve),
    button("button.small.quiet", "Alias", addAlias),
    button("button.small.quiet", "Export", exportVersion),
    button("button.small.quiet.danger", "Delete", deleteVersion),
  );
}

export function versionsTab({ model, versions }) {
  const newestFirst = versions.toReversed();
  const compared = new Set([
    ...newestFirst.slice(0, FIRST_COMPARED),
    ...versions.filter((one) => one.version === model.serving_version),
  ]);
  const sideBySide = h("div.comparison");
  const compare = () =>
    fill(
      sideBySide,
      comparison(
        versions.filter((one) => compared.has(one)),
        model,
      ),
    );

  function tick(version) {
    const onchange = () => {
      if (!compared.delete(version)) compared.add(version);
      compare();
    };
    return h("input", {
      type: "checkbox",
      checked: compared.has(version),
      "aria-label": `Compare version ${version.version}`,
      onchange,
    });
  }

  const link = ({ version }) => h("a.name", { href: modelLink(model.name, "overview", version) }, `Version ${version}`);
  const columns = [
    {
      title: "Version",
      isLong: true,
      cell: (version) => h("div.row.tight", {}, tick(version), link(version), aliasBadges(model, version)),
    },
    { title: "Score", cell: headline },
    { title: "Method", cell: (version) => version.method },
    { title: "Created", cell: (version) => moment(version.created_at) },
    { title: h("span.unseen", {}, "Actions"), isLong: true, cell: (version) => actions(model, version) },
  ];
  const text =
    "default" in model.aliases
      ? `Version ${model.serving_version} is pinned by the alias default, so training changes nothing that is served.`
      : "The newest version is served. Pin one, and training no longer changes what is served.";
  const list = h("div.stacking", {}, table("Versions", columns, newestFirst, { step: 50 }));
  compare();
  return [
    card({ title: "Versions", text, tools: importButton(model.name) }, list),
    card({ title: "Side by side", text: "The ticked versions. Rows in which they differ are shaded." }, sideBySide),
    card({
      title: "Delete the model",
      text: "Every version goes, its jobs are cancelled, and its endpoint stops answering.",
      tools: action("button.danger", "Delete the model", () => deleteModel(model)),
    }),
  ];
}
