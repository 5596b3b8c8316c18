"""Takes secrets out of ads and knobs.

A secret is known by the name of its attribute, or by its form within any string. It gives way to a stand-in such
as `redacted-3f9c2a71b0de`. Equal secrets get the same one, so expressions that compare them answer as before.
"""

from __future__ import annotations

import hmac
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Final

from classad import InputError, ParseError
from classad.columnar import AdTable
from classad.interpreter import AttrRefsCache
from classad.model import (
    Binary,
    Expr,
    ListExpr,
    Literal,
    Record,
    Ref,
    Select,
    decode,
    encode,
    rewritten,
    without_parens,
)
from classad.syntax import parse_shared, unparse
from matchmaker.config import Config, find_knob

_SECRET_WORD: Final = (
    r"(?:pass(?:word|wd|phrase)|secret|token|credentials?|cookie|signature|authorization"
    r"|(?:api|access|secret|private|admin|account|auth|client|license)[_-]?key(?:_?id)?)"
)
# The schedd, the job router and Condor-C copy attributes under these prefixes.
_COPY: Final = r"(?:match_|exp_|orig_?|remote_|submit_|set_|last_?)*"

# Attributes that no policy reads are left out.
_CLAIM_NAME: Final = re.compile(rf"\w*ClaimId\w*|_condor_priv\w*|{_COPY}TransferKey", re.IGNORECASE)
_JOB_ENVIRONMENT_NAME: Final = re.compile(rf"{_COPY}Env(?:ironment)?", re.IGNORECASE)

# In these, every string is a secret. Numbers are none, such as the Capability of a GPU.
_SECRET_NAME: Final = re.compile(
    rf"(?:.*(?:{_SECRET_WORD}|user_?data|custom_?data|gce_?metadata|claimid\w*|transferkey|_pass|_pwd)s?"
    r"|capability)(?:_?(?:b64|base64|value|\d+))?",
    re.IGNORECASE,
)
# In these, every string with an = is, while `CondaEnv = "py3"` is not.
_ENVIRONMENT_NAME: Final = re.compile(r"env|vars|variables", re.IGNORECASE)

_VALUE: Final = r"""(?:'[^']*'|"[^"]*"|[^\s&'"]+)"""
# In any string, the group of one of these is a secret.
_SECRET_FORMS: Final = [
    re.compile(form, re.DOTALL)
    for form in (
        # A URL's user and password, but not a port, nor an image and its digest.
        r"://([^\s/:]*:(?!\d+/)(?:(?!://)\S)+|[^\s/]+)@(?!sha\d+:)",
        # A URL's arguments, such as the signature of a signed one.
        r"""://(?:(?!://)[^\s?#,])*[?#]([\w.%-]+[=&][^\s,'"]*|[\w.%-]{20,})""",
        r"(?i)\b(?:bearer|authorization: *\w+) +([\w.~+/=-]{6,})",
        # NAME=value, --name value and "name": "value".
        rf"""(?i)(?:{_SECRET_WORD}|(?<![a-z])(?:key|pass|pwd|sig))(?:=(?![=?!])|["']? *: *(?=["'])) *({_VALUE})""",
        rf"(?i)(?<!\S)--?(?:[a-z]+[_-]){{0,3}}{_SECRET_WORD} +(?!-)({_VALUE})",
        r"(?i)pass(?:word|wd|phrase): +([^\s'\"]+)",  # as YAML has it
        # A login with no scheme, as in ann:password@host.
        r"(?<!\S)[\w.-]+:([^\s/:@]+)@(?!sha\d+:)\w",
        r"^(#cloud-config\b.*)",
        r"(?<!\S)(?:-u|--user)[ =][^\s:]+:(?!\d+(?!\S))(\S+)",
        r"(-----BEGIN [A-Z ]*PRIVATE KEY-----.*)",
        r"\b(eyJ[\w-]{8,}\.[\w-]+\.[\w-]*)",  # a JSON web token, as IDTOKENS and SciTokens are
        r"\b(A[KS]IA[A-Z\d]{16}|(?:gh[pousr]|hf|github_pat)_\w{20,}|(?:glpat|xox[a-z])-[\w-]{20,})",
        r">#\d+#\d+#(?!\.\.\.)(\S+)",  # a claim id
    )
]
# A string that begins like this may be an environment, whatever its name, unless it is a certificate's subject.
_VARIABLE: Final = r"""["']?(?!(?:C|CN|DC|O|OU|UID)=)[A-Z_][A-Z\d_]*=[^=?!]"""
# One variable is enough in a job's data. Machines advertise such strings too, and jobs look for them.
_ONE_VARIABLE: Final = re.compile(_VARIABLE)
_SEVERAL_VARIABLES: Final = re.compile(rf"{_VARIABLE}.*?[\s;]'?\w+=", re.DOTALL)
# Most lines have none of these, and need not be parsed.
_HINT: Final = re.compile(
    rb"://(?:(?!://)\S)*[@?#]|:[^\s/:@]+@|#cloud|>#|\w=|-u |--user|eyj|a[ks]ia|gh[pousr]_|hf_|_pat_|glpat|xox"
    rb"|env|var|pass|pwd|secret|token|credential|cookie|sig|authoriz|bearer|key|data|claimid|capability"
)
_ATTRIBUTE: Final = re.compile(r"('[^']*'|\w+)\s*=(.*)", re.DOTALL)
_STAND_IN: Final = re.compile(r"redacted-[\da-f]{12}")


