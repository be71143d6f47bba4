// From a file to a job. The draft outlives a visit, so that the same file can be trained again in another way.

import { call, route, send, submitTraining } from "../api.js";
import { count, number } from "../format.js";
import { Button, Form, useBusy } from "../parts/controls.js";
import { DropZone, FileField, OptionFields, READING, RESAMPLE } from "../parts/files.js";
import { describeReading, fileInput, nameFiles, takingDrops } from "../parts/files.js";
import { Card, PageHead, Problem, Table, answered, answeredPage, failure, warnings } from "../parts/layout.js";
import { startJob } from "../parts/releases.js";
import {
  html,
  useAnswer,
  useCount,
  useKept,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
  useStateFor,
} from "../view.js";
import { ColumnsCard } from "./train/columns.js";
import * as drafts from "./train/draft.js";
import { TrainingFields, loadMethods } from "./train/method.js";
import { SpectraCard } from "./train/spectra.js";

const PREVIEW_ROWS = 6;
const PREVIEW_COLUMNS = 40;
const SETTLING = 250;

/** The measurements of Anderson and Fisher (1936), as scikit-learn ships them. */
async function irises() {
  const response = await send(new URL("../iris.csv", import.meta.url));
  return new File([await response.blob()], "iris.csv");
}

/** Made-up rows along two lines that cross: no one boundary parts them, and one unit a class does. */
function crossingLines() {
  const scatter = (row, stride) => ((row * stride) % 1) - 0.5;
  const rows = Array.from({ length: 160 }, (_, row) => {
    const [name, slope] = row % 2 ? ["falling", -0.6] : ["rising", 0.9];
    const x = 4 * scatter(row, 0.618034);
    const y = slope * x + 0.3 * (scatter(row, 0.754878) + scatter(row, 0.569841));
    return `${x.toFixed(3)},${y.toFixed(3)},${name}\n`;
  });
  return new File(["x,y,line\n", ...rows], "crossing-lines.csv");
}

function FirstChoice({ onFiles }) {
  const hint = "CSV, TSV, Excel, Parquet or JSON Lines. Or instruments' files of spectra, in folders or a zip.";
  const byThePaper = { method: "paper", params: { paper: { units_per_class: 1, epochs: 100 } } };
  return html`<div class="card stack">
    <${DropZone} hint=${hint} onFiles=${onFiles} />
    <div class="row">
      <span class="muted">No file at hand? Try a sample:</span>
      <${Button} task=${async () => onFiles([await irises()])}>Fisher's irises<//>
      <${Button} task=${() => onFiles([crossingLines()], byThePaper)}>Two crossing lines, by the paper's rule<//>
    </div>
  </div>`;
}

function describeDataset({ rows, columns, preview, reading, warnings: found }) {
  const text = (value) =>
    value === null ? html`<i class="muted">missing</i>` : typeof value === "number" ? number(value, 8) : value;
  const shown = columns.map(({ name, kind }, at) => ({
    title: name,
    kind: kind === "numeric" ? "number" : null,
    cell: (row) => text(row[at]),
  }));
  // The last columns stay, since the label is usually among them.
  const skipped = shown.length - PREVIEW_COLUMNS;
  if (skipped > 1)
    shown.splice(PREVIEW_COLUMNS - 5, skipped, { title: count(skipped, "more column"), cell: () => "…" });
  // What is said of one column belongs where the columns are chosen.
  return html`
    <div class="row"><b>${count(rows, "row")}, ${count(columns.length, "column")}</b>${describeReading(reading)}</div>
    ${warnings(found.filter(({ column }) => !column))}
    <${Table} label="The first rows" columns=${shown} items=${preview.slice(0, PREVIEW_ROWS)} look="preview" />`;
}

/**
 * The data set of a part of the draft. While it is read in another way, the last one stays.
 * Another file's never does.
 */
function useDataset(source) {
  const answer = useAnswer(async () => source && { files: source.files, dataset: await source.upload }, [source]);
  const isOfTheseFiles = answer.value?.files === source?.files;
  return { ...answer, value: isOfTheseFiles ? answer.value?.dataset : undefined };
}

