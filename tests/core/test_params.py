import pytest

from nearplane.errors import InvalidInput
from nearplane.params import PARAMS_BY_METHOD, parse_params


@pytest.mark.parametrize("method", PARAMS_BY_METHOD)
def test_dumped_params_parse_to_the_same(method):
    params = parse_params(
        method, {"sigma": 2, "row_transform": "snv", "preprocess": [{"step": "cut", "ranges": [[1, 2]]}]}
    )
    assert (params.method, params.subclass, params.sigma) == (method, None, 2.0)
    assert parse_params(method, params.model_dump(exclude_unset=True)) == params
    assert parse_params(method, params.model_dump()) == params


@pytest.mark.parametrize(
    ("stored", "method", "scaling"),
    [
        ({"line": False, "slope_window": 0, "scaling": "none"}, "flats", "none"),
        ({"line": True, "slope_window": 0, "scaling": "standard"}, "auto", "standard"),
        ({"slope_window": 5, "scaling": "weighted"}, "auto", "standard"),
        ({"scaling": "bent"}, "auto", "quantile"),
    ],
)
def test_flats_that_imitated_a_view_get_real_ones(stored, method, scaling):
    params = parse_params("flats", stored)
    assert (params.method, params.scaling) == (method, scaling)


@pytest.mark.parametrize("method", PARAMS_BY_METHOD)
def test_every_parameter_is_described_and_refuses_nonsense(method):
    for name, field in PARAMS_BY_METHOD[method].model_fields.items():
        assert field.description
        for value in ([1], float("nan"), float("inf"), *(() if name == "target" else (-1, 10**400))):
            with pytest.raises(InvalidInput, match=f"parameter {name} must be"):
                parse_params(method, {name: value})


@pytest.mark.parametrize(
    ("method", "given", "code", "words"),
    [
        ("svm", {}, "unknown_method", "paper, planes, flats, auto"),
        ("paper", {"dimension": 2}, "unknown_parameter", "'dimension'; its parameters are batch, "),
        ("paper", {"subclass": "kind"}, "unknown_parameter", "'subclass'"),
        ("paper", {"epochs": 0}, "invalid_parameter", "from 1 to 1000000; it is 0"),
        ("paper", {"epochs": True}, "invalid_parameter", "it is True"),
        ("paper", {"learning_rate": 0}, "invalid_parameter", "above 0"),
        ("paper", {"normalize": 1}, "invalid_parameter", "true or false"),
        ("flats", {"softness": "1"}, "invalid_parameter", "it is '1'"),
        ("flats", {"softness": True}, "invalid_parameter", "it is True"),
        ("flats", {"softness": 0, "refine_steps": 5}, "invalid_parameter", "only soft flats can be refined"),
        ("auto", {"effort": "max"}, "invalid_parameter", '"fast" or "normal" or "thorough"'),
    ],
)
def test_a_refusal_names_its_cause(method, given, code, words):
    with pytest.raises(InvalidInput, match=words) as raised:
        parse_params(method, given)
    assert raised.value.code == code
