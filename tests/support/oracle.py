"""HTCondor's own library as the judge, and one way of writing a value down so that types stay apart."""

import struct

import pytest

from classad.syntax import show

NO_ORACLE = "HTCondor's Python bindings are not installed (they exist for Linux only)"


def classad2():
    """The module, behaving as it does inside a daemon."""
    pytest.importorskip("htcondor2", reason=NO_ORACLE)
    return pytest.importorskip("classad2", reason=NO_ORACLE)


def spelled(value):
    """A value of ours as text. A real keeps every bit, which HTCondor's 16 digits do not."""
    return repr(value) if type(value) is float else show(value)


def their_value(oracle, source, my=None, target=None):
    """What `spelled` must give. Matching reads an evaluation that HTCondor gives up on as `error`."""
    expression = oracle.ExprTree(source) if isinstance(source, str) else source
    try:
        value = expression.simplify(my, target)
    except (oracle.ClassAdException, RuntimeError):
        return "error"
    text = repr(value)
    if text.startswith("real(") or (text[0] in "-0123456789" and "." in text):
        return repr(struct.unpack("d", struct.pack("d", value.eval()))[0])
    return text
