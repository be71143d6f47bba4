"""The Units page, whose geometry must be the service's."""

import numpy as np
import pytest
from playwright.sync_api import expect

from browsing import traces

pytestmark = pytest.mark.lengthy


def test_the_regions_that_are_drawn_are_those_that_the_service_gives(server, visit):
    random = np.random.default_rng(0)
    labels = np.arange(90) % 3
    rows = random.normal(size=(90, 2)) @ [[3, 1], [0, 1]] + np.array([[0, 0], [4, 0], [1, 4]])[labels]
    recipes = {
        "console-delta": {"method": "paper", "params": {"units_per_class": 2, "epochs": 30, "readout": "delta"}},
        "console-quantile": {"method": "planes", "params": {"scaling": "quantile"}},
        "console-refined": {"method": "flats", "params": {"whitening": 0.8, "refine_steps": 10}},
        "console-derivative": {"method": "flats", "params": {"row_transform": "derivative", "dimension": 0}},
        "console-bent-line": {"method": "auto", "params": {"scaling": "bent", "line": True}},
        "console-weighted": {"method": "auto", "params": {"scaling": "weighted_quantile", "effort": "fast"}},
        "console-blend": {"method": "blend", "params": {"view_weights": {"landmarks": 30, "ramps_line": 10}}},
        "console-blend-delta": {"method": "blend", "params": {"view_weights": {"landmarks": 30}, "readout": "delta"}},
    }
    page = visit(server)
    for name, recipe in recipes.items():
        server.train(name, {"rows": rows.tolist(), "labels": labels.tolist()} | recipe)
        page.goto(f"{server.url}/#/models/{name}/units")
        expect(page.get_by_role("heading", name=name)).to_be_visible()
        regions = traces(page, "decision regions")[0]
        drawn = np.array(regions["z"])[::7, ::7].ravel().tolist()
        grid = [[x, y] for y in regions["y"][::7] for x in regions["x"][::7]]
        assert len(set(drawn)) == 3, name
        assert drawn == server.classes(name, grid, outputs="class"), name


RECOMPUTE = """async ([path, rows]) => {
  const base = document.querySelector("script[type=module]").src;
  const { measurer, preprocess } = await import(new URL("plots/geometry.js", base));
  const { viewSquares } = await import(new URL("plots/views.js", base));
  const model = await (await fetch(path)).json();
  const [squares, measures] = [viewSquares(model), model.items.map((unit) => measurer(unit, model.views))];
  return rows.map((row) => measures.map((measure) => measure(preprocess(row, model.preprocessing), squares(row))));
}"""


@pytest.mark.parametrize("transform", ["none", "derivative"])
def test_the_browser_recomputes_a_blends_distances_from_its_units_alone(server, visit, transform):
    random = np.random.default_rng(0)
    values = random.normal(size=(120, 2)).round(1)
    rows = [[x, None if at % 8 == 0 else y] for at, (x, y) in enumerate(values.tolist())]
    labels = ["abc"[int(x > 0) + int(y > 0)] for x, y in values]
    weights = {"line": 1, "weighted_landmarks": 2, "ramps_line": 3, "ramps_landmarks": 4}
    params = {"effort": "fast", "views": 5, "view_weights": weights, "row_transform": transform}
    name = f"console-views-{transform}"
    server.train(name, {"rows": rows, "labels": labels, "method": "blend", "params": params})
    probes = [*rows[:20], *(5 * random.normal(size=(20, 2))).tolist()]
    recomputed = visit(server).evaluate(RECOMPUTE, [f"api/v1/models/{name}/versions/1/units", probes])
    served = [prediction["distances"] for prediction in server.classify(name, probes)["predictions"]]
    np.testing.assert_allclose(recomputed, served, rtol=1e-8)


def test_units_are_not_drawn_where_many_rows_become_one_point(server, visit):
    rows = np.random.default_rng(0).normal(size=(80, 2))
    data = {"rows": rows.tolist(), "labels": (np.abs(rows[:, 0]) > 0.7).tolist(), "method": "flats"}
    page = visit(server)
    for at, (params, drawn) in enumerate([({"line": True}, False), ({"scaling": "bent"}, False), ({}, True)]):
        server.train(f"console-drawn-{at}", data | {"params": params})
        page.goto(f"{server.url}/#/models/console-drawn-{at}/units")
        expect(page.get_by_role("heading", name=f"console-drawn-{at}")).to_be_visible()
        symbols = [trace.get("marker", {}).get("symbol") for trace in traces(page, "decision regions")]
        assert ("star" in symbols) == drawn, params
