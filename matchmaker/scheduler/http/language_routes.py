"""The routes that answer from the request alone. They read no file and no variable of the server's."""

import io
import itertools
import json

from fastapi import APIRouter, Response

from classad import InputError
from classad.formats import read_ads
from classad.interpreter import evaluate
from classad.model import Attributes, Environment
from classad.syntax import parse, show
from matchmaker.lint import Options, lint_text
from matchmaker.scheduler.http import schemas as models
from matchmaker.scheduler.http.pagination import json_response

router = APIRouter(prefix="/v1")


@router.post("/evaluate", response_model=models.Value)
def evaluate_expression(body: models.Evaluate) -> Response:
    """The value of an expression. One that passes the evaluator's limits is `error`."""
    tree, my, target = parse(body.expression, old=True), _ad(body.my, "my"), _ad(body.target, "target")
    value = evaluate(tree, my, target, Environment(now=body.now))
    return json_response(json.dumps({"value": show(value, old=type(value) is float)}))


@router.post("/lint", response_model=models.Findings)
def lint(body: models.Lint) -> Response:
    """Findings in one config text. What it would take from a file or from `$ENV` counts as unknown."""
    options = Options(body.htcondor, body.fragment, body.external, body.select, body.ignore)
    report = lint_text(body.config, body.file, options)
    return json_response(
        json.dumps({"failed": report.failed, "findings": [f.as_dict() for f in report.findings]})
    )


def _ad(text: str, name: str) -> Attributes:
    stream: io.BufferedReader = io.BufferedReader(io.BytesIO(text.encode()))
    ads = [ad for _, ad in itertools.islice(read_ads(stream, name), 2)]
    if len(ads) > 1:
        raise InputError("expected one ad, and there are more", name)
    return ads[0].trees if ads else {}
