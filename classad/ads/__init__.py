"""`ClassAd` and `ExprTree`, as HTCondor's `classad2` presents them.

They are thin wrappers around trees. `conversion` has the rules between Python's values and the language's,
`from_classad2` takes the objects of HTCondor's own library, and `attributes` shows any ad to the evaluators.
"""

from classad.ads.ad import ClassAd
from classad.ads.attributes import attributes_of, items_of
from classad.ads.conversion import checked_name, checked_string, to_python, to_tree
from classad.ads.dict_evaluator import DictEvaluator
from classad.ads.exprtree import ExprTree
from classad.ads.from_classad2 import is_their_ad, text_of_theirs
from classad.ads.functions import register

__all__ = [
    "ClassAd",
    "DictEvaluator",
    "ExprTree",
    "attributes_of",
    "checked_name",
    "checked_string",
    "is_their_ad",
    "items_of",
    "register",
    "text_of_theirs",
    "to_python",
    "to_tree",
]
