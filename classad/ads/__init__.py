"""`ClassAd` and `ExprTree`, as HTCondor's `classad2` presents them.

They are thin wrappers around trees. `conversion` has the rules between Python's values and the language's.
"""

from classad.ads.ad import ClassAd
from classad.ads.conversion import ConversionError, checked_name, checked_string, to_python, to_tree
from classad.ads.exprtree import ExprTree
from classad.ads.functions import register

__all__ = [
    "ClassAd",
    "ConversionError",
    "ExprTree",
    "checked_name",
    "checked_string",
    "register",
    "to_python",
    "to_tree",
]
