// Numbers, times and names as people read them, and the console's own addresses.

export const whole = (value) => value.toLocaleString("en");
export const count = (value, noun, plural = `${noun}s`) => `${whole(value)} ${value === 1 ? noun : plural}`;
export const total = (items, read) => [...items].reduce((sum, item) => sum + read(item), 0);

/** Rounds as Python does, so that a score reads the same here, in the report and on the command line. */
export function fixed(value, digits = 3) {
  const style = { minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven" };
  return new Intl.NumberFormat("en", style).format(value.toFixed(30));
}

/** Only a perfect score reads as 100%. */
export const percent = (share) => `${fixed(share >= 1 ? 100 : Math.min(share * 100, 99.9), 1)}%`;

export function number(value, digits = 3) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e9)) return value.toExponential(digits - 1);
  return String(size >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

/** A name's place on the axis of a spectrum, or null if it looks like none. The service has the last word on that. */
export function placeOf(name) {
  const [, digits] = /^(?:x|nm|wl|wn)?[ _]?(-?\d[\d.,]{2,})/i.exec(name) ?? [];
  return digits ? parseFloat(digits.replace(",", ".")) : null;
}

export const describeRanges = (ranges) => ranges.map((range) => range.join("..")).join(", ");

function describeStep({ step, ranges, ...rest }) {
  if (ranges) return `${step} (${describeRanges(ranges)})`;
  return Object.keys(rest).length > 0 ? `${step} (${setting(rest)})` : step;
}

/** Any JSON value, such as a parameter's. */
export function setting(value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "number") return number(value, 4);
  if (typeof value !== "object") return String(value);
  if (Array.isArray(value) && value.every((item) => item?.step)) return value.map(describeStep).join(" → ") || "–";
  if (Array.isArray(value)) return JSON.stringify(value);
  const pairs = Object.entries(value).map(([name, item]) => `${name} ${setting(item)}`);
  return pairs.join(", ") || "none";
}

/** A name such as units_per_class keeps its spelling. */
export const sentence = (text) => (/^\w*_/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));
export const words = (name) => sentence(name.replaceAll("_", " "));

/** Joins the parts that are there. */
export const join = (parts, between = " · ") => parts.filter(Boolean).join(between);

export function listSome(names, most = 20) {
  const rest = names.length - most;
  return names.slice(0, most).join(", ") + (rest > 0 ? ` and ${whole(rest)} more` : "");
}

/** Tags that are written as name=value, one a line. One that lacks its name or its equals sign is undefined. */
export const parseTags = (text) =>
  (text.match(/\S.*/g) ?? []).map((line) => /^([^=]+?)\s*=\s*(.*?)\s*$/.exec(line)?.slice(1));

export function shorten(text, most) {
  const letters = [...String(text)];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : letters.join("");
}

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
export const moment = (text) => DATE.format(new Date(text));

export function duration(from, to) {
  const seconds = Math.max(0, (new Date(to) - new Date(from)) / 1000);
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function modelLink(name, tab = "overview", version = null) {
  return `#/models/${encodeURIComponent(name)}/${tab}${version === null ? "" : `?version=${version}`}`;
}

export const jobLink = (id) => `#/jobs/${encodeURIComponent(id)}`;
export const trainLink = (fields) => `#/train?${new URLSearchParams(fields)}`;
