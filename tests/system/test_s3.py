import pytest
from moto.s3.responses import S3Response

from live import PATIENCE, free_port
from nearplane_service.platform.errors import Unavailable
from nearplane_service.platform.storage import Storage


@pytest.fixture
def bucket(s3):
    return s3.create_bucket()


def opened(location):
    storage = Storage(location, PATIENCE)
    storage.adopt("ours", is_first=True)
    return storage


def keys(storage):
    return list(storage.list("models"))


def refuse(monkeypatch, call, status, code):
    answer = status, {}, f'<?xml version="1.0"?>\n<Error><Code>{code}</Code><Message>No.</Message></Error>'
    monkeypatch.setattr(S3Response, call, lambda *_, **__: answer)


def test_files_are_deleted_on_a_server_without_bulk_delete(bucket, monkeypatch):
    refuse(monkeypatch, "_bucket_response_delete_keys", 501, "NotImplemented")
    storage = opened(bucket)
    storage.write("models/a", b"a")
    assert (storage.discard("models/a"), keys(storage)) == (1, [])


def test_a_refused_delete_is_logged_with_its_cause_and_not_counted(bucket, monkeypatch, caplog):
    storage = opened(bucket)
    storage.write("models/a", b"a")
    refuse(monkeypatch, "_key_response_delete", 403, "AccessDenied")
    assert (storage.discard("models/a"), keys(storage)) == (0, ["models/a"])
    assert "models/a stays in the storage for now: AccessDenied" in caplog.text


@pytest.mark.parametrize(
    ("call", "use"),
    [
        ("_key_response_put", lambda storage: storage.write("models/a", b"a")),
        ("_key_response_get", lambda storage: storage.read("models/a")),
        ("_key_response_get", Storage.probe),
        ("_bucket_response_get", keys),
    ],
)
def test_a_refusal_keeps_its_code(bucket, monkeypatch, call, use):
    storage = opened(bucket)
    refuse(monkeypatch, call, 403, "AccessDenied")
    with pytest.raises(Unavailable, match="AccessDenied: No"):
        use(storage)


@pytest.mark.parametrize("is_first", [True, False])
def test_a_missing_bucket_is_named(s3, is_first):
    with pytest.raises(Unavailable, match="NoSuchBucket"):
        Storage("s3://absent/nearplane", PATIENCE).adopt("ours", is_first)


@pytest.mark.parametrize(
    "variables",
    [
        {"AWS_ENDPOINT_URL_S3": "{url}", "AWS_ENDPOINT_URL": ""},
        {"AWS_ENDPOINT_URL_S3": "{url}", "AWS_ENDPOINT_URL": "https://127.0.0.1:{closed}"},
        {"AWS_ENDPOINT_URL_S3": "", "AWS_ALLOW_HTTP": "", "AWS_SESSION_TOKEN": "", "AWS_REGION": ""},
        {"AWS_ALLOW_HTTP": "true"},
    ],
)
def test_the_usual_variables_lead_to_the_server(s3, bucket, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(url=s3.variables["AWS_ENDPOINT_URL"], closed=free_port()))
    assert opened(bucket).installation() == "ours"


@pytest.mark.parametrize(("name", "value"), [("AWS_ALLOW_HTTP", "false"), ("AWS_ENDPOINT_URL", "127.0.0.1:9")])
def test_an_endpoint_that_cannot_work_is_refused_by_its_variable(bucket, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=name):
        Storage(bucket)


def test_a_folder_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    opened("~/np")
    assert (tmp_path / "np" / "nearplane-installation").read_text() == "ours"
