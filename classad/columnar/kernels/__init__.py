"""The code that Numba compiles, and the opcodes that name its operations.

Start with `opcodes`, then `rowwise`. Importing a module of kernels loads its machine code, or compiles it the
first time. So they are exported lazily: reading a file loads only `scanning`, and evaluating only `vectors`.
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
    from classad.columnar.kernels.codegen import FusedStep, KernelShape, is_on_disk, load_fused_kernel
    from classad.columnar.kernels.programs import run_programs
    from classad.columnar.kernels.scanning import (
        BLANK,
        NEEDS_PARSER,
        PADDING,
        Bytes,
        classify_lines,
        find_ads,
        gather_lines,
        number_lines,
        rehash,
        transpose_ads,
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
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "codegen": "FusedStep KernelShape is_on_disk load_fused_kernel",
            "programs": "run_programs",
            "scanning": """BLANK NEEDS_PARSER PADDING Bytes classify_lines find_ads gather_lines number_lines
                rehash transpose_ads""",
            "vectors": """MAX_SORT_KEYS apply_binary apply_ternary apply_unary best_rows expand_codes
                pack_comparison pack_truth to_numbers""",
        },
    )

__all__ = [
    "BINARY_OPCODES",
    "BLANK",
    "CHOOSE_OPCODE",
    "FUNCTION_OPCODES",
    "INSTRUCTION_FIELDS",
    "IS_OBJECT_OPCODE",
    "MAX_SORT_KEYS",
    "NEEDS_PARSER",
    "PADDING",
    "TRUTH_OPCODE",
    "UNARY_OPCODES",
    "UNDECIDED",
    "Bytes",
    "FusedStep",
    "KernelShape",
    "Opcode",
    "apply_binary",
    "apply_ternary",
    "apply_unary",
    "best_rows",
    "classify_lines",
    "expand_codes",
    "find_ads",
    "gather_lines",
    "is_on_disk",
    "load_fused_kernel",
    "number_lines",
    "pack_comparison",
    "pack_truth",
    "rehash",
    "run_programs",
    "to_numbers",
    "transpose_ads",
]
