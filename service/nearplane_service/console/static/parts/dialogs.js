// A question that must be answered before anything else.

import { h, newId } from "../dom.js";

/**
 * Resolves to whether the user agreed. Leaving the page, as by Back, is a no.
 * Where agreeing destroys something, the keyboard starts on Cancel.
 */
export function ask(title, body, verb, { destroys = false } = {}) {
  const heading = h("h2", { id: newId() }, title);
  const cancel = h("button", { type: "button", autofocus: destroys, onclick: () => dialog.close() }, "Cancel");
  const agree = h(destroys ? "button.destroy" : "button.primary", { value: "yes" }, verb);
  const content = h("form.stack", { method: "dialog" }, heading, body, h("div.row.end", {}, cancel, agree));
  const dialog = h("dialog", { "aria-labelledby": heading.id }, content);
  document.body.appendChild(dialog).showModal();
  const leave = () => dialog.close();
  addEventListener("hashchange", leave);
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      removeEventListener("hashchange", leave);
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
