// What the list of jobs and a job's page share.

import { call, route } from "../api.js";
import { badge } from "./layout.js";

const TONES = { queued: "plain", running: "accent", succeeded: "good", failed: "bad", cancelled: "plain" };

export const STATUSES = Object.keys(TONES);
export const isActive = (job) => job.status === "queued" || job.status === "running";
export const statusBadge = (job) => badge(job.status, TONES[job.status]);
export const cancelJob = (job) => call(route("jobs", job.id, "cancel"), { method: "POST" });
