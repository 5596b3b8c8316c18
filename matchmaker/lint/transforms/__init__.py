"""Reads job transforms and the job router's routes, for the expressions in them and the attributes that they set.

`reading.py` finds them in a config. Each is written in one of two syntaxes: `native.py` and `classad_syntax.py`.
"""

from matchmaker.lint.transforms.model import JOB_TRANSFORM, ROUTE, ROUTER_TRANSFORM, Transform, TransformKind
from matchmaker.lint.transforms.reading import (
    OLD_ROUTE_KNOBS,
    attributes_set_by,
    read_transforms,
    transform_expressions,
)

__all__ = [
    "JOB_TRANSFORM",
    "OLD_ROUTE_KNOBS",
    "ROUTE",
    "ROUTER_TRANSFORM",
    "Transform",
    "TransformKind",
    "attributes_set_by",
    "read_transforms",
    "transform_expressions",
]
