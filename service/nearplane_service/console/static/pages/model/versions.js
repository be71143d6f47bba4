// A model's versions: compare them, choose the one that is served, export and delete them.

import { fill, h } from "../../dom.js";
import { moment } from "../../format.js";
import { modelLink } from "../../links.js";
import { action } from "../../parts/controls.js";
import { importButton } from "../../parts/import.js";
import { badge, card, table } from "../../parts/layout.js";
import { headline } from "../../parts/scores.js";
import {
  addAlias,
  deleteAlias,
  deleteModel,
  deleteVersion,
  exportVersion,
  serve,
  servingVerb,
  unpin,
} from "./versions/releases.js";
import { dataNames, sideBySide } from "./versions/side-by-side.js";
import { trialCard } from "./versions/trial.js";

const FIRST_COMPARED = 3;

function aliasBadges(state, version) {
  const removable = (alias) => {
    const remove = action("button", "×", () => deleteAlias(state, alias), {
      "aria-label": `Remove the alias ${alias}`,
    });
    return badge([alias, remove]);
  };
  const served = version.version === state.served && badge(state.pinned ? "served, pinned" : "served", "good");
  return [served, version.aliases.filter((alias) => alias !== "default").map(removable)];
}

function actions(state, chosen) {
  const { version } = chosen;
  const button = (tag, verb, task) =>
    action(tag, verb, () => task(state, version), { "aria-label": `${verb}: version ${version}` });
  const isPinned = version === state.pinned;
  return h(
    "div.row.tight.end",
    {},
    isPinned ? button("button.small", "Unpin", unpin) : button("button.small", servingVerb(state, version), serve),
    button("button.small.quiet", "Alias", addAlias),
    button("button.small.quiet", "Export", () => exportVersion(chosen, "npz")),
    button("button.small.quiet", "ONNX", () => exportVersion(chosen, "onnx")),
    button("button.small.quiet.danger", "Delete", deleteVersion),
  );
}

export function versionsTab({ model, versions, state, signal }) {
  const nameData = dataNames(versions);
  const newestFirst = versions.toReversed();
  const compared = new Set([
    ...newestFirst.slice(0, FIRST_COMPARED),
    ...versions.filter((one) => one.version === state.served),
  ]);
  const comparison = h("div.comparison.labelled.stack");
  const ticked = () => versions.filter((one) => compared.has(one));
  const compare = () => fill(comparison, sideBySide(ticked(), state.served, nameData));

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
      cell: (version) => h("div.row.tight", {}, tick(version), link(version), aliasBadges(state, version)),
    },
    { title: "Score", cell: (version) => headline(version, nameData) },
    { title: "Method", cell: (version) => version.method },
    { title: "Created", cell: (version) => moment(version.created_at) },
    { title: h("span.unseen", {}, "Actions"), isLong: true, cell: (version) => actions(state, version) },
  ];
  const text = state.pinned
    ? `Version ${state.pinned} is pinned by the alias default, so training changes nothing that is served.`
    : "The newest version is served. Pin one, and training no longer changes what is served.";
  const list = h("div.stacking", {}, table("Versions", columns, newestFirst, { step: 50 }));
  compare();
  return [
    card({ title: "Versions", text, tools: importButton(model.name) }, list),
    card({ title: "Side by side", text: "The ticked versions. Settings in which they differ are shaded." }, comparison),
    trialCard(state, versions, signal),
    card({
      title: "Delete the model",
      text: "Every version goes, its jobs are cancelled, and its endpoint stops answering.",
      tools: action("button.danger", "Delete the model", () => deleteModel(state)),
    }),
  ];
}
