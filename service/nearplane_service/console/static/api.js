// Requests to the service. Addresses are relative, so that a proxy may serve it under any prefix.

import { askForKey, currentKey, isKeyProblem, keepKey } from "./key.js";
import { Problem } from "./problem.js";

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

/** A successful answer, with its body still to be read. Any other is thrown as a Problem. `once` is an idempotency key. */
export async function send(path, { method, query, json, form, accept, signal, keepalive, once } = {}) {
  const headers = { Accept: accept ?? "application/json" };
  if (once) headers["Idempotency-Key"] = once;
  let body;
  if (json) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(json);
  } else if (form) {
    body = new FormData();
    for (const [name, value] of entries(form)) body.append(name, value);
  }
  method ??= body ? "POST" : "GET";
  for (let entered = null; ; ) {
    const kept = currentKey();
    const key = entered ?? kept;
    if (key) headers.Authorization = `Bearer ${key}`;
    const response = await fetch(address(path, query), { method, headers, body, signal, keepalive }).catch((error) => {
      throw signal?.aborted ? error : unreachable(form);
    });
    if (entered && response.status !== 401 && response.status < 500) keepKey(entered);
    if (response.ok) return response;
    const problem = await explain(response);
    if (!isKeyProblem(problem.code)) throw problem;
    // Another request may have been given a better key meanwhile.
    entered = [key, kept].includes(currentKey()) ? await askForKey(problem.code) : currentKey();
    if (!entered) throw problem;
  }
}

function unreachable(form) {
  const cause = form ? " If the file has changed since you chose it, choose it again." : "";
  return new Problem("no_service", `The service does not answer. Check that it is running.${cause}`);
}

async function explain(response) {
  const { code, detail } = (await response.json().catch(() => null)) ?? {};
  if (code && detail) return new Problem(code, detail, response.status);
  const answer = `Something between here and the service answered with status ${response.status}.`;
  return new Problem("unexpected_answer", answer, response.status);
}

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

/** Server-sent events, as [name, data]. EventSource is no use here, since it can't send a key. */
export async function* events(path, signal) {
  const response = await send(path, { accept: "text/event-stream", signal });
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

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
