# SHIM
from benchmark.corpora.tables.names import NO_SPEAKER, number, plain_name  # noqa: F401
from benchmark.corpora.tables.read import read_table


def read_sheet(path, columns, required, most_rows):  # type: ignore[no-untyped-def]
    return read_table(path, required, columns, most_rows=most_rows).frame().filter(list(columns))
