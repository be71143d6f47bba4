// The way to a version's validation report.

import { address, route, send } from "../../api.js";
import { h, saveFile } from "../../dom.js";
import { currentKey } from "../../key.js";
import { occupy } from "../../parts/controls.js";

/** A link can't send a key, so where one is needed the page is fetched and saved instead. */
export function reportLink({ model, version }) {
  const path = route("models", model, "versions", version, "report");
  async function save() {
    const response = await send(path, { accept: "text/html" });
    saveFile(await response.blob(), `${model}-${version}.html`);
  }
  function onclick(event) {
    if (currentKey() === null) return;
    event.preventDefault();
    occupy(link, save);
  }
  const link = h("a.button", { href: address(path), target: "_blank", onclick }, "Validation report");
  return link;
}