/** How some files were read, and the fields that say otherwise. */
function Reading({ source, read, onSource }) {
  const hint = "A table with a column of the files' names, and each file's label.";
  const labels = html`<${FileField} label="Labels file (optional)" option="labels_file" hint=${hint} multiple=${false}
    files=${source.labels} onFiles=${(chosen) => onSource({ ...source, labels: chosen?.slice(0, 1) })} />`;
  return html`
    ${answered(read, describeDataset, "Reading the file…")}
    ${Boolean(source.files.length > 1 || source.labels || read.value?.reading.files) && labels}
    <${OptionFields} fields=${{ ...READING, resample: RESAMPLE }} texts=${source.texts} found=${read.value}
      onTexts=${(texts) => onSource({ ...source, texts })} />`;
}

function ValidationCard({ draft: { data, validation }, read, update }) {
  const onSource = (source) => update(drafts.upload("validation", source));
  // These say what the cells mean. The other options are the layout of one file.
  const texts = { missing: data.texts.missing, below_limit: data.texts.below_limit };
  return html`<section class="card stack" aria-label="Validation">
    <${FileField} label="Validation file (optional)"
      hint="Labelled rows that are scored and plotted, and never steer the fit."
      files=${validation?.files} onFiles=${(files) => onSource(files && { files, texts })} />
    ${validation && html`<${Reading} source=${validation} read=${read} onSource=${onSource} />`}
  </section>`;
}

/**
 * What the service makes of the chosen columns.
 * With no feature ticked there is nothing to ask, and the last stands.
 */
function useReview(dataset, roles, json, query) {
  const last = useRef(null);
  const isEmpty = !roles.columns.some(({ name, isOffered }) => isOffered && !last.current?.unused.includes(name));
  const isInsisting = json.features?.length > 0;
  async function ask(signal) {
    if (isEmpty && !isInsisting) throw new Problem("Tick at least one feature.");
    return call(route("datasets", dataset.id, "review"), { json, query, signal });
  }
  // Ticking several columns in a row reads the file once.
  const review = useAnswer(ask, [dataset, JSON.stringify([json, query])], last.current ? SETTLING : 0);
  last.current = review.value ?? last.current;
  return { ...review, found: last.current };
}

