"""Turning a prediction log on, and sending labels for it."""


def watch(server, name, **settings):
    response = server.http.put(f"/api/v1/models/{name}/monitoring", json={"log": True} | settings)
    assert response.status_code == 200, response.text
    return response.json()


def ids_of(answer):
    return [prediction.get("id") for prediction in answer["predictions"]]


def tell(server, name, ids, labels):
    items = [{"id": given, "label": label} for given, label in zip(ids, labels, strict=True)]
    response = server.post(f"models/{name}/feedback", {"items": items})
    assert response.status_code == 200, response.text
    return response.json()
