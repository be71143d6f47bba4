// How a change is made to a model, which others may be changing too. No question or report rests on what a page shows.

import { listAll, route } from "../../api.js";
import { h } from "../../dom.js";
import { refresh } from "../../links.js";
import { askToBreak, isIncompatible } from "../../parts/compatibility.js";
import { ask } from "../../parts/dialogs.js";
import { toast } from "../../parts/states.js";

/** All that a question may rest on. It comes from one list, so its parts agree. */
export function stateOf(name, versions) {
  const numbers = versions.map(({ version }) => version);
  const aliases = versions.flatMap(({ version, aliases }) => aliases.map((alias) => [alias, version]));
  const [, pinned] = aliases.find(([alias]) => alias === "default") ?? [];
  return { name, numbers, aliases, pinned, served: pinned ?? numbers.at(-1) };
}

/** A model that is gone has no versions. */
async function fetchState(name) {
  const versions = listAll(route("models", name, "versions"));
  return stateOf(name, await versions.catch((error) => (error.code === "unknown_model" ? [] : Promise.reject(error))));
}

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** Looks whenever the user returns to the window. A failure is of no consequence: every change looks again. */
export function whenOutdated(shown, signal, react) {
  async function look() {
    if (!isSame(shown, await fetchState(shown.name).catch(() => shown)) && !signal.aborted) react();
  }
  addEventListener("focus", look, { signal });
}

/**
 * `plan(state)` gives {title, body, verb, destroys, isFinal, perform(query), report(state)}, or throws why it can't
 * be done. A final change leaves no model.
 * The user agrees to one state of the model, and is asked again if that has passed. Leaving the page ends it all.
 */
export async function change(shown, plan) {
  const here = location.href;
  let [agreed, compatible] = [null, true];
  for (;;) {
    const state = await fetchState(shown.name);
    if (location.href !== here) return;
    if (!isSame(state, shown)) refresh();
    shown = state;
    const { title, body, verb, destroys, isFinal, perform, report } = plan(state);
    if (!isSame(state, agreed)) {
      const news = agreed && h("p.notice.warn", {}, "The model was changed meanwhile, so nothing was done yet.");
      if (!(await ask(title, [news, body], verb, { destroys }))) return;
      [agreed, compatible] = [state, true];
      continue;
    }
    try {
      await perform({ compatible });
    } catch (error) {
      if (!isIncompatible(error)) throw error;
      if (location.href !== here || !(await askToBreak(state.name, error, verb))) return;
      compatible = false;
      continue;
    }
    const after = isFinal ? stateOf(state.name, []) : await fetchState(state.name);
    toast(report(after));
    if (location.href !== here) return;
    if (after.numbers.length === 0) history.replaceState(null, "", "#/models");
    return refresh();
  }
}