class Redactor:
    """Redacts the files of one snapshot."""

    def __init__(self) -> None:
        self._key = os.urandom(32)  # it is not kept, so that no guess can be tested against a stand-in
        self._changed: dict[str, str] = {}  # the spelling of each attribute, by its lower-case name

    def ads(self, lines: Iterable[bytes], *, are_jobs: bool = False) -> Iterator[bytes]:
        """Yield the lines of ads in the `-long` format, without their secrets. Give it the jobs first."""
        return map(lru_cache(1 << 16)(lambda line: self._line(line, are_jobs)), lines)

    def knob(self, name: str, value: str) -> str:
        """Return a knob's value without its secrets."""
        if value and _SECRET_NAME.fullmatch(name.rpartition(".")[2]) and value[0] != '"':
            return value if value.lower() in ("true", "false") else self._stand_in(value)
        if not _HINT.search(encode(f"{name} {value}").lower()):
            return value
        try:
            return self._expression(name, value)
        except ParseError:
            return self.text(value)

    def text(self, text: str) -> str:
        """Return any text without the secrets that are known by their form."""

        def replace(found: re.Match[str]) -> str:
            start, end = found.span(1)
            return text[found.start() : start] + self._stand_in(found[1]) + text[end : found.end()]

        if _SEVERAL_VARIABLES.match(text):
            return self._stand_in(text)
        for form in _SECRET_FORMS:
            text = form.sub(replace, text)
        return text

    def changed_and_read(self, tables: Iterable[AdTable], configs: Iterable[Config]) -> list[str]:
        """Return the attributes that lost a secret so far, and that an expression of these ads or knobs reads."""
        if not self._changed:
            return []
        refs = AttrRefsCache()
        trees = chain(*map(_expressions_of_ads, tables), *map(_expressions_of_knobs, configs))
        read = {name for each in set(map(refs.__getitem__, trees)) for name in (*each.own, *each.target)}
        return sorted(name for key, name in self._changed.items() if key in read)

    def _line(self, line: bytes, is_of_job: bool) -> bytes:
        lowered = line.lower()
        if not _HINT.search(lowered) and not lowered.startswith(b"_condor_priv"):
            return line
        if not (found := _ATTRIBUTE.match(decode(line))):
            return line
        name, value = found[1], found[2].strip()
        if _CLAIM_NAME.fullmatch(name) or (is_of_job and _JOB_ENVIRONMENT_NAME.fullmatch(name)):
            self._changed.setdefault(name.lower(), name)
            return b""
        try:
            is_from_job = is_of_job or name.lower() in self._changed  # a slot may copy its job's attributes
            redacted = self._expression(name.strip("'"), value, is_from_job) if '"' in value else value
        except ParseError:
            redacted = "error"  # nothing can say where its secrets lie
        if redacted == value:
            return line
        self._changed.setdefault(name.lower(), name)
        return encode(f"{name} = {redacted}\n")

    def _expression(self, name: str, text: str, is_from_job: bool = False) -> str:
        tree = parse_shared(text, old=True)
        is_data = isinstance(tree, Literal | ListExpr | Record)
        redacted = rewritten(tree, self._variable) if is_from_job and is_data else tree
        redacted = self._under_name(name, rewritten(redacted, self._node))
        return text if redacted == tree else unparse(redacted, old=True, exact=True)

    def _variable(self, node: Expr) -> Expr:
        match node:
            case Literal(str(text)) if _ONE_VARIABLE.match(text):
                return Literal(self._stand_in(text))
        return node

    def _node(self, node: Expr) -> Expr:
        match node:
            case Literal(str(text)):
                return Literal(self.text(text))
            case Record(names, values):
                return Record(names, tuple(map(self._under_name, names, values)))
            case Binary("==" | "!=" | "=?=" | "=!=" as op, left, right):  # as in TARGET.Password == "x"
                return Binary(op, self._under_name(_name(right), left), self._under_name(_name(left), right))
        return node

    def _under_name(self, name: str, value: Expr) -> Expr:
        """Return the value with the strings replaced that are secrets in an attribute of this name."""
        is_secret = _SECRET_NAME.fullmatch(name) or (
            isinstance(value, Record) and _JOB_ENVIRONMENT_NAME.fullmatch(name)
        )
        if not is_secret and not _ENVIRONMENT_NAME.search(name):
            return value

        def replace(node: Expr) -> Expr:
            match node:
                case Literal(str(text)) if text and (is_secret or "=" in text):
                    return Literal(self._stand_in(text))
            return node

        return rewritten(value, replace)

    def _stand_in(self, secret: str) -> str:
        if _STAND_IN.fullmatch(secret):
            return secret
        # == ignores case.
        return f"redacted-{hmac.digest(self._key, encode(secret.lower()), 'sha256').hex()[:12]}"


def _name(node: Expr) -> str:
    """Return the name of the attribute that a node refers to, or nothing."""
    node = without_parens(node)
    return node.name if isinstance(node, Ref | Select) else ""


def _expressions_of_ads(table: AdTable) -> Iterator[Expr]:
    return (tree for name in table.names_with_expressions() for _, tree in table.column(name).expressions())


def _expressions_of_knobs(config: Config) -> Iterator[Expr]:
    for name in config.explicit_names():
        if (knob := find_knob(name)) and knob.ads:
            with suppress(InputError):  # whatever uses the knob will say what is wrong with it
                yield from filter(None, [config.expression(name)])
