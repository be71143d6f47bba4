// The bar on top, and the page that the address names.

import { key } from "./api.js";
import { AuditPage } from "./pages/audit.js";
import { JobPage, JobsPage } from "./pages/jobs.js";
import { ModelPage } from "./pages/model.js";
import { ModelsPage } from "./pages/models.js";
import { TrainPage } from "./pages/train.js";
import { PageFailure, Problem } from "./parts/layout.js";
import { html, render, useCount, useLayoutEffect, useRef } from "./view.js";

function ForgetKey() {
  useCount("keychange");
  function forget() {
    key.set("");
    location.reload();
  }
  return key.get() && html`<button class="quiet" onClick=${forget}>Forget the key</button>`;
}

function Page({ path: [section, name, tab], query }) {
  if (section === "models" && name)
    return html`<${ModelPage} key=${name} name=${name} tab=${tab || "overview"} query=${query} />`;
  if (section === "models") return html`<${ModelsPage} />`;
  if (section === "jobs" && name) return html`<${JobPage} key=${name} id=${name} query=${query} />`;
  if (section === "jobs") return html`<${JobsPage} query=${query} />`;
  if (section === "audit") return html`<${AuditPage} />`;
  if (section === "train") return html`<${TrainPage} key=${String(query)} query=${query} />`;
  return html`<${PageFailure} error=${new Problem("The console has no page at this address.", { status: 404 })} />`;
}

function Console() {
  const [visit, main] = [useCount("hashchange"), useRef()];
  const address = new URL(`console:/${location.hash.replace(/^#\/*/, "") || "models"}`);
  // No name of a model or a job needs escaping.
  const path = address.pathname.split("/").slice(1);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    // The keyboard stays on a control that the new page has too, such as a tab.
    if (visit > 0 && !main.current.contains(document.activeElement)) main.current.focus({ preventScroll: true });
  }, [visit]);
  const link = (section, text) =>
    html`<a href="#/${section}" aria-current=${section === path[0] ? "page" : null}>${text}</a>`;
  return html`
    <button class="skip" onClick=${() => main.current.focus()}>Skip to the content</button>
    <header class="top row">
      <a class="brand row" href="#/models"><img src="static/console/icon.svg" alt="" width="26" />Nearplane</a>
      <nav class="tabs row grow" aria-label="Main">
        ${link("models", "Models")}${link("train", "Train")}${link("jobs", "Jobs")}${link("audit", "Audit")}
        <a href="docs" target="_blank">API</a>
      </nav>
      <${ForgetKey} />
    </header>
    <main class="stack" ref=${main} tabindex="-1"><${Page} path=${path} query=${address.searchParams} /></main>`;
}

// A file dropped beside its target would make the browser leave the console.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
render(html`<${Console} />`, document.getElementById("console"));
