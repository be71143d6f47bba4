// What is shown besides the content: nothing yet, waiting, a failure, warnings.

import { fill, h } from "../dom.js";
import { count, sentence } from "../format.js";
import { Problem } from "../problem.js";
import { inPageWords } from "../wording.js";

export const loading = (text = "Loading…") => h("p.loading", { role: "status" }, text);

export function empty(heading, text, ...actions) {
  return h("div.empty", {}, heading, h("p", {}, text), actions.length > 0 && h("div.row", {}, actions));
}

/** The service's messages put a name in backticks. */
export const withCode = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

const message = (text) => withCode(sentence(inPageWords(text)));

export function explain(error) {
  if (!(error instanceof Problem)) console.error(error);
  return message(error.message);
}

export const failed = (error) => h("p.notice.bad", { role: "alert" }, explain(error));

const SHOWN_WARNINGS = 3;

export function warnings(items) {
  if (items.length === 0) return null;
  const list = (some) =>
    h(
      "ul",
      {},
      some.map(({ detail }) => h("li", {}, message(detail))),
    );
  const rest = items.slice(SHOWN_WARNINGS);
  return h(
    "div.notice.warn",
    {},
    list(items.slice(0, SHOWN_WARNINGS)),
    rest.length > 0 && h("details", {}, h("summary", {}, count(rest.length, "more warning")), list(rest)),
  );
}

/** A place for content that takes a while. `load` and `clear` drop whatever an earlier call is still waiting for. */
export function slot(pageSignal) {
  const element = h("div.stack");
  let attempt = new AbortController();
  async function load(make, text) {
    attempt.abort();
    attempt = new AbortController();
    const signal = AbortSignal.any([attempt.signal, pageSignal]);
    const slow = setTimeout(() => signal.aborted || fill(element, loading(text)), element.firstChild ? 300 : 0);
    try {
      const content = await make(signal);
      if (!signal.aborted) fill(element, content);
    } catch (error) {
      if (!signal.aborted) fill(element, failed(error));
    }
    clearTimeout(slow);
  }
  function clear() {
    attempt.abort();
    fill(element);
  }
  return { element, load, clear };
}

export function later(signal, make) {
  const { element, load } = slot(signal);
  load(make);
  return element;
}

let toastTimer;

export function toast(content, isBad = false) {
  const place = document.getElementById("toast");
  fill(place, h(isBad ? "p.bad" : "p", {}, content));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(place), isBad ? 12_000 : 4000);
}
