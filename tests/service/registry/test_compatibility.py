import pytest

from live import PATIENCE, QUICK, XOR, assert_problem, slow
from nearplane_service.registry.compatibility import Interface, describe_changes

CODE = "incompatible_version"
OTHER = XOR | QUICK | {"feature_names": ["a", "c"]}
STRICT = {"compatible": "true"}


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


@pytest.fixture(scope="module")
def exports(server, xor):
    """Of two models that differ in a feature."""
    server.train("other-features", OTHER)
    return [server.http.get(f"/api/v1/models/{name}/versions/1/export").content for name in (xor, "other-features")]


def add(server, name, export, **query):
    return server.post(f"models/{name}/versions", files={"file": export}, params=query)


def point(server, name, alias, version, **query):
    return server.http.put(f"/api/v1/models/{name}/aliases/{alias}", json={"version": version}, params=query)


@pytest.mark.parametrize(
    ("kinds", "used", "classes", "told"),
    [
        ({"a": "numeric", "b": "numeric"}, "", [0, 1], ""),
        ({"b": "numeric", "a": "numeric"}, "a", [0, 1], "has the features in another order"),
        ({"a": "categorical", "b": "numeric"}, "a", [0, 1], "changes the kind of 'a'"),
        ({"a": "numeric", "b": "numeric"}, "ab", [0, 1], "needs the formerly unused 'b'"),
        ({"c": "numeric", "b": "numeric"}, "c", [0, 1], "adds the features 'c'; drops the features 'a'"),
        ({"a": "numeric", "b": "numeric"}, "a", [False, 1], "adds the classes False; drops the classes 0"),
    ],
)
def test_whatever_a_caller_would_notice_is_a_change(kinds, used, classes, told):
    old = Interface({"a": "numeric", "b": "numeric"}, frozenset("a"), [0, 1])
    assert describe_changes(old.changes_to(Interface(kinds, frozenset(used), classes))) == told


def test_an_import_warns_or_is_refused_only_if_it_would_be_served(server, exports):
    name = "imported-over"
    assert CODE not in codes(add(server, name, exports[0], **STRICT).json())
    assert_problem(add(server, name, exports[1], **STRICT), 409, CODE, "adds the features 'c'")
    assert codes(answer := add(server, name, exports[1]).json())[0] == CODE
    assert answer["version"] == 2
    assert CODE not in codes(server.get(f"models/{name}/versions/2"))
    assert codes(point(server, name, "default", 2, **STRICT).json()) == []
    assert CODE not in codes(add(server, name, exports[0], **STRICT).json())


def test_moving_an_alias_and_deleting_mind_the_callers(server, exports):
    name = "moved-about"
    for export in exports:
        add(server, name, export)
    assert codes(point(server, name, "stable", 1, **STRICT).json()) == []
    assert_problem(point(server, name, "stable", 2, **STRICT), 409, CODE, "under the alias stable")
    assert_problem(point(server, name, "default", 1, **STRICT), 409, CODE, "version 1 would replace version 2")
    assert_problem(server.http.delete(f"/api/v1/models/{name}/versions/2", params=STRICT), 409, CODE)
    model = server.get(f"models/{name}")
    assert (model["aliases"], model["serving_version"]) == ({"stable": 1}, 2)

    assert codes(point(server, name, "default", 1).json()) == [CODE]
    assert_problem(server.http.delete(f"/api/v1/models/{name}/aliases/default", params=STRICT), 409, CODE)
    assert "Nearplane-Warning" not in server.http.delete(f"/api/v1/models/{name}/aliases/stable", params=STRICT).headers
    assert server.http.delete(f"/api/v1/models/{name}/aliases/default").headers["Nearplane-Warning"] == CODE
    assert server.http.delete(f"/api/v1/models/{name}/versions/2").headers["Nearplane-Warning"] == CODE
    assert server.http.delete(f"/api/v1/models/{name}/versions/1", params=STRICT).status_code == 204


def test_a_job_warns_or_is_refused_at_once(server, exports):
    name = "trained-over"
    path = f"models/{name}/train"
    add(server, name, exports[0])
    assert_problem(server.post(path, OTHER, params=STRICT), 409, CODE, "drops the features 'b'")
    file = {"file": b"a,b,y\n0,0,0\n1,1,0\n0,1,2\n1,0,2\n"}
    assert_problem(server.post(path, files=file, params=STRICT), 409, CODE, "adds the classes 2")
    assert server.get("jobs", model=name)["items"] == []
    same = server.post(path, XOR | QUICK, params=STRICT | {"wait": PATIENCE}).json()
    assert (same["version"], CODE in codes(same)) == (2, False)
    assert codes(server.post(path, OTHER, params={"wait": PATIENCE}).json())[0] == CODE


def test_a_job_fails_if_what_is_served_changes_before_it_ends(server, exports):
    name = "overtaken"
    add(server, name, exports[1])
    point(server, name, "default", 1)
    ahead = server.submit("ahead", slow())
    job = server.post(f"models/{name}/train", XOR | QUICK, params=STRICT).json()
    server.http.delete(f"/api/v1/models/{name}/aliases/default")
    server.post(f"jobs/{ahead}/cancel")
    job = server.wait(job["id"])
    assert (job["status"], job["error"]["code"]) == ("failed", CODE)
    assert add(server, name, exports[1]).json()["version"] == 2


@pytest.mark.parametrize(("stored", "changed"), [("au", []), ("absorbance", []), ("counts", ["counts to absorbance"])])
def test_a_unit_that_was_stored_as_its_files_abbreviated_it_is_the_same_unit(stored, changed):
    old, new = (Interface.of({"features": [], "classes": [], "reading": {"y_unit": y}}) for y in (stored, "absorbance"))
    assert old.changes_to(new)["units_changed"] == changed
