// What the pages say of a blend.

export const isBlend = ({ method }) => method === "blend";

export const HOLDS_ROWS = "A blend may hold training rows, which anyone who can read or export the model can then see.";

/** `auto` makes a version of another method, and a blend stays one. */
export const methodOf = (version) =>
  version.search && !isBlend(version) ? `${version.method}, set by auto` : version.method;
