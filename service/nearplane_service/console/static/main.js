// Shows the page that the address names.

import { fill, h } from "./dom.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { modelPage } from "./pages/model.js";
import { modelsPage } from "./pages/models.js";
import { trainPage } from "./pages/train.js";
import { empty, explain, loading } from "./parts/states.js";
import { Problem } from "./problem.js";
import { startTheme } from "./theme.js";

const main = document.getElementById("page");
let visit = new AbortController();
let isFirst = true;

/** A page takes the query and a signal that fires when it is left, and gives its content. */
function choosePage([section, name, tab], context) {
  if (section === "models") return name ? modelPage(name, tab || "overview", context) : modelsPage(context);
  if (section === "jobs") return name ? jobPage(name, context) : jobsPage(context);
  if (section === "train") return trainPage(context);
  throw new Problem("not_found", "The console has no page at this address.", 404);
}

function failure(error) {
  const isAbsent = error.status === 404;
  const action = isAbsent
    ? h("a.button", { href: "#/models" }, "See the models")
    : h("button", { onclick: () => show() }, "Try again");
  return empty(h("h1", {}, isAbsent ? "Not found" : "This page could not be loaded"), explain(error), action);
}

async function show({ inPlace = false } = {}) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const address = new URL(`console:/${location.hash.replace(/^#\/*/, "") || "models"}`);
  const path = address.pathname.split("/").slice(1);
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent = link.hash === `#/${path[0]}` ? "page" : null;
  }

  const focused = document.activeElement?.id;
  main.ariaBusy = "true";
  const slow = setTimeout(() => signal.aborted || inPlace || fill(main, loading()), 300);
  let content;
  try {
    content = await choosePage(path.map(decodeURIComponent), { query: address.searchParams, signal });
  } catch (error) {
    if (!signal.aborted) content = failure(error);
  }
  clearTimeout(slow);
  if (signal.aborted) return;

  fill(main, content).ariaBusy = null;
  document.title = `${main.querySelector("h1").textContent} · Nearplane`;
  if (!inPlace) scrollTo(0, 0);
  // The keyboard stays on a control that the new page has too, such as a tab.
  if (!isFirst) (document.getElementById(focused) ?? main).focus({ preventScroll: true });
  isFirst = false;
}

startTheme(document.getElementById("theme"));
document.getElementById("skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", () => show());
addEventListener("refresh", () => show({ inPlace: true }));
// A file dropped beside its target would make the browser leave the console.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
show();
