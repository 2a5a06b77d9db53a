"""The reader that gives a table's values the meanings of format 1."""

from ..._tables.columns import Column
from ..._tables.encoding import Encoded, Encoder, encode_categories
from ..._tables.frames import Table
from ..._tables.ids import Spelling
from ..._tables.reader import TableReader
from .columns import FirstColumn
from .values import category_key, identifier


class TableReaderOf1(TableReader):
    @property
    def spellings(self) -> list[Spelling]:
        return [identifier]

    def _column(self, table: Table, name: str) -> Column:
        return FirstColumn.of(name, table.columns[name])

    def _encode(self, encoder: Encoder, column: Column) -> Encoded:
        if encoder["kind"] != "category":
            return super()._encode(encoder, column)
        return encode_categories(encoder, *column.keys(category_key))
