// Headings, cards and tables, and what stands in for them: waiting, a failure, warnings.

import { count, sentence, whole } from "../format.js";
import { html, refresh, render, useLayoutEffect, useRef, useState } from "../view.js";

const head = (heading, text, tools) =>
  html`<div class="row apart">
    <div class="grow">${heading}${text && html`<p class="muted">${text}</p>`}</div>
    ${tools && html`<div class="row">${tools}</div>`}
  </div>`;

export function PageHead({ title, text, children }) {
  useLayoutEffect(() => void (document.title = `${title} · Nearplane`), [title]);
  return html`<header>${head(html`<h1>${title}</h1>`, text, children)}</header>`;
}

export const Card = ({ title, text, tools, children, ...attributes }) =>
  html`<section class="card stack" aria-label=${title} ...${attributes}>
    ${head(html`<h2>${title}</h2>`, text, tools)}${children}
  </section>`;

/** A browser can't point at a faulty field that is folded away, so that unfolds it. */
export const Folded = ({ title, summary, children, ...attributes }) =>
  html`<details oninvalidCapture=${(event) => (event.currentTarget.open = true)} ...${attributes}>
    <summary><span>${title}</span> <span class="muted">${summary}</span></summary>
    <div class="stack">${children}</div>
  </details>`;

export const badge = (text, tone = "") => html`<span class="badge ${tone}">${text}</span>`;
export const notice = (content, tone = "") => html`<p class="notice ${tone}" role="status">${content}</p>`;
export const placeholder = (text) => html`<p class="placeholder" role="status">${text}</p>`;
export const unseen = (text) => html`<span class="unseen">${text}</span>`;

/** A user's text, kept from reordering the words around it. */
export const isolated = (text) => html`<bdi>${text}</bdi>`;

/** `pairs` are [term, value]. */
export const facts = (pairs) =>
  html`<dl class="facts">${pairs.filter(Boolean).map(([term, value]) => html`<dt>${term}</dt><dd>${value}</dd>`)}</dl>`;

/**
 * A column is {title, cell(item, index), kind}, of the kind `number`, or `long` for a line of its own on a phone.
 * Rows are drawn `step` at a time, so that any number can be given. Its `look` names classes of content.css.
 */
export function Table({ label, columns: offered, items, step = 200, look = "", isMarked }) {
  const [shown, setShown] = useState(step);
  const columns = offered.filter(Boolean);
  const row = (item, at) =>
    html`<tr class=${isMarked?.(item) ? "marked" : null}>
      ${columns.map(({ kind, cell }) => html`<td class=${kind}>${cell(item, at)}</td>`)}
    </tr>`;
  const more = html`<button type="button" class="small" onClick=${() => setShown(shown + step)}>
    Show more (${whole(items.length - shown)} left)
  </button>`;
  return html`<div class="scroll ${look}" role="group" aria-label=${label} tabindex="0">
    <table>
      <thead><tr>${columns.map(({ kind, title }) => html`<th scope="col" class=${kind}>${title}</th>`)}</tr></thead>
      <tbody>${items.slice(0, shown).map(row)}</tbody>
    </table>
    ${items.length > shown && more}
  </div>`;
}

/** The way through a list that the service gives in pages. `onCursor` gets null for the first. */
export const pager = (cursor, next, onCursor) =>
  html`<div class="row end">
    ${cursor && html`<button onClick=${() => onCursor(null)}>Newest</button>`}
    ${next && html`<button onClick=${() => onCursor(next)}>Older</button>`}
  </div>`;

/** An error whose `detail` is fit to show. One from the service has a `code`, a `status`, and perhaps an `option`. */
export class Problem extends Error {
  constructor(detail, fields = {}) {
    super(detail);
    Object.assign(this, { detail, ...fields });
  }
}

/** The service's texts put a name in backticks. */
export const withCode = (text) =>
  text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? html`<code>${part}</code>` : part));

export function explain(error) {
  if (error.detail === undefined) console.error(error);
  return withCode(sentence(error.detail ?? error.message));
}

/** A problem or a warning in the service's words, and the way to the nearest field for its option. */
function Message({ about, isUrgent }) {
  const place = useRef();
  const [field, setField] = useState(null);
  useLayoutEffect(() => {
    const selector = `[data-option~="${about.option}"]`;
    const found = place.current.closest(`:has(${selector})`)?.querySelector(selector);
    setField(found);
    if (isUrgent) found?.closest("details")?.setAttribute("open", "");
  }, [about]);
  function go() {
    field.closest("details")?.setAttribute("open", "");
    field.querySelector("input:enabled, select").focus();
  }
  const way =
    field && html`. <button type="button" class="small" onClick=${go}>Go to “${field.dataset.title}”</button>`;
  return html`<span ref=${place}>${explain(about)}${way}</span>`;
}

export const failure = (error) => html`<p class="notice bad" role="alert"><${Message} about=${error} isUrgent /></p>`;

const SHOWN_WARNINGS = 3;

export function warnings(items) {
  const list = (some) => html`<ul>${some.map((item) => html`<li><${Message} about=${item} /></li>`)}</ul>`;
  const rest = items.slice(SHOWN_WARNINGS);
  const more =
    rest.length > 0 && html`<details><summary>${count(rest.length, "more warning")}</summary>${list(rest)}</details>`;
  return items.length > 0 && html`<div class="notice warn">${list(items.slice(0, SHOWN_WARNINGS))}${more}</div>`;
}

/** A part of a version may not have been recorded, or may be beyond the user's key. Neither is a failure. */
const ABSENCES = ["not_recorded", "read_only_key"];

/** What `draw` makes of an answer. One that is about to be replaced is dimmed, and keeps its place meanwhile. */
export function answered({ value, error, isStale }, draw, waiting = "Loading…") {
  if (ABSENCES.includes(error?.code)) return placeholder(explain(error));
  const content = error ? failure(error) : value === undefined ? placeholder(waiting) : draw(value);
  return html`<div class="stack" aria-busy=${isStale || null}>${content}</div>`;
}

export function PageFailure({ error }) {
  const isAbsent = error.status === 404;
  const models = html`<a class="button" href="#/models">See the models</a>`;
  return html`<${PageHead} title=${isAbsent ? "Not found" : "This page could not be loaded"} text=${explain(error)}>
    ${isAbsent ? models : html`<button onClick=${refresh}>Try again</button>`}
  <//>`;
}

/** The same for a whole page, which stays as it is until the next has come. */
export function answeredPage({ value, error }, draw) {
  if (error) return html`<${PageFailure} error=${error} />`;
  return value === undefined ? placeholder("Loading…") : draw(value);
}

let toastTimer;

export function toast(content, isBad = false) {
  const place = document.getElementById("toast");
  render(html`<p class="notice ${isBad ? "bad" : "accent"}">${content}</p>`, place);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => render(null, place), isBad ? 12_000 : 4000);
}
