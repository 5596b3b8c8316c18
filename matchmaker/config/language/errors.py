"""What goes wrong in a statement or a call. Whoever catches one of these knows the place, and adds it."""


class LanguageError(Exception):
    """HTCondor would refuse this statement, condition or call."""


class UnknowableError(Exception):
    """The result of this call depends on where or when HTCondor makes it."""
