// Requests to the service. Addresses are relative, so that a proxy may serve it under any prefix.

import { Entry, ask } from "./parts/controls.js";
import { Problem } from "./parts/layout.js";
import { html } from "./view.js";

export const route = (...parts) => `api/v1/${parts.map(encodeURIComponent).join("/")}`;

/** A form or a query, without empty values. A list repeats its field. */
function entries(fields) {
  return Object.entries(fields)
    .flatMap(([name, value]) => [value].flat().map((one) => [name, one]))
    .filter(([, value]) => value !== null && value !== undefined && value !== "");
}

export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  url.search = new URLSearchParams(entries(query));
  return url.href;
}

/** A browser may refuse web storage. The key then lasts until the page is loaded again. */
let stored = {};
try {
  stored = sessionStorage ?? stored;
} catch {}

/** The service's key, which is asked for when a request is refused, and kept for this tab alone. */
export const key = { get: () => stored["nearplane-key"], set: (to) => (stored["nearplane-key"] = to) };

const KEY_PROBLEMS = new Map([
  ["key_required", "This service needs a key. Whoever runs it can give you one."],
  ["wrong_key", "That is not one of this service's keys."],
  ["read_only_key", "Your key does not allow this. It takes a key that may write."],
]);
let asking = null;

/** Resolves to the key that was entered, if any. Requests that are refused together share one dialog. */
async function askForKey(reason) {
  const rule = (text) => !/^\s*[!-~]+\s*$/.test(text) && "A key has letters, digits and punctuation, and no spaces.";
  const hint = "It is kept in this tab, until the tab is closed.";
  const body = html`
    <p>${reason}</p>
    <${Entry} label="Key" name="key" type="password" autofocus rule=${rule} hint=${hint} />`;
  asking ??= ask("Enter the key", body, "Continue").finally(() => (asking = null));
  return (await asking)?.key.trim();
}

/**
 * A successful answer, with its body still to be read. Any other is thrown.
 * A request that `isOptional` asks for no better key.
 */
export async function send(path, { method, query, json, form, headers: more, signal, keepalive, isOptional } = {}) {
  const headers = { Accept: "application/json", ...more };
  let body;
  if (json) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(json);
  } else if (form) {
    body = new FormData();
    for (const [name, value] of entries(form)) body.append(name, value);
  }
  method ??= body ? "POST" : "GET";
  for (let entered = null; ;) {
    const kept = key.get();
    const tried = entered ?? kept;
    if (tried) headers.Authorization = `Bearer ${tried}`;
    const response = await fetch(address(path, query), { method, headers, body, signal, keepalive }).catch((error) => {
      throw signal?.aborted ? error : unreachable(form);
    });
    // Only a key that the service knows is kept, so that a slip of the finger doesn't replace one that works.
    if (entered && response.status !== 401 && response.status < 500) {
      key.set(entered);
      dispatchEvent(new Event("keychange"));
    }
    if (response.ok) return response;
    const problem = await explain(response);
    if (!KEY_PROBLEMS.has(problem.code) || (isOptional && response.status === 403)) throw problem;
    // Another request may have been given a better key meanwhile.
    entered = [tried, kept].includes(key.get()) ? await askForKey(problem.detail) : key.get();
    if (!entered) throw problem;
  }
}

function unreachable(form) {
  const cause = form ? " If the file has changed since you chose it, choose it again." : "";
  return new Problem(`The service does not answer. Check that it is running.${cause}`);
}

async function explain(response) {
  const { code, detail, option } = (await response.json().catch(() => null)) ?? {};
  const { status } = response;
  if (code && detail) return new Problem(KEY_PROBLEMS.get(code) ?? detail, { code, option, status });
  return new Problem(`Something between here and the service answered with status ${status}.`, { status });
}

export const isRefusal = (error) => error.status >= 400 && error.status < 500;

/** For `catch`: a problem with this code gives null. */
export const tolerate = (code) => (error) => (error.code === code ? null : Promise.reject(error));

const LONG_INTEGER = /[[,:]-?\d{16,}[,\]}]/;

/** A label may be an integer that no JavaScript number holds. It is then kept as its digits. */
function keepDigits(_, value, { source } = {}) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d{1,20}$/.test(source) ? source : value;
}

export async function call(path, options) {
  const text = await (await send(path, options)).text();
  return text ? JSON.parse(text, LONG_INTEGER.test(text) ? keepDigits : undefined) : null;
}

/** The items of every page of a list. */
export async function listAll(path, signal) {
  const items = [];
  let cursor = null;
  do {
    const page = await call(path, { query: { limit: 1000, cursor }, signal });
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

/** Saves an answer as a file. Excel takes a CSV file for UTF-8 only if it begins with a byte order mark. */
export async function download(name, path, options) {
  const isTable = name.endsWith(".csv");
  const content = await (await send(path, { headers: { Accept: isTable ? "text/csv" : "*/*" }, ...options })).blob();
  const href = URL.createObjectURL(new Blob([isTable ? "\ufeff" : "", content], { type: content.type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Server-sent events, as [name, data]. EventSource is no use here, since it can't send a key. */
export async function* events(path, signal) {
  const response = await send(path, { headers: { Accept: "text/event-stream" }, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const messages = (rest + piece.value).split(/\r?\n\r?\n/);
    rest = messages.pop();
    for (const message of messages) {
      const [name, data] = [/^event: ?(.*)/m, /^data: ?([^\r\n]*)/m].map((line) => line.exec(message)?.[1]);
      if (name && data) yield [name, JSON.parse(data)];
    }
  }
}

/** The idempotency keys of trainings that were neither taken nor refused, since only their answers may be lost. */
const unanswered = new Map();

export const isUnanswered = (name) => [...unanswered.keys()].some((asked) => JSON.parse(asked)[0] === name);

export async function submitTraining(name, json, query) {
  const asked = JSON.stringify([name, json, query]);
  // crypto.randomUUID is there only with HTTPS or loopback.
  if (!unanswered.has(asked)) unanswered.set(asked, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const headers = { "Idempotency-Key": unanswered.get(asked) };
  const job = await call(route("models", name, "train"), { json, query, headers }).catch((error) => {
    if (isRefusal(error)) unanswered.delete(asked);
    throw error;
  });
  unanswered.delete(asked);
  return job;
}
