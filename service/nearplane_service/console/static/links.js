// The console's own addresses.

export function modelLink(name, tab = "overview", version = null) {
  return `#/models/${encodeURIComponent(name)}/${tab}${version === null ? "" : `?version=${version}`}`;
}

export const jobLink = (id) => `#/jobs/${encodeURIComponent(id)}`;
export const trainLink = (name, like = null) => `#/train?${new URLSearchParams(like ? { name, like } : { name })}`;

/** Draw the current page again, from fresh answers. */
export const refresh = () => dispatchEvent(new Event("refresh"));
