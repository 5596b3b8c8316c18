"""`ClassAd` and `ExprTree`, as HTCondor's `classad2` presents them."""

from classad.ads.ad import ClassAd
from classad.ads.conversion import ConversionError, to_python, to_tree
from classad.ads.exprtree import ExprTree
from classad.ads.functions import register

__all__ = ["ClassAd", "ConversionError", "ExprTree", "register", "to_python", "to_tree"]
