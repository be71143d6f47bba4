// A model's name.

import { h } from "../dom.js";

export const NAME_RULE = "Lower-case letters, digits, dots, dashes and underscores.";

export function nameInput(value = "") {
  const rule = { pattern: "[a-z0-9][a-z0-9._\\-]{0,63}", title: NAME_RULE };
  return h("input", {
    value,
    required: true,
    autocapitalize: "none",
    autocomplete: "off",
    spellcheck: "false",
    ...rule,
  });
}

export function nameForFile(fileName) {
  const stem = fileName
    .replace(/(\.\w+)?(\.(gz|bz2|xz|zip))?$/, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase();
  return (
    stem
      .replace(/[^a-z0-9._]+/g, "-")
      .replace(/^[._-]+|-+$/g, "")
      .slice(0, 64) || "model"
  );
}
