// Scoring a version on a labelled file, alone or against another by a paired test.

import { call, route } from "../../../api.js";
import { h } from "../../../dom.js";
import { count, number, words } from "../../../format.js";
import { palette } from "../../../parts/classes.js";
import { action, dropZone, field, nameFiles, select } from "../../../parts/controls.js";
import { card, facts } from "../../../parts/layout.js";
import { describeReading, readingOptions } from "../../../parts/reading.js";
import { isOneClass, scoreCard } from "../../../parts/scores.js";
import { slot, warnings } from "../../../parts/states.js";
import { performanceCards } from "../../../plots/performance.js";
import { LABELS } from "../../../wording.js";
import { serve, servingPhrase } from "./releases.js";

const MOST_NAMED = 12;
const TONES = { better: "good", worse: "bad", unclear: "warn" };

const points = (share) => `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}`;

function verdictOf({ baseline, candidate, verdict, difference, interval, p_value: p }) {
  const finding =
    verdict === "unclear"
      ? `These rows can't tell version ${candidate.version} from version ${baseline.version}.`
      : `Version ${candidate.version} is ${verdict} than version ${baseline.version}.`;
  const range = interval.map(points).join(" to ");
  const grounds = ` Its accuracy differs by ${points(difference)} points (95%: ${range}), with p = ${number(p, 2)}.`;
  return h(`p.notice.${TONES[verdict]}`, { role: "status" }, h("b", {}, finding), grounds);
}

function changesOf({ changes }) {
  const some = (names) => names.slice(0, MOST_NAMED).join(", ") + (names.length > MOST_NAMED ? ", …" : "");
  const found = Object.entries(changes).filter(([, change]) => change === true || change.length > 0);
  if (found.length === 0) return h("p.muted", {}, "Both have the same features and classes.");
  const pairs = found.map(([name, change]) => [words(name), change === true ? "yes" : some(change)]);
  return h("div.notice.warn.stack", {}, h("p", {}, "Programs that call the model would notice:"), facts(pairs));
}

export function trialCard(state, versions, signal) {
  const options = state.numbers.toReversed().map((one) => [one, `Version ${one}`]);
  const newest = state.numbers.at(-1);
  const rival = newest === state.served ? (state.numbers.at(-2) ?? "") : state.served;
  const candidate = select(options, newest, { onchange: load });
  const baseline = select([["", "No other version"], ...options], rival, { onchange: load });
  const [label, group] = [0, 1].map(() => h("input", { placeholder: "As in training" }));
  const resample = select(Object.entries({ "": "Refuse", true: "Resample onto the model's axis" }));
  const own = [field(LABELS.label, label), field(LABELS.group, group), field(LABELS.resample, resample)];
  const reading = readingOptions("Options", "Apply", load, own);
  const result = slot(signal);
  let files = null;

  function describe(scores) {
    const version = versions.find((one) => one.version === scores.version);
    const about = scores.groups ? "The interval allows for the groups." : "Each row counts as a sample of its own.";
    const isAcceptance = isOneClass(version);
    return { title: `Version ${scores.version}`, about, scores, isAcceptance, classes: version.classes };
  }

  async function test(signal) {
    const form = { file: files, label: label.value, group: group.value, resample: resample.value, ...reading.values() };
    const post = (verb, query) => call(route("models", state.name, verb), { form, query, signal });
    const isPaired = ![candidate.value, ""].includes(baseline.value);
    const paired = isPaired && (await post("compare", { baseline: baseline.value, candidate: candidate.value }));
    const tested = paired ? paired.candidate : await post("evaluate", { version: candidate.value });
    reading.follow({ reading: tested.reading, sheets: [] });
    const measures = (paired ? [tested, paired.baseline] : [tested]).map(describe);
    const verb = servingPhrase(state, tested.version);
    const tools = tested.version !== state.served && action("button", verb, () => serve(state, tested.version));
    return [
      warnings([...(paired ? paired.warnings : []), ...tested.warnings]),
      card(
        { title: `Results for ${nameFiles(files)}`, text: `${count(tested.rows, "labelled row")}.`, tools },
        describeReading(tested.reading),
        paired && [verdictOf(paired), changesOf(paired)],
      ),
      h("div.scores", {}, measures.map(scoreCard)),
      performanceCards(measures, palette([...new Set(measures.flatMap(({ classes }) => classes))])),
    ];
  }

  function load() {
    result.clear();
    const attempt = (signal) => test(signal).catch((error) => Promise.reject(reading.pointAt(error)));
    if (files) result.load(attempt, `Scoring ${nameFiles(files)}…`);
  }

  function choose(chosen) {
    // How one file was read says nothing about another.
    if (files && nameFiles(chosen) !== nameFiles(files)) reading.set({});
    files = chosen;
    load();
  }

  const text = "Before you promote a version, score it and the served one on rows that neither was trained on.";
  return [
    card(
      { title: "Test on the same rows", text },
      h("div.fields", {}, field("Test", candidate), field("Against", baseline)),
      dropZone("Drop a labelled file here", "Nothing is stored.", choose),
      reading.element,
    ),
    result.element,
  ];
}
