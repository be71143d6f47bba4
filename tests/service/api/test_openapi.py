import json
import re

from live import PATIENCE


def test_the_docs_page_loads_only_the_services_own_files(server):
    page = server.http.get("/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(assets) >= 2
    for asset in assets:
        assert asset.startswith("/")
        assert server.http.get(asset).status_code == 200


def test_every_reference_in_the_document_resolves(server):
    document = server.http.get("/openapi.json").json()
    references = set(re.findall(r'"\$ref": "([^"]+)"', json.dumps(document)))
    assert "#/components/schemas/Data" in references
    assert references <= {f"#/components/schemas/{name}" for name in document["components"]["schemas"]}


def test_every_example_works_as_it_stands(server):
    """In the order of the page. Ids are the only values that no example can know."""
    calls = 0
    for path, methods in server.http.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            if "{id}" in path or method == "delete":
                continue
            values = {
                parameter["name"]: next(iter(parameter["examples"].values()))["value"]
                for parameter in operation.get("parameters", [])
                if "examples" in parameter
            }
            query = {name: value for name, value in values.items() if f"{{{name}}}" not in path}
            content = operation.get("requestBody", {}).get("content")
            if content and "application/json" not in content:
                continue
            for example in content["application/json"]["examples"].values() if content else [{"value": None}]:
                if path.endswith("/feedback") and content:
                    example["value"]["items"][0]["id"] = server.classify("xor", [[0, 1]])["predictions"][0]["id"]
                if path.endswith("/score"):
                    query["wait"] = PATIENCE
                    example["value"]["dataset"] = server.post("datasets", files={"file": b"a,b\n0,1\n"}).json()["id"]
                response = server.http.request(method, path.format(**values), params=query, json=example["value"])
                assert response.is_success, (path, response.text)
                if response.status_code == 202:
                    assert response.json()["status"] == "succeeded"
                calls += 1
    assert calls >= 14
