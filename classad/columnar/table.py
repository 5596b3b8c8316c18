"""`AdTable`: many ads held by column, which can be read, written and queried."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from classad.columnar.arguments import Ad, Source, attributes_of, tree_of_source
from classad.columnar.engines import Engine, evaluator_factory
from classad.columnar.inputs import Side
from classad.columnar.protocol import TableEvaluator
from classad.columnar.results import Values
from classad.columnar.storage import ColumnTable
from classad.interpreter import evaluate
from classad.model import DEFAULT_ENVIRONMENT, Environment, Expr

# The file formats are slow to import, so the methods that need them import them.
if TYPE_CHECKING:
    from classad.columnar.io import Progress
    from classad.formats import FilePath


class AdTable(ColumnTable):
    """An immutable table with a row for each ad and a column for each attribute; names ignore case.

    A column may hold different types, and expressions, in different rows, and may be absent from some.
    Every change returns a new table that shares what did not change. `ColumnTable` has the methods that
    choose and change rows and columns.
    """

    def _initialize(self, *contents: Any, **origin: Any) -> None:
        super()._initialize(*contents, **origin)
        self._idle_evaluators: dict[EvaluatorFactory, list[TableEvaluator]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_idle_evaluators": {}}

    @classmethod
    def read(cls, path: FilePath, *, progress: Progress | None = None) -> Self:
        """Read a file of ads in any format, plain or gzipped; `-` is standard input.

        `progress` is called with the bytes read so far and, if it is known, their total.
        """
        from classad.columnar.io import load_ads

        (ads,) = load_ads(path, None, progress)
        return cls.from_store(*ads)

    @classmethod
    def read_batches(
        cls, path: FilePath, *, batch_bytes: int = 2**28, progress: Progress | None = None
    ) -> Iterator[Self]:
        """Read a file that may be larger than memory, as tables of about `batch_bytes` of it each."""
        from classad.columnar.io import load_ads

        return (cls.from_store(*ads) for ads in load_ads(path, batch_bytes, progress))

    def write(self, path: FilePath, format: str | None = None) -> None:
        """Write the ads as `long`, `new`, `json`, `jsonl` or `xml`, or as the suffix says; `.gz` compresses."""
        from classad.formats import write_file

        write_file(self, path, format)

    @classmethod
    def from_arrow(cls, table: Any) -> Self:
        """Make a table of a `pyarrow.Table`. A null is an absent attribute."""
        from classad.columnar.io import columns_from_arrow

        return cls.from_columns(columns_from_arrow(table))

    @classmethod
    def from_pandas(cls, frame: Any) -> Self:
        """Make a table of a `pandas.DataFrame`. What pandas counts as missing is an absent attribute."""
        from classad.columnar.io import columns_from_pandas

        return cls.from_columns(columns_from_pandas(frame))

    def to_arrow(self) -> Any:
        """Return a `pyarrow.Table`. A column of expressions or of mixed types becomes ClassAd text."""
        from classad.columnar.io import to_arrow

        return to_arrow(self)

    def to_pandas(self) -> Any:
        """Return a `pandas.DataFrame` that has the columns of `to_arrow`."""
        from classad.columnar.io import to_pandas

        return to_pandas(self)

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
            evaluator = factory(self, environment)
        else:
            evaluator.update(self, environment)
        yield evaluator
        idle.append(evaluator)


EvaluatorFactory: TypeAlias = Callable[[AdTable, Environment], TableEvaluator]


def evaluate_on_table(
    tree: Expr,
    my: AdTable | Ad | None,
    target: AdTable | Ad | None,
    *,
    environment: Environment = DEFAULT_ENVIRONMENT,
    engine: Engine = "auto",
) -> Values:
    """Return an expression's value for each row, where `my` or `target` is a table. Two pair row by row."""
    if isinstance(my, AdTable) and isinstance(target, AdTable):
        if len(my) != len(target):
            raise ValueError(f"tables of {len(my)} and {len(target)} rows do not pair; see classad.match")
        return Values([evaluate(tree, my.row(i), target.row(i), environment) for i in range(len(my))])
    table, other, side = (my, target, Side.ROWS) if isinstance(my, AdTable) else (target, my, Side.OTHER)
    if not isinstance(table, AdTable):
        raise TypeError("each side must be a ClassAd, a mapping or an AdTable")
    assert not isinstance(other, AdTable)
    with table.borrow_evaluator(environment, engine, len(table)) as evaluator:
        return evaluator.against(attributes_of(other)).values(tree, side)
