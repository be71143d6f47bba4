// A request as a line for a POSIX shell.

import { h } from "../dom.js";
import { currentKey } from "../key.js";
import { action } from "./controls.js";
import { card } from "./layout.js";
import { toast } from "./states.js";

/** Within single quotes a shell expands nothing. A quote itself is put between two such strings. */
const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** The key stays out of the line, which ends up in histories and chats. */
const start = (url) => `curl ${quote(url)}${currentKey() ? ' -H "Authorization: Bearer $NEARPLANE_API_KEY"' : ""}`;

export const curlForJson = (url, body) =>
  `${start(url)} -H 'Content-Type: application/json' -d ${quote(JSON.stringify(body))}`;

/** curl reads commas and semicolons in a file's name as its own syntax, unless the name is in double quotes. */
export function curlForFiles(url, fileNames, output) {
  const parts = fileNames.map((name) => `-F ${quote(`file=@"${name.replace(/["\\]/g, "\\$&")}"`)}`);
  return `${start(url)} ${parts.join(" ")} -H 'Accept: text/csv' -o ${quote(output)}`;
}

export function curlCard(line, hint = "") {
  const code = h("pre", { tabindex: 0 }, line);
  async function copy() {
    getSelection().selectAllChildren(code);
    // Without HTTPS or loopback, a browser has only the older way.
    if (navigator.clipboard) await navigator.clipboard.writeText(line);
    else if (!document.execCommand("copy")) return toast("The line is selected. Copy it with the keyboard.");
    toast("Copied.");
  }
  const text = `${hint} ${currentKey() ? "Set NEARPLANE_API_KEY to your key first." : ""}`.trim();
  return card({ title: "The same from a terminal", text, tools: action("button.small", "Copy", copy) }, code);
}
