// Web storage, which a browser may refuse. A value then lasts until the page is loaded again.

export function remembered(area, name) {
  let value = null;
  try {
    value = window[area].getItem(name);
  } catch {}
  return {
    get: () => value,
    set(to) {
      value = to;
      try {
        if (to === null) window[area].removeItem(name);
        else window[area].setItem(name, to);
      } catch {}
    },
  };
}
