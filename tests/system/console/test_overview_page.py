"""A version's origin and notes."""

from playwright.sync_api import expect

from browsing import button, card
from live import PATIENCE


def test_the_origin_names_the_group_and_notes_are_edited_as_text(server, visit):
    lines = (f"s{row // 3},{row % 5},{row % 7},x,{row // 3 % 2}\n" for row in range(36))
    file = ("<b>may.csv", "sample,a,b,note,kind\n" + "".join(lines))
    fields = {"method": "planes", "ignore": "note", "tags": '{"a=b": "c"}', "keep_data": True}
    server.post(
        "models/origin/train", files={"file": file, "validation_file": file}, data=fields, params={"wait": PATIENCE}
    )
    page = visit(server, "models/origin/overview")
    for text in ("<b>may.csv · 36 rows", "Groupsample · 12 groups", "Ignorednote", "Validation data", "Rows kept"):
        expect(card(page, "Origin")).to_contain_text(text)

    button(page, "Edit the notes").click()
    page.get_by_label("Description").fill("<img src=x onerror=alert(1)>")
    button(page, "Save").click()
    expect(card(page, "Notes").locator("dl")).to_contain_text("<img src=x")
    assert server.get("models/origin/versions/1")["tags"] == {"a=b": "c"}

    button(page, "Edit the notes").click()
    page.get_by_label("Tags").fill("=nameless")
    button(page, "Save").click()
    expect(card(page, "Notes").get_by_role("alert")).to_contain_text("needs a name")
    page.get_by_label("Tags").fill("site = north\n\nrule=a=b")
    button(page, "Save").click()
    expect(card(page, "Notes").locator("dl")).to_contain_text("sitenorth")
    assert server.get("models/origin/versions/1")["tags"] == {"site": "north", "rule": "a=b"}
