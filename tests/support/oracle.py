"""HTCondor's own library as the judge, and a spelling of values in which 1, 1.0 and true stay apart."""

import struct

import pytest

from classad.syntax import show

NO_ORACLE = "HTCondor's Python bindings are not installed (they exist for Linux only)"


def classad2():
    """Return HTCondor's `classad2`, or skip the test. Loading `htcondor2` first makes it act as in a daemon."""
    pytest.importorskip("htcondor2", reason=NO_ORACLE)
    return pytest.importorskip("classad2", reason=NO_ORACLE)


def spelled(value):
    """Return a value of ours as text. A real keeps every bit, which HTCondor's 16 digits do not."""
    return repr(value) if type(value) is float else show(value)


def their_value(oracle, source, my=None, target=None):
    """Return HTCondor's answer as `spelled` would write it. An abandoned evaluation is `error`, as in matching."""
    expression = oracle.ExprTree(source) if isinstance(source, str) else source
    try:
        value = expression.simplify(my, target)
    except (oracle.ClassAdException, RuntimeError):
        return "error"
    text = repr(value)
    if text.startswith("real(") or (text[0] in "-0123456789" and "." in text):
        return repr(struct.unpack("d", struct.pack("d", value.eval()))[0])
    return text
