// The service's key: asked for when a request is refused, and kept for this tab alone.

import { h } from "./dom.js";
import { field } from "./parts/controls.js";
import { ask } from "./parts/dialogs.js";
import { remembered } from "./storage.js";

const key = remembered("sessionStorage", "nearplane-key");
const forget = document.getElementById("forget-key");
let asking = null;

forget.hidden = key.get() === null;
forget.addEventListener("click", () => {
  key.set(null);
  location.reload();
});

export const currentKey = key.get;

const REASONS = {
  key_required: "This service needs a key: its NEARPLANE_API_KEY, or its NEARPLANE_READ_KEY to look and classify.",
  wrong_key: "That is not one of this service's keys.",
  read_only_key: "This key may only read and classify. To change anything, enter the API key.",
};

export const isKeyProblem = (code) => Object.hasOwn(REASONS, code);

/** Only once the service has known it, so that a slip of the finger doesn't replace a key that works. */
export function keepKey(known) {
  key.set(known);
  forget.hidden = false;
}

/** Resolves to the key that was entered, or null. Requests that are refused together share one dialog. */
export function askForKey(code) {
  asking ??= prompt(REASONS[code]).finally(() => (asking = null));
  return asking;
}

async function prompt(reason) {
  const input = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
    title: "Printable ASCII, without spaces",
  });
  const body = [h("p", {}, reason), field("Key", input, "It is kept in this tab, until the tab is closed.")];
  return (await ask("Enter the key", body, "Continue")) ? input.value.trim() : null;
}
