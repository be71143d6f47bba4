// The frame of a model's pages: its name, the version that is looked at, and the tabs.

import { call, listAll, route } from "../api.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { modelLink, refresh, trainLink } from "../links.js";
import { palette } from "../parts/classes.js";
import { select } from "../parts/controls.js";
import { pageHead } from "../parts/layout.js";
import { Problem } from "../problem.js";
import { stateOf, whenOutdated } from "./model/change.js";
import { monitoringTab } from "./model/monitoring.js";
import { overviewTab } from "./model/overview.js";
import { reportLink } from "./model/report.js";
import { reviewTab } from "./model/review.js";
import { tryTab } from "./model/try.js";
import { unitsTab } from "./model/units.js";
import { versionsTab } from "./model/versions.js";

const TABS = new Map([
  ["overview", ["Overview", overviewTab]],
  ["units", ["Units", unitsTab]],
  ["review", ["Review", reviewTab]],
  ["try", ["Try it", tryTab]],
  ["monitoring", ["Monitoring", monitoringTab]],
  ["versions", ["Versions", versionsTab]],
]);

function outdated() {
  const text = h("span", {}, "The model's versions or aliases have changed since this page was drawn.");
  return h("div.notice.warn.row.apart", {}, text, h("button.small", { onclick: refresh }, "Bring it up to date"));
}

export async function modelPage(name, tab, { query, signal }) {
  if (!TABS.has(tab)) throw new Problem("not_found", "A model has no such page.", 404);
  const [model, versions] = await Promise.all([
    call(route("models", name), { signal }),
    listAll(route("models", name, "versions"), signal),
  ]);
  let asked = query.get("version");
  // The page that removes versions and aliases must outlast the one in its address.
  const isGone = !versions.some((one) => [String(one.version), "latest", ...one.aliases].includes(asked));
  if (tab === "versions" && isGone && !signal.aborted) {
    history.replaceState(null, "", modelLink(name, tab));
    asked = null;
  }
  const wanted = asked ?? String(model.serving_version);
  // The service resolves an alias, and explains a version that is gone.
  const version =
    versions.find((one) => String(one.version) === wanted) ??
    (await call(route("models", name, "versions", wanted), { signal }));

  const title = (number) => `Version ${number}${number === model.serving_version ? " (served)" : ""}`;
  const picker = select(versions.map((one) => [one.version, title(one.version)]).reverse(), version.version, {
    id: "version",
    "aria-label": "Version",
    onchange: () => (location.hash = modelLink(name, tab, picker.value)),
  });
  const link = ([key, [text]]) => {
    const href = modelLink(name, key, asked === null ? null : version.version);
    return h("a", { id: `tab-${key}`, href, "aria-current": key === tab && "page" }, text);
  };
  const sizes = [
    count(version.classes.length, "class", "classes"),
    count(version.features.length, "feature"),
    count(version.rows, "row"),
    `${count(version.unit_classes.length, "unit")} by ${version.method}`,
  ];
  const [, draw] = TABS.get(tab);
  const fetchPart = (part, query) => call(route("models", name, "versions", version.version, part), { query, signal });
  const retrain = h("a.button", { href: trainLink(name, version.version) }, "Train a new version");
  const [state, news] = [stateOf(name, versions), h("div.stack", { role: "status" })];
  // Drawing any other page unasked could swap its version under what the user is doing.
  whenOutdated(state, signal, tab === "versions" ? refresh : () => fill(news, outdated()));
  return [
    pageHead(name, sizes.join(" · "), picker, reportLink(version), retrain),
    h("nav.tabs", { "aria-label": "Pages of the model" }, [...TABS].map(link)),
    news,
    draw({ model, versions, state, version, classes: palette(version.classes), fetchPart, signal }),
  ];
}
