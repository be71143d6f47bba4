"""An option is declared once, and the client and the commands follow from that."""

import io
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Literal

import numpy as np
import pandas as pd
import pytest
import typer
from pydantic import Field
from typer.testing import CliRunner

from live import free_port
from nearplane_service import Client, ClientError
from nearplane_service.cli import app
from nearplane_service.client.bodies import as_body, plain_options
from nearplane_service.commands.command import command
from nearplane_service.schemas import options


class Extended(options.ClassifyOptions, frozen=True):
    least_share: float = Field(0.5, description="Newly declared.")
    strict: bool = False
    mode: Literal["soft", "hard"] | None = None
    also: options.Names = ()
    policy: dict[str, float] = Field({})


def test_a_new_field_becomes_a_flag_and_only_those_given_are_passed_on():
    seen, alone = [], typer.Typer()
    alone.command()(command(Extended)(lambda client, given: seen.append(given)))

    def run(*arguments):
        return CliRunner().invoke(alone, arguments, env={"COLUMNS": "200"})

    assert "Newly declared." in run("--help").stdout
    run()
    run("--least-share", "0.25", "--no-strict", "--mode", "soft", "--also", "a", "--also", "b", "--policy", '{"x": 1}')
    assert seen == [{}, {"least_share": 0.25, "strict": False, "mode": "soft", "also": ["a", "b"], "policy": {"x": 1}}]
    assert (run("--mode", "wet").exit_code, run("--policy", "").exit_code) == (2, 1)


def test_a_new_field_is_a_keyword_that_goes_with_rows_and_with_files():
    given = {"least_share": 0.25, "policy": {"x": 1}}
    with as_body(Extended, [[0, 1]], given | {"mode": None}) as request:
        assert request["json"] == given | {"rows": [[0, 1]]}
    with as_body(Extended, io.BytesIO(b"0,1"), given) as request:
        assert request["data"] == {"least_share": 0.25, "policy": '{"x": 1}'}


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("train", [options.TrainOptions]),
        ("classify", [options.ClassifyOptions]),
        ("score", [options.ScoreOptions]),
        ("transfer", [options.TransferOptions]),
        ("evaluate", [options.EvaluateOptions]),
        ("compare", [options.CompareOptions]),
        ("drift", [options.EvaluateOptions, options.PeriodOptions]),
        ("feedback", [options.FeedbackOptions, options.PeriodOptions]),
        ("monitoring", [options.MonitoringOptions, options.TrafficOptions]),
        ("datasets add", [options.DatasetOptions]),
    ],
)
def test_a_command_offers_every_option_of_its_calls(name, kinds):
    shown = CliRunner().invoke(app, [*name.split(), "--help"], env={"COLUMNS": "200"}).stdout.split()
    flags = {"--" + field.replace("_", "-") for kind in kinds for field in kind.model_fields}
    assert flags - set(shown) <= {"--wait"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("drift", "m", "rows.csv", "--since", "1h"), "--since picks logged rows"),
        (("drift", "m", "--alpha", "0"), "--alpha needs a FILE"),
        (("feedback", "m", "--skip-rows", "1"), "--skip-rows needs a FILE"),
        (("feedback", "m", "labels.csv", "--version", "1"), "--version picks logged rows"),
        (("monitoring", "m", "--erase", "--no-log"), "takes no setting"),
    ],
)
def test_flags_that_do_not_go_together_are_a_wrong_use(arguments, words):
    done = CliRunner().invoke(app, [*arguments, "--url", f"127.0.0.1:{free_port()}"])
    assert (done.exit_code, words in done.stderr) == (2, True)


def test_an_unknown_keyword_is_named_before_anything_is_sent():
    with Client(f"127.0.0.1:{free_port()}") as client, pytest.raises(ClientError) as caught:
        client.train("typo", "absent.csv", sead=None)
    assert caught.value.code == "unknown_field"
    assert caught.value.detail.startswith("sead is not an option")
    assert " seed," in caught.value.detail


def test_options_may_be_the_values_that_numpy_and_pandas_give():
    given = {"seed": np.int64(3), "ignore": pd.Index([400, 402]), "params": MappingProxyType({"a": np.arange(2)})}
    assert plain_options(options.TrainOptions, given) == {"seed": 3, "ignore": ["400", "402"], "params": {"a": [0, 1]}}
    moment = datetime(2020, 1, 2, 3, tzinfo=UTC)
    period = plain_options(options.PeriodOptions, {"since": moment.date(), "until": moment})
    assert (period["since"], datetime.fromisoformat(period["until"])) == ("2020-01-02", moment)
    with pytest.raises(ClientError, match="params can't be sent as JSON"):
        plain_options(options.TrainOptions, {"params": {"rate": np.nan}})
