// Pages are Preact components, written as htm templates. A value put into a template is always text, never markup.

export const { render } = window.preact;
export const { useLayoutEffect, useMemo, useRef, useState } = window.preactHooks;
export const html = window.htm.bind(window.preact.h);

let lastId = 0;
export const useId = () => useMemo(() => `element-${++lastId}`, []);

/** A state that returns to `initial` whenever the `inputs` change. */
export function useStateFor(initial, inputs) {
  const occasion = useMemo(() => ({}), inputs);
  const [held, hold] = useState(null);
  return [held?.occasion === occasion ? held.value : initial, (value) => hold({ occasion, value })];
}

const kept = new Map();

/** An object that outlasts its page, and a function that changes some of its fields. */
export function useKept(name, initial) {
  const [, redraw] = useState();
  if (!kept.has(name)) kept.set(name, initial);
  function update(fields) {
    kept.set(name, { ...kept.get(name), ...fields });
    redraw({});
  }
  return [kept.get(name), update];
}

/** Runs `task(signal)` whenever the `inputs` change. The signal fires once they change again, or the page is left. */
export function useTask(task, inputs) {
  useLayoutEffect(() => {
    const life = new AbortController();
    task(life.signal);
    return () => life.abort();
  }, inputs);
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** The `value` or `error` of `ask(signal)`. Until it has answered for the present `inputs`, the last one `isStale`. */
export function useAnswer(ask, inputs, delay = 0) {
  const question = useMemo(() => ({}), inputs);
  const [last, setLast] = useState({});
  async function answer(signal) {
    try {
      if (delay > 0) await pause(delay);
      signal.throwIfAborted();
      const value = await ask(signal);
      if (!signal.aborted) setLast({ question, value });
    } catch (error) {
      if (!signal.aborted) setLast({ question, error });
    }
  }
  useTask(answer, [question]);
  return { value: last.value, error: last.error, isStale: last.question !== question };
}

/** How often the `target` has had an event. As one of the inputs of an answer, it has that asked for again. */
export function useCount(event, target = window) {
  const [count, setCount] = useState(0);
  useTask((signal) => target.addEventListener(event, () => setCount((before) => before + 1), { signal }), []);
  return count;
}

/** Draws the current page again, from fresh answers. */
export const refresh = () => dispatchEvent(new Event("refresh"));
