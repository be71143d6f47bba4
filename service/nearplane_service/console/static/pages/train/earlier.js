// An earlier version's choices, as what the page starts from.

const namesOf = (features) => features.map(({ name }) => name);

/** Where they were not recorded, as much of them as the version itself shows. */
function choicesOf({ provenance, method, params: { preprocess, target }, seed }) {
  return provenance?.choices ?? { method, seed, params: { preprocess, target: target ?? undefined }, reading: {} };
}

export function startFrom(version) {
  const { model, label, features, provenance } = version;
  const { method, params, seed, reading, group, weight, categorical } = choicesOf(version);
  const needed = features.filter(({ name }) => !provenance?.unused.includes(name));
  return {
    name: model,
    earlier: version,
    method,
    params,
    seed,
    reading,
    columns: {
      label: label ?? (method === "one_class" ? null : undefined),
      group: group ?? undefined,
      weight: weight ?? undefined,
      categorical,
      features: namesOf(features),
      needed: namesOf(needed),
      worded: namesOf(needed.filter(({ kind }) => kind === "categorical")),
    },
  };
}

/** Under `like`, a parameter that is left out would stand, so one that the page no longer shows is taken back. */
export function withoutOthers(params, earlier, { properties }) {
  const standing = Object.keys(earlier).filter((name) => name in properties);
  return { ...Object.fromEntries(standing.map((name) => [name, null])), ...params };
}
