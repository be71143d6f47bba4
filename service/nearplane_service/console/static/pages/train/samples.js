// Tables to try the console with.

import { send } from "../../api.js";

/** The measurements of Anderson and Fisher (1936), as scikit-learn ships them. */
async function irises() {
  const response = await send(new URL("../../iris.csv", import.meta.url), { accept: "text/csv" });
  return new File([await response.blob()], "iris.csv");
}

/** Made-up rows along two lines that cross: no one boundary parts them, and one unit a class does. */
function crossingLines() {
  const scatter = (row, stride) => ((row * stride) % 1) - 0.5;
  const rows = Array.from({ length: 160 }, (_, row) => {
    const [name, slope] = row % 2 ? ["falling", -0.6] : ["rising", 0.9];
    const x = 4 * scatter(row, 0.618034);
    const y = slope * x + 0.3 * (scatter(row, 0.754878) + scatter(row, 0.569841));
    return `${x.toFixed(3)},${y.toFixed(3)},${name}\n`;
  });
  return new File(["x,y,line\n", ...rows], "crossing-lines.csv");
}

export const SAMPLES = [
  { title: "Fisher's irises", make: irises },
  {
    title: "Two crossing lines, by the paper's rule",
    make: crossingLines,
    preset: { method: "paper", params: { units_per_class: 1, epochs: 100 } },
  },
];
