// From a file to a job. The form outlives a visit, so that the same file can be trained again in another way.

import { fill, h } from "../dom.js";
import { jobLink } from "../links.js";
import { nameFiles } from "../parts/controls.js";
import { pageHead } from "../parts/layout.js";
import { nameForFile } from "../parts/model-name.js";
import { choicesForm } from "./train/choices.js";
import { loadMethods } from "./train/method.js";
import { sourceCard } from "./train/source.js";
import { upload } from "./train/upload.js";

let draft = null;

export async function trainPage({ query, signal }) {
  const name = query.get("name");
  // One model's file must not wait under another's name, where a click would train it and serve it.
  if (!draft?.suits(name)) {
    const methods = await loadMethods(signal);
    draft?.close();
    draft = newDraft(methods);
  }
  draft.resume(name === null ? {} : { name });
  return [pageHead("Train a model", "One row a sample, and one column that names its class."), draft.content];
}

function newDraft(methods) {
  const place = h("div");
  // `base` is what the address gives every file to start from, and `start` what the present one starts from.
  let [base, start, choices, fileName, shape] = [{}, null, null, null, null];

  const data = upload((isReading) => {
    if (data.dataset && start) begin(JSON.stringify([fileName, data.dataset.columns.map(({ name }) => name)]));
    if (!start) choices.follow(isReading);
  });

  /** Only the same file, such as after mending a cell, keeps the choices. */
  function begin(found) {
    if (found !== shape) {
      choices?.close();
      const name = nameForFile(data.dataset.filename);
      choices = choicesForm(methods, data, { name, ...start }, (job) => (location.hash = `${jobLink(job.id)}?open`));
    }
    [start, shape] = [null, found];
    fill(place, choices.element);
  }

  function choose(files, preset) {
    const options = nameFiles(files) === fileName ? data.options() : (base.reading ?? {});
    choices?.follow(true);
    fill(place);
    [fileName, start] = [nameFiles(files), { ...base, ...preset }];
    return data.open(files, options);
  }

  return {
    content: [sourceCard(data, choose), place],
    suits: (name) => (name === null ? base.name === undefined : name === choices?.name()),
    resume(given) {
      base = given;
      choices?.refresh();
    },
    close() {
      data.close();
      choices?.close();
    },
  };
}
