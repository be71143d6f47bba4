// Asking for a job, once.

import { call, route } from "../../api.js";

// crypto.randomUUID is there only with HTTPS or loopback.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** By job: the same request without `compatible`. A change may show only as the job ends, too late to ask first. */
export const insistence = new Map();

/** A request that was neither taken nor refused keeps its key, since only its answer may have been lost. */
export function submitter() {
  const keys = new Map();
  async function submit(name, json, query) {
    const asked = JSON.stringify([name, json, query]);
    if (!keys.has(asked)) keys.set(asked, newKey());
    const job = await call(route("models", name, "train"), { json, query, once: keys.get(asked) }).catch((error) => {
      if (error.status >= 400 && error.status < 500) keys.delete(asked);
      throw error;
    });
    keys.delete(asked);
    if (query.compatible) insistence.set(job?.id, () => submit(name, json, {}));
    return job;
  }
  return { submit, isUnanswered: () => keys.size > 0 };
}
