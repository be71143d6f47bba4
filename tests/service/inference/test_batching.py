import asyncio
import io
import json
from dataclasses import replace

import pytest

from nearplane.errors import InvalidInput
from nearplane.steps.spectral import Absorbance
from nearplane_service.inference.classifier import Classifier
from nearplane_service.inference.options import OUTPUTS, Options
from nearplane_service.inference.placement import Runner
from nearplane_service.platform.isolation import Isolation
from nearplane_service.platform.limits import Limits


def classify_together(served, *calls):
    """The answer or error of each call, and the number of rows in each matrix that was classified."""
    sizes = []
    runner = Runner(Isolation(Limits(), ["nearplane_service.app"]))
    classifier = Classifier(runner, Limits(), lambda _, counts: sizes.append(sum(counts.targets.values())))

    async def call(rows, options):
        body = io.BytesIO(json.dumps({"rows": rows}).encode())
        content, _ = await classifier.answer_json(served, body, options, as_csv=False, abandoned=None)
        return json.loads(content, parse_float=lambda text: round(float(text), 9))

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


@pytest.mark.parametrize("output", OUTPUTS)
def test_each_output_is_the_same_in_a_batch_as_alone(served, output):
    calls = [(rows, Options(outputs=[output])) for rows in ([[0.2, 0.9], [3, 2]], [{"b": 0.4, "a": 0.1}])]
    answers, _ = classify_together(served, *calls)
    assert answers == [classify_together(served, call)[0][0] for call in calls]
    assert list(answers[1]["predictions"][0]) == [output]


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
