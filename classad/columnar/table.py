"""`AdTable`: many ads held by column, which can be read, written and queried."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Final, Self, TypeAlias

from classad.ads import attributes_of
from classad.columnar.arguments import Ad, Source, Table, name_list, tree_of_source
from classad.columnar.engines import Engine, evaluator_factory
from classad.columnar.inputs import Side
from classad.columnar.protocol import TableEvaluator
from classad.columnar.results import Values
from classad.columnar.sources import store_of_any
from classad.columnar.storage import ColumnTable, JoinedStore
from classad.interpreter import evaluate
from classad.model import DEFAULT_ENVIRONMENT, Environment, Expr

# The file formats are slow to import, so the methods that need them import them.
if TYPE_CHECKING:
    from classad.columnar.io import Progress
    from classad.formats import AdSource, FilePath

_BATCH_BYTES: Final = 2**28


class AdTable(ColumnTable):
    """An immutable table with a row for each ad and a column for each attribute; names ignore case.

    A column may hold different types, and expressions, in different rows, and may be absent from some.
    Every change returns a new table that shares what did not change. `ColumnTable` has the methods that
    choose and change rows and columns.
    """

    def __init__(self, ads: Iterable[Ad] | Table = ()) -> None:
        """Make a table of ads, which may be dicts or those of `classad2`, or of a frame's rows."""
        if isinstance(ads, ColumnTable):
            self.__dict__ = ads.__getstate__() | {"_idle_evaluators": {}}
        else:
            self._initialize(store_of_any(ads))

    def _initialize(self, *contents: Any, **origin: Any) -> None:
        super()._initialize(*contents, **origin)
        self._idle_evaluators: dict[EvaluatorFactory, list[TableEvaluator]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_idle_evaluators": {}}

    @classmethod
    def read(
        cls,
        path: AdSource | Iterable[AdSource],
        *more: AdSource,
        columns: Iterable[str] | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Read paths or open files of ads, in any format or Parquet, plain or gzipped; `-` is standard input.

        `columns` keeps only these attributes, and in each ad those that they refer to. `progress` is called
        with the bytes of the present file that have been read and, if it is known, their total.
        """
        from classad.columnar.io import load_files

        batch_bytes = None if columns is None else _BATCH_BYTES
        batches = list(load_files([path, *more], batch_bytes, columns, progress))
        if len(batches) == 1:
            return cls.from_store(*batches[0])
        return cls.from_store(JoinedStore([ads.store for ads in batches]))

    @classmethod
    def read_batches(
        cls,
        path: AdSource | Iterable[AdSource],
        *more: AdSource,
        columns: Iterable[str] | None = None,
        batch_bytes: int = _BATCH_BYTES,
        progress: Progress | None = None,
    ) -> Iterator[Self]:
        """Read as `read` does what may be larger than memory, as tables of about `batch_bytes` of a file each."""
        from classad.columnar.io import load_files

        return (cls.from_store(*ads) for ads in load_files([path, *more], batch_bytes, columns, progress))

    def write(self, path: FilePath, format: str | None = None, **options: Any) -> None:
        """Write the ads in a format, or in the one that the suffix names; `.gz` compresses.

        `long`, `new`, `json`, `jsonl` and `xml` read back exactly. `parquet` and `csv` hold what `to_arrow` gives,
        and take its options.
        """
        from classad.columnar.frames import write_frame
        from classad.formats import FrameFormat, format_for, open_output, write_file

        chosen = format_for(path, format)
        if not isinstance(chosen, FrameFormat):
            if options:
                raise TypeError(f"only Parquet and CSV take {', '.join(options)}; see `select`")
            write_file(self, path, chosen)
            return
        arrow = self.to_arrow(**options)
        with open_output(path) as stream:
            write_frame(arrow, stream, chosen)

    @classmethod
    def from_arrow(cls, table: Table) -> Self:
        """Make a table of anything that speaks Arrow's stream protocol. A null is an absent attribute."""
        return cls(table)

    @classmethod
    def from_pandas(cls, frame: Any) -> Self:
        """Make a table of a `pandas.DataFrame`. What pandas counts as missing is an absent attribute."""
        return cls(frame)

    def to_arrow(
        self,
        columns: Iterable[str] | None = None,
        *,
        evaluate: bool = True,
        environment: Environment = DEFAULT_ENVIRONMENT,
    ) -> Any:
        """Return a `pyarrow.Table` of the values of all the attributes, or of `columns`. `undefined` is null.

        If an attribute needs another ad, is an `error`, or does not fit its column's type, a column `NAME_expr`
        has its source text. With `evaluate=False` the table comes back exactly as it was, because any column that
        is not of one plain type is source text.
        """
        from classad.columnar.frames import source_frame, value_frame

        wanted = self.names if columns is None else name_list(columns)
        names = list({name.lower(): name for name in wanted}.values())
        if not evaluate:
            return source_frame(self, names)
        now = dataclasses.replace(environment, now=environment.time())  # one moment for all the columns
        return value_frame(
            self,
            names,
            lambda tree, rows: evaluate_on_table(tree, self.take(rows), None, environment=now),
            now,
        )

    def to_pandas(self, columns: Iterable[str] | None = None, **options: Any) -> Any:
        """Return a `pandas.DataFrame` of what `to_arrow` gives."""
        from classad.columnar.frames import to_pandas

        return to_pandas(self.to_arrow(columns, **options))

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def to_classad2(self) -> list[Any]:
        """Return each row as a `classad2.ClassAd`, which is what `htcondor2` takes."""
        return [ad.to_classad2() for ad in self]

    def filter(self, constraint: Source, target: Ad | None = None, **options: Any) -> Self:
        """Return the rows for which `constraint` is true. The options are `CompiledExpression.evaluate`'s."""
        return self.take(evaluate_on_table(tree_of_source(constraint), self, target, **options).true)

    @contextmanager
    def borrow_evaluator(
        self, environment: Environment, engine: Engine, pairs: int
    ) -> Iterator[TableEvaluator]:
        """Lend an evaluator that no other thread is using, for work on about `pairs` pairs of ads.

        Afterwards the table keeps it, with its plans and results, for the next call.
        """
        factory = evaluator_factory(pairs, engine)
        idle = self._idle_evaluators.setdefault(factory, [])
        try:
            evaluator = idle.pop()
        except IndexError:
            # It gets a copy, since a circle would keep all this table's memory until a full collection.
            evaluator = factory(self._copy(), environment)
        else:
            evaluator.update(evaluator.table, environment)
        yield evaluator
        idle.append(evaluator)


EvaluatorFactory: TypeAlias = Callable[[AdTable, Environment], TableEvaluator]


def as_table(ads: Table | Iterable[Ad]) -> AdTable:
    """Return a table that serves for one call, during which the ads do not change."""
    return ads if isinstance(ads, AdTable) else AdTable.from_store(store_of_any(ads, may_change=False))


def evaluate_on_table(
    tree: Expr,
    my: Table | Iterable[Ad] | Ad | None,
    target: Table | Iterable[Ad] | Ad | None,
    *,
    environment: Environment = DEFAULT_ENVIRONMENT,
    engine: Engine = "auto",
) -> Values:
    """Return an expression's value for each row, where `my` or `target` is a table. Two pair row by row."""
    if isinstance(target, Mapping | None):
        assert not isinstance(my, Mapping | None)
        table, other, side = as_table(my), target, Side.ROWS
    elif isinstance(my, Mapping | None):
        table, other, side = as_table(target), my, Side.OTHER
    else:
        return _evaluate_pairs(tree, as_table(my), as_table(target), environment)
    with table.borrow_evaluator(environment, engine, len(table)) as evaluator:
        return evaluator.against(attributes_of(other)).values(tree, side)


def _evaluate_pairs(tree: Expr, my: AdTable, target: AdTable, environment: Environment) -> Values:
    if len(my) != len(target):
        raise ValueError(f"tables of {len(my)} and {len(target)} rows do not pair; see classad.match")
    return Values([evaluate(tree, my.row(row), target.row(row), environment) for row in range(len(my))])
