// Fields, choices and buttons.

import { fill, h, newId } from "../dom.js";
import { count } from "../format.js";
import { badge, folded } from "./layout.js";
import { explain, toast } from "./states.js";

const MOST_FILES = 1000;

export function field(label, control, hint = null) {
  control.id ||= newId();
  const note = hint && h("small", { id: newId() }, hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", {}, h("label", { for: control.id }, label), control, note);
}

/** Fields that are folded away. Its summary names each one that is set, so that none takes effect unseen. */
export function foldedFields(title, ...content) {
  const summary = h("span.muted");
  const element = folded([h("span", {}, title), " ", summary], content);
  function summarise() {
    const set = [...element.querySelectorAll(".field > :is(input, select)")].filter(({ value }) => value !== "");
    const describe = (one) => `${one.previousSibling.textContent}: ${one.selectedOptions?.[0].text ?? one.value}`;
    fill(summary, set.map(describe).join(" · "));
  }
  element.addEventListener("input", summarise);
  element.addEventListener("change", summarise);
  summarise();
  return { element, summarise };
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

function fileInput(onFiles, attributes = {}) {
  const input = h("input.unseen", { type: "file", ...attributes });
  input.addEventListener("change", () => {
    const files = [...input.files];
    // Or choosing the same file again, once it is mended, would do nothing.
    input.value = "";
    if (files.length > 0) onFiles(files);
  });
  return input;
}

export const fileButton = (text, onFiles, attributes) => h("label.button", {}, text, fileInput(onFiles, attributes));

export const nameFiles = (files) => (files.length === 1 ? files[0].name : count(files.length, "file"));

/** The files at or below a dropped entry, each named by its path, which tells the service its folder. */
async function filesOf(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [new File([file], entry.fullPath.slice(1))];
  }
  const [reader, entries] = [entry.createReader(), []];
  // Each call gives only some of them.
  for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length > 0; )
    entries.push(...some.filter(({ name }) => !name.startsWith(".")));
  entries.sort((first, second) => first.name.localeCompare(second.name, "en", { numeric: true }));
  return (await Promise.all(entries.map(filesOf))).flat();
}

/** Let an element take dropped files and folders. */
export function takeDrops(element, onFiles) {
  element.addEventListener("dragover", () => element.classList.add("over"));
  element.addEventListener("dragleave", () => element.classList.remove("over"));
  element.addEventListener("drop", async (event) => {
    element.classList.remove("over");
    // Of targets within one another, the innermost takes it.
    if (event.defaultPrevented) return;
    event.preventDefault();
    const dropped = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
    const found = dropped.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesOf(entry) : item.getAsFile();
    });
    const files = (await Promise.all(found).catch(() => [])).flat();
    if (files.length > MOST_FILES) toast(`Put more than ${count(MOST_FILES, "file")} into a zip, and drop that.`, true);
    else if (files.length > 0) onFiles(files);
    else if (dropped.length > 0) toast("The folder is empty, or can't be read.", true);
  });
  return element;
}

/** A field that takes files, chosen or dropped, and names them. `onChange` gets null when they are removed. */
export function fileField(label, hint, onChange, attributes = {}) {
  const [input, chosen] = [fileInput(choose, attributes), h("div.row.tight")];
  const element = takeDrops(field(label, input, hint), choose);
  input.after(h("div.slot", {}, h("label", { for: input.id }, "Drop a file here, or ", h("u", {}, "choose one")), chosen));
  function show(files) {
    const remove = () => (input.focus(), choose(null));
    fill(chosen, files && removable(nameFiles(files), remove));
  }
  function choose(files) {
    show(files);
    onChange(files);
  }
  return { element, clear: () => show(null) };
}

export function removable(text, onclick) {
  const remove = h("button", { type: "button", "aria-label": `Remove: ${text}`, onclick }, "×");
  return badge([h("bdi", {}, text), remove], "accent");
}

export function dropZone(text, hint, onFiles) {
  const title = h("strong", {}, text, ", or ", h("u", {}, "choose one or several"));
  return takeDrops(h("label.drop", {}, title, h("span", {}, hint), fileInput(onFiles, { multiple: true })), onFiles);
}
