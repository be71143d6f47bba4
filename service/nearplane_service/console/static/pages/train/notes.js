// A version's description and tags.

import { h } from "../../dom.js";
import { field, foldedFields } from "../../parts/controls.js";

const TAG_RULE = "Such as site=north; batch=12";

export function notesChooser() {
  const description = h("input", { maxlength: 5000, autocomplete: "off" });
  const tags = h("input", { autocomplete: "off", spellcheck: "false", oninput: check });
  const pairs = () => tags.value.match(/[^;\s][^;]*/g)?.map((tag) => /^([^=]+)=(.*)$/.exec(tag)?.slice(1)) ?? [];
  function check() {
    tags.setCustomValidity(pairs().every(Boolean) ? "" : `Give each tag a name and a value. ${TAG_RULE}`);
  }
  const fields = h("div.fields.wide", {}, field("Description", description), field("Tags", tags, TAG_RULE));
  return {
    element: foldedFields("Description and tags", fields).element,
    values: () => ({
      description: description.value.trim() || undefined,
      tags: Object.fromEntries(pairs().map((pair) => pair.map((text) => text.trim()))),
    }),
  };
}
