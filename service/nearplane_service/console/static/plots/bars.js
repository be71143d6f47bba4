// Horizontal bars, the first on top.

import { shortenApart } from "../format.js";
import { literal, plot } from "./plot.js";

/** A bar is {name, suffix, value, text, color}. A long name is cut short, and its suffix is not. */
export function barPlot(label, bars, xaxis) {
  const places = bars.map((_, place) => place);
  const longest = Math.max(...bars.map((bar) => bar.value)) || 1;
  return plot(label, 56 + Math.max(bars.length, 2) * (bars.length > 12 ? 20 : 28), (colors, width) => {
    const trace = {
      type: "bar",
      orientation: "h",
      y: places,
      x: bars.map((bar) => bar.value),
      text: bars.map((bar) => bar.text),
      textposition: "outside",
      textfont: { color: colors.text, size: 12 },
      constraintext: "none",
      cliponaxis: false,
      marker: { color: bars.map((bar) => bar.color ?? colors.muted), cornerradius: 3 },
      hovertext: bars.map(({ name, suffix = "", text }) => `${literal(name)}${suffix}: ${text}`),
      hoverinfo: "text",
    };
    const names = shortenApart(
      bars.map(({ name }) => String(name)),
      width < 420 ? 12 : 30,
    );
    const ticktext = bars.map(({ suffix = "" }, at) => `${literal(names[at])}${suffix}`);
    return {
      traces: [trace],
      layout: {
        xaxis: { ...xaxis, range: [0, longest * 1.18], fixedrange: true },
        yaxis: {
          tickvals: places,
          ticktext,
          range: [bars.length - 0.5, -0.5],
          fixedrange: true,
          ticklabelstandoff: 6,
          showgrid: false,
        },
        margin: { l: 10, r: 16, t: 2, b: 10 },
        bargap: 0.3,
      },
      still: true,
    };
  });
}
