import asyncio
import json
from dataclasses import replace
from functools import partial

import pytest

from nearplane.errors import InvalidInput
from nearplane.steps.spectral import Absorbance
from nearplane_service.inference import tensors
from nearplane_service.inference.classifier import Classifier, read_question
from nearplane_service.inference.outputs import FIELDS
from nearplane_service.inference.writers import write_json
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import DecisionOptions
from nearplane_service.schemas.options import PredictionOptions as Options


def classify_together(served, *calls):
    """The answer or error of each call, and the number of rows in each matrix that was classified."""
    sizes = []
    classifier = Classifier(None, Limits(), lambda _, counts: sizes.append(sum(counts.targets.values())))

    async def call(rows, options):
        if isinstance(options, Options):
            body, read = {"rows": rows}, partial(read_question, served, options, write_json, Limits())
        else:
            tensor = {"name": "rows", "shape": [len(rows), 2], "datatype": "FP64", "data": rows}
            body = {"inputs": [tensor], "outputs": [{"name": name} for name in options]}
            read = partial(tensors.read_question, served, DecisionOptions(), "", Limits())
        answer = await classifier.answer_body(served, json.dumps(body).encode(), read, abandoned=None)
        return json.loads(answer.content, parse_float=lambda text: round(float(text), 9))

    async def call_all():
        return await asyncio.gather(*(call(*each) for each in calls), return_exceptions=True)

    return asyncio.run(call_all()), sizes


def test_calls_with_equal_options_share_a_matrix_however_they_were_spelt(served):
    spellings = [["class,unit"], ["class", "unit"], ["class, unit", "class"]]
    answers, sizes = classify_together(served, *(([[0, 1]], Options(outputs=outputs)) for outputs in spellings))
    assert sizes == [3]
    assert [answer["predictions"] for answer in answers] == [[{"class": 1, "unit": 1}]] * 3


def test_calls_with_other_options_are_kept_apart(served):
    answers, sizes = classify_together(served, *(([[0, 1]], Options(alpha=alpha)) for alpha in (0, 1, 0)))
    assert sizes == [2, 1]
    assert [answer["predictions"][0]["novelty"]["novel"] for answer in answers] == [False, True, False]


@pytest.mark.parametrize("output", [name for name in FIELDS if name != "claim"])
def test_each_output_is_the_same_in_a_batch_as_alone(served, output):
    calls = [(rows, Options(outputs=[output])) for rows in ([[0.2, 0.9], [3, 2]], [{"b": 0.4, "a": 0.1}])]
    answers, _ = classify_together(served, *calls)
    assert answers == [classify_together(served, call)[0][0] for call in calls]
    assert list(answers[1]["predictions"][0]) == [output]


@pytest.mark.parametrize("output", tensors.TENSORS)
def test_each_tensor_is_the_same_in_a_batch_as_alone(served, output):
    calls = [(rows, [output]) for rows in ([[0.2, 0.9], [3, 2]], [[0.1, 0.4]])]
    assert classify_together(served, *calls) == ([classify_together(served, call)[0][0] for call in calls], [3])


def test_a_faulty_row_fails_only_its_own_call(served):
    (sound, faulty), sizes = classify_together(served, ([[0, 1]], Options()), ([[0, 0], [1e308, 0]], Options()))
    assert (sound["predictions"][0]["class"], sizes) == (1, [1])
    assert isinstance(faulty, InvalidInput)
    assert faulty.detail.startswith("row 2")


def test_a_claim_is_the_same_in_a_batch_as_alone(served):
    calls = [(rows, Options(claimed="1")) for rows in ([[0.2, 0.9], [3, 2]], [[0, 1]])]
    answers, sizes = classify_together(served, *calls)
    assert (answers, sizes) == ([classify_together(served, call)[0][0] for call in calls], [3])
    assert answers[1]["predictions"][0]["claim"]["class"] == 1


def test_a_row_that_a_step_refuses_fails_only_its_own_call(served):
    chained = replace(served.model.encoding, steps=(Absorbance(False),))
    served = replace(served, model=replace(served.model, encoding=chained))
    (sound, faulty), _ = classify_together(served, ([[1, 1]], Options()), ([[1, 1], [0, 1]], Options()))
    assert (len(sound["predictions"]), faulty.code, faulty.detail[:5]) == (1, "invalid_value", "row 2")
