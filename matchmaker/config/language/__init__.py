"""The macro language that HTCondor's configs and submit files share.

Text becomes logical lines (`lines`), and a `StatementReader` carries them out (`statements`), which fills a
`MacroTable` (`macro_table`). A value is expanded only when it is asked for (`expander`). `config_reader` and
`loader` add what only a config has: `include`, `use`, and the order of its files. All text is a `TracedText`
(`text`), which knows where each character was written.
"""

from matchmaker.config.language.checkout import CONFIG_FOLDER, is_named_as_config, is_root_file
from matchmaker.config.language.errors import LanguageError, UnknowableError
from matchmaker.config.language.expander import MACRO, MAX_EXPANDED_LENGTH, Expander, find_macros, substitute
from matchmaker.config.language.file_cache import MAX_FILE_BYTES, FileCache, decode_config
from matchmaker.config.language.functions import MacroLookup, call_function
from matchmaker.config.language.lines import LogicalLine, config_lines, is_dump, logical_lines
from matchmaker.config.language.loader import ConfigLoader
from matchmaker.config.language.macro_table import Definition, MacroTable, ReadOptions, Remark
from matchmaker.config.language.statements import Statement, StatementReader
from matchmaker.config.language.template_arguments import template_calls, template_lines
from matchmaker.config.language.template_tags import tag_pattern
from matchmaker.config.language.text import DOLLAR, HOLE, IRREGULAR, MacroUse, Origin, Trace, TracedText
from matchmaker.config.language.words import find_words, is_digits, split_at, split_words, trim, unquote

__all__ = [
    "CONFIG_FOLDER",
    "DOLLAR",
    "HOLE",
    "IRREGULAR",
    "MACRO",
    "MAX_EXPANDED_LENGTH",
    "MAX_FILE_BYTES",
    "ConfigLoader",
    "Definition",
    "Expander",
    "FileCache",
    "LanguageError",
    "LogicalLine",
    "MacroLookup",
    "MacroTable",
    "MacroUse",
    "Origin",
    "ReadOptions",
    "Remark",
    "Statement",
    "StatementReader",
    "Trace",
    "TracedText",
    "UnknowableError",
    "call_function",
    "config_lines",
    "decode_config",
    "find_macros",
    "find_words",
    "is_digits",
    "is_dump",
    "is_named_as_config",
    "is_root_file",
    "logical_lines",
    "split_at",
    "split_words",
    "substitute",
    "tag_pattern",
    "template_calls",
    "template_lines",
    "trim",
    "unquote",
]
