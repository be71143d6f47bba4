// Fields, choices and buttons.

import { h, newId } from "../dom.js";
import { explain, toast } from "./states.js";

export function field(label, control, hint = null) {
  control.id ||= newId();
  const note = hint && h("small", { id: newId() }, hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", {}, h("label", { for: control.id }, label), control, note);
}

/** `options` are [value, text]. */
export function select(options, chosen = null, attributes = {}) {
  const option = ([value, text]) => h("option", { value: String(value), selected: value === chosen }, text);
  return h("select", attributes, options.map(option));
}

/** A few exclusive choices, side by side. They are radio buttons, so the arrow keys move between them. */
export function segments(label, options, chosen, onChoice) {
  const name = newId();
  const option = ([value, text]) => {
    const input = h("input", { type: "radio", name, checked: value === chosen, onchange: () => onChoice(value) });
    return h("label", {}, input, h("span", {}, text));
  };
  return h("div.segments", { role: "radiogroup", "aria-label": label }, options.map(option));
}

/** Run one task at a time for a control. It is not disabled meanwhile, since that would take the keyboard's focus. */
export async function occupy(control, task, onError = (error) => toast(explain(error), true)) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  try {
    await task();
  } catch (error) {
    if (error.name !== "AbortError") onError(error);
  } finally {
    control.ariaBusy = null;
  }
}

/** A button for a task that may take a while, or fail. */
export function action(tag, text, task, attributes = {}) {
  const button = h(tag, { type: "button", ...attributes, onclick: () => occupy(button, task) }, text);
  return button;
}

export function form(tag, onSubmit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit();
  };
  return h(tag, { onsubmit }, children);
}

function fileInput(onFile, attributes = {}) {
  const input = h("input.unseen", { type: "file", ...attributes });
  input.addEventListener("change", () => {
    const [file] = input.files;
    // Or choosing the same file again, once it is mended, would do nothing.
    input.value = "";
    if (file) onFile(file);
  });
  return input;
}

export const fileButton = (text, onFile, attributes) => h("label.button", {}, text, fileInput(onFile, attributes));

/** Let an element take a dropped file. */
export function takeDrops(element, onFile) {
  element.addEventListener("dragover", () => element.classList.add("over"));
  element.addEventListener("dragleave", () => element.classList.remove("over"));
  element.addEventListener("drop", ({ dataTransfer: { files } }) => {
    element.classList.remove("over");
    if (files.length > 1) toast("Drop one file at a time.", true);
    else if (files.length === 1) onFile(files[0]);
  });
  return element;
}

export function dropZone(text, hint, onFile) {
  const title = h("strong", {}, text, ", or ", h("u", {}, "choose one"));
  return takeDrops(h("label.drop", {}, title, h("span", {}, hint), fileInput(onFile)), onFile);
}
