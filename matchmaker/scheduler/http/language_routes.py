"""The routes that evaluate and lint. They read only the request: no file or variable of the server's."""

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
from matchmaker.scheduler.http import schemas
from matchmaker.scheduler.http.pagination import json_response

router = APIRouter(prefix="/v1")


@router.post("/evaluate", response_model=schemas.Value)
def evaluate_expression(body: schemas.Evaluate) -> Response:
    """Evaluate an expression. One that exceeds the evaluator's limits is `error`."""
    tree = parse(body.expression, old=True)
    my, target = _parse_ad(body.my, "my"), _parse_ad(body.target, "target")
    value = evaluate(tree, my, target, Environment(now=body.now))
    return json_response(json.dumps({"value": show(value, old=type(value) is float)}))


@router.post("/lint", response_model=schemas.Findings)
def lint(body: schemas.Lint) -> Response:
    """Lint one config text. What it would take from a file or from `$ENV` counts as unknown."""
    options = Options(body.htcondor, body.fragment, body.external, body.select, body.ignore)
    report = lint_text(body.config, body.file, options)
    findings = [finding.as_dict() for finding in report.findings]
    return json_response(json.dumps({"failed": report.failed, "findings": findings}))


def _parse_ad(text: str, field: str) -> Attributes:
    """Return the one ad in a field of the request. Empty text is an empty ad."""
    stream: io.BufferedReader = io.BufferedReader(io.BytesIO(text.encode()))
    ads = [ad for _, ad in itertools.islice(read_ads(stream, field), 2)]
    if len(ads) > 1:
        raise InputError("expected one ad, and there are more", field)
    return ads[0].trees if ads else {}
