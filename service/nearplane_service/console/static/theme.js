// Light or dark: the system's choice, unless the user has picked the other.

import { h } from "./dom.js";
import { remembered } from "./storage.js";

const chosen = remembered("localStorage", "nearplane-theme");
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

const system = () => (systemIsDark.matches ? "dark" : "light");
const current = () => chosen.get() ?? system();
const other = () => (current() === "dark" ? "light" : "dark");

export function startTheme(button) {
  const apply = () => {
    document.documentElement.style.colorScheme = current();
    button.textContent = other() === "dark" ? "Dark theme" : "Light theme";
    dispatchEvent(new Event("themechange"));
  };
  button.addEventListener("click", () => {
    chosen.set(other() === system() ? null : other());
    apply();
  });
  systemIsDark.addEventListener("change", apply);
  apply();
}

/** A colour of the style sheet as rgb(), for the plots, which can't read a CSS variable. */
export function themeColor(name) {
  const probe = document.body.appendChild(h("span", { style: { color: `var(--${name})` } }));
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
