// The tab “Monitoring”: what a model's prediction log shows over time.

import { call, route } from "../../api.js";
import { fill, h } from "../../dom.js";
import { count, percent } from "../../format.js";
import { refresh } from "../../links.js";
import { legend } from "../../parts/classes.js";
import { segments } from "../../parts/controls.js";
import { describeDrift } from "../../parts/drift.js";
import { card } from "../../parts/layout.js";
import { empty, failed, later, slot } from "../../parts/states.js";
import { classPlot, driftPlot, volumePlot } from "../../plots/timeline.js";
import { accuracyCard } from "./monitoring/accuracy.js";
import { settingsCard } from "./monitoring/settings.js";

const [HOUR, DAY] = [3_600_000, 86_400_000];
const PERIODS = [
  { title: "24 hours", step: HOUR, steps: 24 },
  { title: "7 days", step: DAY, steps: 7 },
  { title: "30 days", step: DAY, steps: 30 },
  { title: "All", step: DAY },
];
const MOST_TESTS = 40;
const MOST_CLASSES = 30;

let chosen = PERIODS[1];

const iso = (time) => new Date(time).toISOString();
const total = (items, key) => items.reduce((sum, item) => sum + item[key], 0);

/** From the middle of the step before the first, to that of the step after now. */
function spanOf(first, step) {
  const [from, to] = [first, Date.now()].map((time) => Math.floor(time / step) * step);
  return { from: from - step / 2, to: to + step / 2, step };
}

function commonest(traffic, classes) {
  const counts = Map.groupBy(
    traffic.flatMap((item) => item.classes),
    (one) => one.class,
  );
  const labels = [...counts.keys()].sort(
    (one, other) => total(counts.get(other), "rows") - total(counts.get(one), "rows"),
  );
  return { ...classes, labels: labels.slice(0, MOST_CLASSES) };
}

function driftCard({ model, versions, version }, traffic, since, span, signal) {
  const test = (query) => call(route("models", model.name, "drift"), { query, signal });
  const [tests, trouble] = [[], h("div")];
  const figure = driftPlot(tests, span);
  const isThere = (item) => versions.some((one) => one.version === item.version);

  // One at a time, the newest first: the service has answers to give meanwhile.
  async function testEachStep() {
    for (const { start, version } of traffic.filter(isThere).slice(-MOST_TESTS).reverse()) {
      const found = await test({ since: start, until: iso(Date.parse(start) + span.step), version }).catch((error) => {
        if (error.code !== "not_recorded") throw error;
      });
      if (found?.rows > 0) tests.push({ ...found, start });
      figure.redraw();
    }
  }

  testEachStep().catch((error) => signal.aborted || fill(trouble, failed(error)));
  const whole = traffic.some((item) => item.version === version.version)
    ? later(signal, async () => describeDrift(await test({ since, version: version.version })))
    : h("p.placeholder", {}, "This version has answered none of these rows.");
  const text = `The rows of each ${span.step === HOUR ? "hour" : "day"}, against the training rows of the version that answered them.`;
  const heading = h("h3", {}, `Version ${version.version}, over the whole period`);
  return card({ title: "Drift", text }, figure, trouble, heading, whole);
}

async function overview(context, { step, steps }, signal) {
  const start = steps && (Math.floor(Date.now() / step) - steps + 1) * step;
  const since = start && iso(start);
  const query = { since, step: step === HOUR ? "hour" : "day" };
  const { items: traffic } = await call(route("models", context.model.name, "traffic"), { query, signal });
  if (traffic.length === 0) {
    const advice = "While the log is on, a prediction shows here within seconds.";
    return empty(h("h2", {}, steps ? "No logged rows in this period" : "No logged rows"), advice);
  }
  const first = start ?? Date.parse(traffic[0].start);
  const [span, rows, classes] = [spanOf(first, step), total(traffic, "rows"), commonest(traffic, context.classes)];
  const volume = `${count(rows, "logged row")}, of which ${percent(total(traffic, "novel") / rows)} were novel.`;
  return [
    h(
      "div.halves",
      {},
      card({ title: "Volume", text: volume }, volumePlot(traffic, span)),
      card(
        { title: "Classes", text: "What the rows were answered with." },
        legend(classes),
        classPlot(traffic, span, classes),
      ),
    ),
    driftCard(context, traffic, since, span, signal),
    accuracyCard(context, since, spanOf(first, DAY), signal),
  ];
}

export function monitoringTab(context) {
  const shown = slot(context.signal);
  function show(period = chosen) {
    chosen = period;
    return shown.load((signal) => overview(context, period, signal));
  }
  show();
  const periods = PERIODS.map((period) => [period, period.title]);
  const again = h("button", { id: "refresh", type: "button", onclick: refresh }, "Refresh");
  const note = h("span.muted", {}, "Times are UTC.");
  return [
    later(context.signal, (signal) => settingsCard(context.model.name, show, signal)),
    h("div.row", {}, segments("Period", periods, chosen, show), again, note),
    shown.element,
  ];
}
