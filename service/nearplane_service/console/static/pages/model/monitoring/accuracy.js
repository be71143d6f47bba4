// The labels that came later: sending them, the accuracy that they show, and learning from them.

import { call, route } from "../../../api.js";
import { fill, h } from "../../../dom.js";
import { count, percent, whole } from "../../../format.js";
import { jobLink } from "../../../links.js";
import { fateOfServed } from "../../../parts/compatibility.js";
import { action, dropZone } from "../../../parts/controls.js";
import { card, folded, table } from "../../../parts/layout.js";
import { headline } from "../../../parts/scores.js";
import { slot, warnings, withCode } from "../../../parts/states.js";
import { confusionPlot } from "../../../plots/confusion.js";
import { accuracyPlot } from "../../../plots/timeline.js";
import { submitter } from "../../train/submit.js";
import { change } from "../change.js";

// A training whose answer was lost must be asked for in the same words, even from a page that was drawn again.
const attempts = new Map();

function versionTable(live, versions) {
  const expected = (number) => versions.find(({ version }) => version === number);
  const columns = [
    { title: "Version", cell: ({ version }) => String(version) },
    { title: "Labels", numeric: true, cell: ({ rows }) => whole(rows) },
    { title: "Live accuracy", numeric: true, cell: ({ accuracy }) => h("b", {}, percent(accuracy)) },
    { title: "95% interval", numeric: true, cell: (one) => one.accuracy_interval?.map(percent).join(" to ") ?? "–" },
    { title: "Balanced", numeric: true, cell: (one) => percent(one.balanced_accuracy) },
    {
      title: "At training",
      cell: ({ version }) => (expected(version) ? headline(expected(version)) : "since deleted"),
    },
  ];
  return table("Live scores by version", columns, live.versions.toReversed());
}

/** A version that kept its rows grows by the labelled ones. For any other, they are stored. */
function learning({ model, state, version }, since, labelled) {
  const outcome = h("div.stack");
  const store = () => call(route("datasets"), { json: { feedback: model.name, since } });

  async function save() {
    const { id, rows, warnings: found } = await store();
    const text = `The data set has ${count(rows, "row")}. In a command, name it as \`dataset:${id}\`.`;
    fill(outcome, warnings(found), h("p.notice.good", { role: "status" }, withCode(text)));
  }

  async function perform(query) {
    const asked = JSON.stringify([model.name, version.version, since, labelled]);
    if (!attempts.has(asked)) attempts.set(asked, { dataset: (await store()).id, ...submitter() });
    const { dataset, submit, isUnanswered } = attempts.get(asked);
    try {
      const job = await submit(model.name, { dataset, extend: String(version.version) }, query);
      location.hash = `${jobLink(job.id)}?open`;
    } finally {
      // A job has a copy of its own.
      if (!isUnanswered()) {
        attempts.delete(asked);
        call(route("datasets", dataset), { method: "DELETE" }).catch(() => {});
      }
    }
  }

  const extend = () =>
    change(state, ({ name, served, pinned }) => {
      const text = `A new version learns the rows of version ${version.version}, and this period's labelled rows.`;
      return {
        title: `Train ${name} with the labelled rows?`,
        body: h("p", {}, `${text} ${fateOfServed(served, pinned)}`),
        verb: "Train",
        perform,
        report: () => `The training of ${name} has begun.`,
      };
    });

  const grow = version.dataset ? action("button.primary", "Train with these rows", extend) : null;
  return [h("div.row", {}, grow, action("button", "Store as a data set", save)), outcome];
}

export function accuracyCard(context, since, span, signal) {
  const path = route("models", context.model.name, "feedback");
  const [scores, receipt] = [slot(signal), slot(signal)];

  async function describe(signal) {
    const live = await call(path, { query: { since }, signal });
    if (live.rows === 0)
      return [warnings(live.warnings), h("p.placeholder", {}, "None of these rows has a label yet.")];
    return [
      warnings(live.warnings),
      accuracyPlot(live.days, span),
      versionTable(live, context.versions),
      folded("Confusion matrix", confusionPlot(live.confusion)),
      learning(context, since, live.rows),
    ];
  }

  function send(files) {
    receipt.load(async (signal) => {
      const { accepted, warnings: found } = await call(path, { form: { file: files }, signal });
      scores.load(describe);
      return [h("p", { role: "status" }, `Took ${count(accepted, "label")}.`), warnings(found)];
    }, "Sending the labels…");
  }

  scores.load(describe);
  const hint = `A table with the predictions' “id”, and the true class as “${context.version.label ?? "label"}”.`;
  const text = "The answers that were served, against the labels that came later, by the day of the prediction.";
  return card(
    { title: "Live accuracy", text },
    scores.element,
    dropZone("Drop labels here", hint, send),
    receipt.element,
  );
}
