"""A model's monitoring page, and scoring as a job."""

import pandas as pd
import pyarrow.parquet as pq
from playwright.sync_api import expect

from browsing import MARKUP, button, card, confirm, download, drop, link, request_to_train, traces
from live import eventually
from watching import ids_of, sample, train, watch


def test_the_log_is_turned_on_shows_its_rows_and_takes_labels(server, visit, errors):
    train(server, name := "console-watched", keep_data=True)
    server.http.delete(f"/api/v1/models/{name}/monitoring")
    page = visit(server, f"models/{name}/monitoring")
    expect(page.get_by_text("No logged rows")).to_be_visible()
    button(page, "Turn on").click()
    expect(card(page, "Prediction log")).to_contain_text("Every prediction is kept for 30 days")

    rows, labels = sample(1)
    ids = ids_of(server.classify(name, [row | {"y": row["y"] + 3} for row in rows]))
    button(page, "Refresh").click()
    assert sum(traces(page, "Rows over time")[0]["y"]) == 60
    assert round(sum(trace["y"][-1] for trace in traces(page, "Classes over time")), 9) == 1
    assert round(sum(trace["y"][-1] for trace in traces(page, "Verdicts over time")), 9) == 1
    expect(card(page, "Drift")).to_contain_text("These rows have drifted")
    assert "Most shifted: y" in eventually(lambda: traces(page, "Drift over time")[1]["hovertext"])[0]

    lines = [f"{given},{label}\n" for given, label in zip(ids, [MARKUP, *labels[1:]], strict=True)]
    drop(card(page, "Live accuracy"), "labels.csv", "id,kind\n" + "".join(lines))
    expect(card(page, "Live accuracy")).to_contain_text("Took 60 labels")
    expect(card(page, "Live accuracy")).to_contain_text(MARKUP)
    assert traces(page, "Live accuracy by day")[0]["y"] == [server.get(f"models/{name}/feedback")["accuracy"]]
    button(page, "Train with these rows").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("replaces version 1")
    button(dialog, "Train").click()
    expect(dialog).to_contain_text(MARKUP)
    assert "status of 409" in errors.pop()
    button(dialog, "Train anyway").click()
    expect(page.locator("main > header")).to_contain_text("120 rows")

    link(page, "Try it").click()
    page.get_by_role("radio", name="Drop a file").check()
    drop(page, "new.csv", pd.DataFrame(rows).assign(kind=labels).to_csv(index=False))
    download(page, "Download CSV")
    assert sum(item["rows"] for item in server.get(f"models/{name}/traffic")["items"]) == 60
    answers = download(page, "Log, and download with ids").read_bytes()
    assert server.post(f"models/{name}/feedback", files={"file": answers}).json()["accepted"] == 60

    link(page, "Monitoring").click()
    card(page, "Prediction log").get_by_text("Settings").click()
    watch(server, name, retention_days=365)
    page.get_by_label("Percent of predictions").fill("50")
    button(page, "Save").click()
    expect(card(page, "Prediction log")).to_contain_text("50% of the predictions are kept for 365 days")
    confirm(page, "Erase the log", "Erase")
    expect(page.get_by_text("No logged rows")).to_be_visible()


def test_a_few_rows_are_no_good_news_and_a_version_without_rows_shows_the_way_on(server, visit):
    train(server, name := "console-forgetful")
    rows, labels = sample(1)
    ids = ids_of(server.classify(name, rows[:4]))
    page = visit(server, f"models/{name}/monitoring")
    expect(card(page, "Drift").locator(".notice").first).to_contain_text("Too few rows to tell")
    expect(card(page, "Drift")).to_contain_text("only gross drift would show")
    drop(card(page, "Live accuracy"), "labels.csv", f"id,kind\n{ids[0]},{labels[0]}\n")
    expect(card(page, "Live accuracy")).to_contain_text("kept no rows")
    link(page, "Train a new version").click()
    drop(page, "another.csv", "x,y,kind\n1,2,a\n3,4,b\n")
    expect(card(page, "another.csv")).to_contain_text("2 rows")
    page.go_back()
    link(page, "Add the first table again").click()
    drop(page, "first.csv", pd.DataFrame(rows).assign(kind=labels).to_csv(index=False))
    sent = request_to_train(page, exists=True)
    assert (sent["like"], sent["keep_data"]) == (1, True)


def test_a_file_is_scored_as_a_job(server, visit, xor):
    page = visit(server, f"models/{xor}/try")
    page.get_by_role("radio", name="Drop a file").check()
    drop(page, "new.csv", "name,a,b\nfirst,0,1\nsecond,1,1\n")
    button(page, "Score as a job").click()
    page.get_by_role("dialog").get_by_label("Format").select_option("parquet")
    button(page, "Start").click()
    expect(card(page, "Progress")).to_contain_text("2 rows scored with version 1")
    saved = pq.read_table(download(page, "Download Parquet")).to_pydict()
    assert (saved["name"], saved["predicted_class"]) == (["first", "second"], [1, 0])
    confirm(page, "Delete the result", "Delete")
    expect(card(page, "Progress")).to_contain_text("no longer kept")
    link(page, "Jobs").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("2 rows scored")
