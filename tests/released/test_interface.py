"""Programs written against any release keep working: all that it offered is still offered, on no new condition."""

import copy
import json
from pathlib import Path
from zipfile import ZipFile

import pytest

from in_process import InProcess
from released import interface


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*/interface.zip")), ids=lambda path: path.parent.name)
def released(request):
    with ZipFile(request.param) as archive:
        return {name.removesuffix(".json"): json.loads(archive.read(name)) for name in archive.namelist()}


def assert_kept(released, current):
    breaches = interface.breaches(set(released), set(current))
    assert not breaches, "\n".join(breaches)


def test_every_route_parameter_and_field_is_still_offered(released, tmp_path):
    with InProcess(tmp_path, no_worker=True) as server:
        document = server.http.get("/openapi.json").json()
    assert_kept(interface.routes(released["openapi"]), interface.routes(document))


def test_every_command_and_flag_is_still_offered(released):
    assert_kept(released["commands"], interface.commands())


def test_every_setting_is_still_offered(released):
    assert_kept(released["settings"], interface.settings())


def test_every_python_name_is_still_offered_and_can_be_called_as_before(released):
    assert_kept(released["python"], interface.python(released["names"]))


FIELDS = {"type": "object", "properties": {"mode": {"type": "string", "enum": ["a", "b"]}}}
BODY = "POST /x body application/json"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda schema: schema["properties"].update(more={"type": "object", "required": ["part"]}), []),
        (lambda schema: schema["properties"]["mode"]["enum"].append("c"), []),
        (lambda schema: schema["properties"]["mode"]["enum"].remove("b"), [f'gone: {BODY}.mode may be "b"']),
        (lambda schema: schema["properties"]["mode"].update(type="integer"), [f"gone: {BODY}.mode is string"]),
        (lambda schema: schema.update(required=["mode"]), [f"new: {BODY} requires mode"]),
    ],
)
def test_additions_pass_and_other_changes_are_named(change, expected):
    def facts(schema):
        operation = {"requestBody": {"content": {"application/json": {"schema": {"$ref": "#/body"}}}}, "responses": {}}
        return set(interface.routes({"paths": {"/x": {"post": operation}}, "body": schema}))

    change(changed := copy.deepcopy(FIELDS))
    assert interface.breaches(facts(FIELDS), facts(changed)) == expected
