// Asking for a job, once.

import { call, route } from "../../api.js";

// crypto.randomUUID is there only with HTTPS or loopback.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** A request that got no job keeps its key, since only its answer may have been lost. */
export function submitter() {
  const keys = new Map();
  return async (name, json) => {
    const asked = JSON.stringify([name, json]);
    if (!keys.has(asked)) keys.set(asked, newKey());
    const job = await call(route("models", name, "train"), { json, once: keys.get(asked) });
    keys.delete(asked);
    return job;
  };
}
