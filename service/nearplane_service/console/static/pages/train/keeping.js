// Whether the rows are kept, and whether they join those that an earlier version kept.

import { fill, h } from "../../dom.js";
import { count } from "../../format.js";
import { field, select } from "../../parts/controls.js";

const ALONE = [
  ["drop", "Train on them, and keep none"],
  ["keep", "Train on them, and keep them"],
];
const HINT = "Kept rows stay as a data set, to which a later version can add.";

export function keepingChooser(onChange) {
  const element = h("div");
  let [choice, offered] = [null, undefined];

  return {
    element,
    /** `earlier` is the version that is followed, if any. Its own file is not offered to it again. */
    offer(earlier, dataset) {
      const kept = earlier?.dataset && earlier.provenance.dataset !== dataset.id ? earlier : null;
      if (kept === offered) return;
      offered = kept;
      // Nothing is preselected, since a new file may hold the earlier rows too, or may not.
      const options = kept
        ? [["", "Choose"], ["extend", `Add them to the ${count(kept.rows, "row")} of version ${kept.version}`], ...ALONE]
        : ALONE;
      choice = select(options, earlier?.dataset && !kept ? "keep" : null, { required: true, onchange: onChange });
      fill(element, field("This file's rows", choice, HINT));
    },
    isExtending: () => choice.value === "extend",
    values: () => (choice.value === "keep" ? { keep_data: true } : {}),
  };
}
