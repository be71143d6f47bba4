// From a file to a job. The form outlives a visit, so that the same file can be trained again in another way.

import { call, route } from "../api.js";
import { fill, h } from "../dom.js";
import { jobLink } from "../links.js";
import { nameFiles } from "../parts/controls.js";
import { pageHead } from "../parts/layout.js";
import { nameForFile } from "../parts/model-name.js";
import { choicesForm } from "./train/choices.js";
import { startFrom } from "./train/earlier.js";
import { loadMethods } from "./train/method.js";
import { sourceCard } from "./train/source.js";
import { upload } from "./train/upload.js";

let draft = null;

export async function trainPage({ query, signal }) {
  const [name, like] = [query.get("name"), query.get("like")];
  const earlier = name && like ? await call(route("models", name, "versions", like), { signal }) : null;
  // One model's file must not wait under another's name, where a click would train it and serve it.
  if (!draft?.suits(name, earlier)) {
    const methods = await loadMethods(signal);
    draft?.close();
    draft = newDraft(methods);
  }
  draft.resume(earlier ? startFrom(earlier) : name === null ? {} : { name });
  const head = earlier
    ? pageHead(`Train a new version of ${name}`, `The choices begin as those of version ${earlier.version}.`)
    : pageHead("Train a model", "One row a sample, and one column that names its class.");
  return [head, draft.content];
}

function newDraft(methods) {
  const place = h("div");
  // `base` is what the address gives every file to start from, and `start` what the present one starts from.
  let [base, start, choices, fileName, shape] = [{}, null, null, null, null];

  const data = upload(follow);
  const isNew = (earlier) => Boolean(earlier) && earlier.created_at !== base.earlier?.created_at;

  function follow(isReading) {
    if (data.dataset && start) begin(JSON.stringify([fileName, data.dataset.columns.map(({ name }) => name)]));
    if (!start) choices.follow(isReading);
  }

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
    suits(name, earlier) {
      if (name === null) return base.name === undefined;
      const holdsItsFile = data.dataset !== null && data.dataset.id === earlier?.provenance?.dataset;
      return name === choices?.name() && (!isNew(earlier) || holdsItsFile);
    },
    /** Another version's choices replace those on the page, for the file that it was trained on. */
    resume(given) {
      if (choices && isNew(given.earlier)) {
        [start, shape] = [given, null];
        follow(false);
      }
      base = given;
      choices?.refresh();
    },
    close() {
      data.close();
      choices?.close();
    },
  };
}
