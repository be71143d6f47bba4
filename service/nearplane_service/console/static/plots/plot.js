// A Plotly figure that follows its size and the theme.

import { fill, h } from "../dom.js";
import { failed, loading } from "../parts/states.js";
import { Problem } from "../problem.js";
import { themeColor } from "../theme.js";

/** Plotly reads tags and entities in every label. A user's text goes through this, and never into a template. */
export const literal = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

let library = null;

/** It is large, so it is fetched by the first page that draws. */
function loadPlotly() {
  library ??= new Promise((resolve, reject) => {
    const onerror = () => {
      library = null;
      reject(new Problem("no_service", "The plotting library could not be loaded. Check that the service is running."));
    };
    const src = new URL("../plotly/plotly.min.js", import.meta.url);
    document.head.append(h("script", { src, onload: () => resolve(window.Plotly), onerror }));
  });
  return library;
}

// The buttons are named one by one, so that none that sends a figure elsewhere can appear.
const CONFIG = {
  displaylogo: false,
  showTips: false,
  modeBarButtons: [["zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]],
};

function themed({ xaxis, yaxis, ...layout }, colors) {
  const axis = ({ title, ...given } = {}) => ({
    gridcolor: colors.grid,
    linecolor: colors.line,
    zeroline: false,
    automargin: true,
    exponentformat: "e",
    title: title && { text: title, standoff: 10 },
    ...given,
  });
  return {
    paper_bgcolor: colors.surface,
    plot_bgcolor: colors.surface,
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colors.muted },
    margin: { l: 10, r: 12, t: 26, b: 10 },
    hoverlabel: { bgcolor: colors.surface, bordercolor: colors.line, font: { color: colors.text }, align: "left" },
    modebar: { bgcolor: colors.surface, color: colors.muted, activecolor: colors.accent },
    hovermode: "closest",
    showlegend: false,
    xaxis: axis(xaxis),
    yaxis: axis(yaxis),
    ...layout,
  };
}

class Plot extends HTMLElement {
  #figure = h("div");
  #resized = new ResizeObserver(() => this.redraw());
  #isDue = false;

  connectedCallback() {
    fill(this, loading("Drawing…"));
    this.#resized.observe(this);
    addEventListener("themechange", this.redraw);
  }

  disconnectedCallback() {
    this.#resized.disconnect();
    removeEventListener("themechange", this.redraw);
    // Not at once: Plotly may be in the middle of drawing.
    setTimeout(() => this.isConnected || window.Plotly?.purge(this.#figure), 1000);
  }

  /** Calls that come faster than frames are drawn once. */
  redraw = async () => {
    if (this.#isDue) return;
    this.#isDue = true;
    try {
      const plotly = await loadPlotly().finally(() => new Promise(requestAnimationFrame));
      this.#isDue = false;
      const { clientWidth: width, clientHeight: height } = this;
      if (width === 0) return;
      const names = ["surface", "text", "muted", "line", "grid", "accent"];
      const colors = Object.fromEntries(names.map((name) => [name, themeColor(name)]));
      const { traces, layout, still = false, onSelect } = this.describe(colors, width);
      if (!this.#figure.isConnected) fill(this, this.#figure);
      const config = still ? { ...CONFIG, displayModeBar: false } : CONFIG;
      await plotly.react(this.#figure, traces, themed({ ...layout, width, height }, colors), config);
      this.#figure.removeAllListeners("plotly_selected");
      if (onSelect) this.#figure.on("plotly_selected", onSelect);
    } catch (error) {
      this.#isDue = false;
      fill(this, failed(error));
    }
  };
}

customElements.define("nearplane-plot", Plot);

/**
 * `describe(colors, width)` gives {traces, layout, still, onSelect}, and is called again by `redraw`.
 * A still plot has no tools.
 */
export function plot(label, height, describe) {
  const element = h("nearplane-plot", { role: "figure", "aria-label": label, style: { height: `${height}px` } });
  return Object.assign(element, { describe });
}
