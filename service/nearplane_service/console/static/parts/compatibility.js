// Asking before a version with other features or classes takes the place of one that programs call.

import { h } from "../dom.js";
import { ask } from "./dialogs.js";
import { explain } from "./states.js";

/** What a new version does to the one that is served. */
export const fateOfServed = (served, isPinned) =>
  isPinned ? `Version ${served} is pinned, and stays served.` : `It replaces version ${served} as the served one.`;

export const isIncompatible = (error) => error.code === "incompatible_version";

/** Resolves to whether the user wants the change in spite of the service's refusal. */
export function askToBreak(name, refusal, verb, remedy = null) {
  const body = [h("p", {}, explain(refusal), "."), remedy && h("p", {}, remedy)];
  return ask(`Break the programs that call ${name}?`, body, `${verb} anyway`, { destroys: true });
}

/** `add(query)` sends a new version. Resolves to its answer, or to null if the user draws back. */
export async function addMindingCallers(name, verb, add) {
  const here = location.href;
  try {
    return await add({ compatible: true });
  } catch (error) {
    if (!isIncompatible(error)) throw error;
    const remedy = "To leave them as they are, choose another name, or first pin the served version under Versions.";
    return location.href === here && (await askToBreak(name, error, verb, remedy)) ? add({}) : null;
  }
}
