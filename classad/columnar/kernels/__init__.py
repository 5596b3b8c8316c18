"""The code that Numba compiles, and the opcodes that name its operations.

Start with `opcodes`, then `rowwise`. Importing a module of kernels loads its machine code, or compiles it the
first time. So they are exported lazily: reading a file loads only `interning` and its format's `_splitting`.
"""

from typing import TYPE_CHECKING

from classad._support import lazy_exports
from classad.columnar.kernels.opcodes import (
    BINARY_OPCODES,
    CHOOSE_OPCODE,
    FUNCTION_OPCODES,
    INSTRUCTION_FIELDS,
    IS_OBJECT_OPCODE,
    TRUTH_OPCODE,
    UNARY_OPCODES,
    UNDECIDED,
    Opcode,
)

if TYPE_CHECKING:
    from classad.columnar.kernels.annotated import Array, annotated_kernel, unchecked, view
    from classad.columnar.kernels.bracket_splitting import split_bracketed
    from classad.columnar.kernels.codegen import FusedStep, KernelShape, is_on_disk, load_fused_kernel
    from classad.columnar.kernels.instructions import trailing_zeros
    from classad.columnar.kernels.interning import (
        TextArrays,
        encode_column,
        gather_texts,
        intern_names,
        intern_values,
        rehash,
    )
    from classad.columnar.kernels.jit import inline
    from classad.columnar.kernels.literals import NEEDS_PARSER
    from classad.columnar.kernels.long_splitting import split_long
    from classad.columnar.kernels.pairs import intersect_lines, pack_comparisons, pack_truths
    from classad.columnar.kernels.programs import run_programs
    from classad.columnar.kernels.text import (
        JSON_SYNTAX,
        NEW_SYNTAX,
        OLD_SYNTAX,
        PADDING,
        XML_SYNTAX,
        AdRows,
        Bytes,
        Spans,
    )
    from classad.columnar.kernels.vectors import (
        MAX_SORT_KEYS,
        apply_binary,
        apply_ternary,
        apply_unary,
        best_rows,
        expand_codes,
        pack_comparison,
        pack_truth,
        to_numbers,
    )
    from classad.columnar.kernels.xml_splitting import split_xml
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "codegen": "FusedStep KernelShape is_on_disk load_fused_kernel",
            "annotated": "Array view annotated_kernel unchecked",
            "instructions": "trailing_zeros",
            "jit": "inline",
            "pairs": "intersect_lines pack_comparisons pack_truths",
            "programs": "run_programs",
            "bracket_splitting": "split_bracketed",
            "interning": "TextArrays encode_column gather_texts intern_names intern_values rehash",
            "literals": "NEEDS_PARSER",
            "long_splitting": "split_long",
            "xml_splitting": "split_xml",
            "text": "JSON_SYNTAX NEW_SYNTAX OLD_SYNTAX PADDING XML_SYNTAX AdRows Bytes Spans",
            "vectors": """MAX_SORT_KEYS apply_binary apply_ternary apply_unary best_rows expand_codes
                pack_comparison pack_truth to_numbers""",
        },
    )

__all__ = [
    "BINARY_OPCODES",
    "CHOOSE_OPCODE",
    "FUNCTION_OPCODES",
    "INSTRUCTION_FIELDS",
    "IS_OBJECT_OPCODE",
    "JSON_SYNTAX",
    "MAX_SORT_KEYS",
    "NEEDS_PARSER",
    "NEW_SYNTAX",
    "OLD_SYNTAX",
    "PADDING",
    "TRUTH_OPCODE",
    "UNARY_OPCODES",
    "UNDECIDED",
    "XML_SYNTAX",
    "AdRows",
    "Array",
    "Bytes",
    "FusedStep",
    "KernelShape",
    "Opcode",
    "Spans",
    "TextArrays",
    "annotated_kernel",
    "apply_binary",
    "apply_ternary",
    "apply_unary",
    "best_rows",
    "encode_column",
    "expand_codes",
    "gather_texts",
    "inline",
    "intern_names",
    "intern_values",
    "intersect_lines",
    "is_on_disk",
    "load_fused_kernel",
    "pack_comparison",
    "pack_comparisons",
    "pack_truth",
    "pack_truths",
    "rehash",
    "run_programs",
    "split_bracketed",
    "split_long",
    "split_xml",
    "to_numbers",
    "trailing_zeros",
    "unchecked",
    "view",
]
