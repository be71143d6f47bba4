// Fields, buttons and dialogs.

import { html, render, useId, useMemo, useRef, useState, useStateFor } from "../view.js";
import { explain, failure, toast } from "./layout.js";

/**
 * `control(attributes)` draws the field's control. `option` is the API's option that it sets, to which messages point,
 * and `code` shows that name where the label is another. A `fault` stops the form.
 */
export function Field({ label, hint, option, code, fault, isQuiet, control }) {
  const id = useId();
  const ref = (element) => element?.setCustomValidity(fault || "");
  const note = fault && !isQuiet ? html`<span class="fault">${fault}</span>` : hint;
  return html`<div class="field" data-option=${option} data-title=${option && label}>
    <span><label for=${id}>${label}</label>${code && html` <code class="muted">${option}</code>`}</span>
    ${control({ id, ref, "aria-describedby": note ? `${id}-note` : null })}
    ${note && html`<small id="${id}-note">${note}</small>`}
  </div>`;
}

/** A field for text. `onValue` is told of each key, and `onDone` of the finished text. `rule(text)` gives its fault. */
export function Entry({ label, hint, option, code, value, onValue, onDone, rule, tag = "input", ...attributes }) {
  const [text, setText] = useStateFor(value ?? "", [value]);
  function onInput({ target }) {
    setText(target.value);
    onValue?.(target.value);
  }
  const control = (given) =>
    html`<${tag} autocomplete="off" spellcheck=${false} ...${given} ...${attributes}
      value=${text} onInput=${onInput} onChange=${({ target }) => onDone?.(target.value)} />`;
  return html`<${Field} ...${{ label, hint, option, code, control }} fault=${rule?.(text)} isQuiet=${text === ""} />`;
}

export const named = (names) => names.map((name) => [name, String(name)]);

/** `options` are [value, text]. */
export function Select({ options, value, onValue, control, ...attributes }) {
  // A spectrum has thousands of columns to choose from.
  const items = useMemo(
    () => options.map(([one, text]) => html`<option value=${String(one ?? "")}>${text}</option>`),
    [options],
  );
  const onChange = ({ target }) => onValue?.(options[target.selectedIndex][0]);
  return html`<select ...${control} ...${attributes} value=${String(value ?? "")} onChange=${onChange}>
    ${items}
  </select>`;
}

export function Choice({ label, hint, option, code, fault, children, ...select }) {
  const control = (given) => html`<${Select} control=${given} ...${select} />${children}`;
  return html`<${Field} ...${{ label, hint, option, code, fault, control }} isQuiet=${!select.value} />`;
}

/** A few exclusive choices, side by side. They are radio buttons, so the arrow keys move between them. */
export function Segments({ label, options, value, onValue }) {
  const name = useId();
  const segment = ([one, text]) =>
    html`<label class="check">
      <input type="radio" name=${name} checked=${one === value} onChange=${() => onValue(one)} />${text}
    </label>`;
  return html`<div class="choices row" role="radiogroup" aria-label=${label}>${options.map(segment)}</div>`;
}

/** Gives whether a task is running, and the function that runs one. A second is dropped meanwhile. */
export function useBusy(onError = (error) => toast(explain(error), true)) {
  const [isBusy, setBusy] = useState(false);
  const running = useRef(false);
  async function run(task) {
    if (running.current) return;
    setBusy((running.current = true));
    try {
      await task();
    } catch (error) {
      onError(error);
    }
    setBusy((running.current = false));
  }
  return [isBusy || null, run];
}

/**
 * A button, whose task may take a while or fail.
 * It is not disabled meanwhile, which would take the keyboard's focus.
 */
export function Button({ task, ...attributes }) {
  const [isBusy, run] = useBusy();
  return html`<button type="button" aria-busy=${isBusy} onClick=${() => run(task)} ...${attributes} />`;
}

/** `task` gets the values of the fields that have a name. Its failure is shown until the next try. */
export function Form({ task, children }) {
  const [trouble, setTrouble] = useState(null);
  const [isBusy, run] = useBusy(setTrouble);
  function onSubmit(event) {
    event.preventDefault();
    setTrouble(null);
    run(() => task?.(Object.fromEntries(new FormData(event.target))));
  }
  return html`<form class="stack" aria-busy=${isBusy} onSubmit=${onSubmit}>
    ${children}${trouble && failure(trouble)}
  </form>`;
}

export const removable = (text, task, label = `Remove: ${text}`) =>
  html`<span class="badge accent"><bdi>${text}</bdi><${Button} aria-label=${label} task=${task}>×<//></span>`;

/**
 * Resolves to the values of the body's named fields if the user agrees, and else to null. Leaving the page is a no.
 * Where agreeing destroys something, the keyboard starts on Cancel.
 */
export function ask(title, body, verb, { destroys = false } = {}) {
  const dialog = Object.assign(document.createElement("dialog"), { ariaLabel: title, className: "card" });
  const { promise, resolve } = Promise.withResolvers();
  const cancel = () => close(null);
  function close(answer) {
    removeEventListener("hashchange", cancel);
    dialog.close();
    dialog.remove();
    resolve(answer);
  }
  const content = html`<${Form} task=${close}>
    <h2>${title}</h2>
    ${body}
    <div class="row end">
      <button type="button" autofocus=${destroys} onClick=${cancel}>Cancel</button>
      <button class=${destroys ? "primary bad" : "primary"}>${verb}</button>
    </div>
  <//>`;
  render(content, dialog);
  addEventListener("hashchange", cancel);
  dialog.addEventListener("close", cancel);
  document.body.appendChild(dialog).showModal();
  return promise;
}

export const askToDestroy = (title, text, verb) => ask(title, html`<p>${text}</p>`, verb, { destroys: true });