function Choices({ draft, update, read, name, earlier, methods }) {
  const dataset = read.value;
  const choices = useMemo(() => drafts.settleChoices(draft, dataset, name, earlier), [draft, dataset]);
  const choose = (fields) => update({ chosen: { ...draft.chosen, ...fields } });
  const roles = drafts.assignRoles(dataset, choices);

  // An imported version has no choices that the service could repeat. A version's own file is not added to it again.
  const followed = earlier?.provenance && choices.name === earlier.model ? earlier : null;
  const extensible = followed?.dataset && followed.provenance.dataset !== dataset.id ? followed : null;
  const usual = extensible ? "" : followed?.dataset || draft.keepsRows ? "keep" : "drop";
  const rows = choices.rows === "extend" && !extensible ? usual : (choices.rows ?? usual);
  const following = followed && (rows === "extend" ? "extend" : "like");
  const base = following && { [following]: followed.version };

  const columns = drafts.columnFields(roles, choices, following);
  const review = useReview(dataset, roles, columns, following ? { model: choices.name, ...base } : {});
  const classes = roles.label === null ? [] : (review.value?.classes.map((one) => String(one.class)) ?? []);
  const held = useDataset(draft.validation);

  const [form, [trouble, setTrouble]] = [useRef(), useStateFor(null, [draft])];
  const [isSending, run] = useBusy(setTrouble);
  const [isWanted, setWanted] = useState(false);

  async function train() {
    if (review.error) throw review.error;
    if (held.error) throw new Problem("The validation file could not be read. Mend that, or remove it.");
    if (roles.label === null && !choices.isOneClass)
      throw new Problem("Choose a label, or the task “Accept or reject, against one class”", { option: "label" });
    const json = {
      dataset: dataset.id,
      ...columns,
      ...drafts.trainingFields(choices, classes, methods.get(drafts.methodOf(choices)), followed),
      ...base,
      keep_data: rows === "keep" || undefined,
      validation: held.value && { dataset: held.value.id },
    };
    async function submit(query) {
      const job = await submitTraining(choices.name, json, query);
      update({ trained: choices.name });
      return job;
    }
    await startJob(choices.name, submit, { verb: "Train" });
  }

  // A click waits for all that is being read, so that it is never lost, and trains just what the page then shows.
  const isSettled = [read, review, held].every(({ isStale }) => !isStale);
  useLayoutEffect(() => {
    if (!isWanted || !isSettled) return;
    setWanted(false);
    setTrouble(null);
    if (form.current.querySelector("form").reportValidity()) run(train);
  }, [isWanted, isSettled]);

  const look = (preprocess, signal) =>
    call(route("datasets", dataset.id, "spectra"), {
      json: { ...drafts.columnFields(roles, choices), preprocess },
      signal,
    });
  // The button doesn't submit, so that Enter in a field or on a tick box never starts a training.
  return html`<div ref=${form}><${Form}>
    <${ColumnsCard} ...${{ dataset, roles, review, choices, choose }} />
    <${SpectraCard} dataset=${dataset} schema=${methods.get("auto").properties.preprocess} look=${look}
      asked=${JSON.stringify(columns)} chain=${choices.chain} onChain=${(chain) => choose({ chain })} />
    <${ValidationCard} draft=${draft} read=${held} update=${update} />
    <${Card} title="Training">
      <${TrainingFields} ...${{ choices, choose, methods, classes, rows, extensible }} />
      ${followed && html`<p class="muted">It follows version ${followed.version}.</p>`}
      ${trouble && failure(trouble)}
      <div class="row">
        <button type="button" class="primary" aria-busy=${isWanted || isSending} onClick=${() => setWanted(true)}>
          Train
        </button>
      </div>
    <//>
  <//></div>`;
}

function Draft({ draft, update, name, earlier, methods }) {
  const read = useDataset(draft.data);
  const onFiles = (files, preset) => update(drafts.withFiles(draft, read.value, files, earlier, preset));
  if (draft.data === null) return html`<${FirstChoice} onFiles=${onFiles} />`;
  const another = html`<label class="button">Choose another file${fileInput(onFiles)}</label>`;
  return html`
    <${Card} title=${nameFiles(draft.data.files)} tools=${another} ...${takingDrops(onFiles)}>
      <${Reading} source=${draft.data} read=${read} onSource=${(source) => update(drafts.upload("data", source))} />
    <//>
    ${read.value && html`<${Choices} ...${{ draft, update, read, name, earlier, methods }} />`}`;
}

export function TrainPage({ query }) {
  const [name, like] = [query.get("name"), query.get("like")];
  const [draft, update] = useKept("draft", drafts.NO_FILE);

  /** One model's file must not wait under another's name, where a click would train it and serve it. */
  async function begin(earlier) {
    const origin = JSON.stringify([String(query), earlier?.created_at]);
    if (origin === draft.origin) return;
    const dataset = await draft.data?.upload.catch(() => null);
    const isItsFile = earlier
      ? dataset && dataset.id === earlier.provenance?.dataset
      : name !== null && name === draft.trained;
    if (!isItsFile) update({ ...drafts.withoutFiles(), trained: null });
    else if (earlier) update({ preset: {}, former: null, chosen: {} });
    update({ origin, keepsRows: query.has("keep") });
  }

  async function open(signal) {
    const earlier = name && like ? await call(route("models", name, "versions", like), { signal }) : null;
    await begin(earlier);
    return { earlier, methods: await loadMethods(signal) };
  }

  return answeredPage(useAnswer(open, [useCount("refresh")]), ({ earlier, methods }) => {
    const head = earlier
      ? { title: `Train a new version of ${name}`, text: `The choices begin as those of version ${earlier.version}.` }
      : { title: "Train a model", text: "One row a sample, and one column that names its class." };
    return html`<${PageHead} ...${head} /><${Draft} ...${{ draft, update, name, earlier, methods }} />`;
  });
}
