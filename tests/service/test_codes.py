"""The table of codes has what the source gives and nothing else, and the reference shows it."""

import ast
import re
from collections import defaultdict

import pytest

from manual import PROJECT
from nearplane.errors import InvalidInput, NearplaneError
from nearplane_service.api.problems import Problem, status_of
from nearplane_service.schemas import codes

REFUSALS = {code for meanings in codes.REFUSALS.values() for code in meanings}
ERRORS = {*REFUSALS, *codes.JOB_FAILURES, *codes.START_FAILURES, *codes.CLIENT_ERRORS}
SOURCES = [path for part in ("core", "service") for path in sorted(PROJECT.glob(f"{part}/**/*.py"))]


def spellings(value, scope):
    """Yields each code that an expression can give. One that is passed on from elsewhere is found where it starts."""
    match value:
        case ast.Constant(code):
            yield code
        case ast.IfExp(_, one, other):
            yield from (*spellings(one, scope), *spellings(other, scope))
        case ast.Tuple([first, *_]) | ast.Call(ast.Name("str"), [first]):
            yield from spellings(first, scope)
        case ast.List(choices) | ast.Subscript(ast.Dict(_, choices)):
            for choice in choices:
                yield from spellings(choice, scope)
        case ast.Name("code"):
            for node in ast.walk(scope):
                match node:
                    case ast.Assign([target], given) | ast.For(target, given) | ast.comprehension(target, given):
                        if re.match(r"\(?code\b", ast.unparse(target)):
                            yield from spellings(given, scope)
        case ast.Attribute(_, "code" | "crash_code") | ast.Subscript(_, ast.Constant("code")):
            pass
        case _:
            pytest.fail(f"write the code {ast.unparse(value)} out in full, so that a search finds it")


def find_codes(sources):
    """Gives the codes by the class that takes them. A function with a parameter `code` counts as what it returns."""
    modules = [list(ast.walk(ast.parse(source))) for source in sources]
    bases = {node.name: node.bases for nodes in modules for node in nodes if isinstance(node, ast.ClassDef)}

    def takes_code(name):
        parents = map(ast.unparse, bases.get(name, ()))
        return name in ("NearplaneError", "Notice", "Failed") or any(map(takes_code, parents))

    found = defaultdict(set)
    for nodes in modules:
        functions = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
        scopes = {node: function for function in functions for node in ast.walk(function)}
        makers = {
            function.name: (ast.unparse(function.returns), at)
            for function in functions
            for at, parameter in enumerate(function.args.args)
            if parameter.arg == "code"
        }
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            name = ast.unparse(call.func).rpartition(".")[2]
            kind, at = makers.get(name, (name, 0))
            found["Failed"].update(ast.literal_eval(one.value) for one in call.keywords if one.arg == "crash_code")
            if takes_code(kind):
                code = next((one.value for one in call.keywords if one.arg == "code"), None) or call.args[at]
                found[kind].update(spellings(code, scopes.get(call, call)))
    return found


@pytest.fixture(scope="module")
def given():
    return find_codes(path.read_text("utf-8") for path in SOURCES)


def test_the_table_has_the_errors_that_the_source_gives_and_no_others(given):
    assert {code for kind in given.keys() - {"Notice"} for code in given[kind]} == ERRORS


def test_the_table_has_the_warnings_that_the_source_gives_and_no_others(given):
    assert given["Notice"] == set(codes.WARNINGS)


def test_each_error_is_listed_for_the_part_that_gives_it(given):
    raised = {code for kind in given.keys() - {"Notice", "Failed", "ClientError"} for code in given[kind]}
    assert given["Failed"] <= set(codes.JOB_FAILURES)
    assert given["ClientError"] - REFUSALS <= set(codes.CLIENT_ERRORS) <= given["ClientError"]
    assert raised - REFUSALS - set(codes.START_FAILURES) == {"diverged"}


def test_a_code_that_is_put_together_is_noticed():
    with pytest.raises(pytest.fail.Exception, match="out in full"):
        find_codes(['def check(noun):\n code = f"{noun}_count"\n raise NearplaneError(code, "")'])


def test_the_service_and_the_console_look_only_for_codes_that_exist():
    text = "\n".join(path.read_text("utf-8") for path in [*SOURCES, *PROJECT.glob("service/**/*.js")])
    wanted = set(re.findall(r'\b(?:code(?:"\])? [=!]==? |tolerate\()"(\w+)"', text))
    assert {"not_recorded", "wrong_width"} <= wanted
    assert wanted <= {*ERRORS, *codes.WARNINGS}


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (NearplaneError("result_expired", ""), 410),
        (InvalidInput("model_too_large", ""), 413),
        (NearplaneError("not_recorded", ""), 404),
        (InvalidInput("not_recorded", ""), 422),
        (NearplaneError("cannot_listen", ""), 500),
    ],
)
def test_a_problem_takes_its_status_from_the_table(error, status):
    assert status_of(error) == status


def test_the_openapi_schema_lists_the_codes():
    assert set(re.findall(r"`(\w+)`", Problem.model_json_schema()["properties"]["code"]["description"])) == REFUSALS
