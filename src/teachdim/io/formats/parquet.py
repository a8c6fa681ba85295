"""Apache Parquet, which is read like the DataFrame that it stores."""

from teachdim.core.errors import InputError, MissingExtraError
from teachdim.core.hypothesis_class import HypothesisClass
from teachdim.core.label_matrix import check_size
from teachdim.io.files import SourceFile, check_allocation
from teachdim.io.formats.objects import read_object
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.grid import Grid, Records

_BYTES_PER_CELL = 20  # in the Arrow table, the DataFrame and the grid


def is_parquet(source: SourceFile) -> bool:
    # The first page header starts with the byte 0x15, which excludes a text whose first heading is PAR1.
    return source.head.startswith(b"PAR1\x15")


def read_parquet(source: SourceFile, options: ReadOptions) -> HypothesisClass | Grid | Records:
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError as error:
        raise MissingExtraError("Reading Parquet", "parquet") from error

    data = source.read_bytes()
    try:
        file = ParquetFile(pyarrow.BufferReader(data))
        metadata = file.metadata
        check_size(metadata.num_rows, metadata.num_columns)
        page_bytes = sum(
            metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups)
        )
        check_allocation(page_bytes + _BYTES_PER_CELL * metadata.num_rows * metadata.num_columns)
        # As floats, large integers beside a null would lose digits.
        frame = file.read(use_threads=False).to_pandas(integer_object_nulls=True, use_threads=False)
    except InputError:
        raise
    except Exception as error:  # damaged pandas metadata fails in many ways
        raise InputError(f"This is not a Parquet file that can be read: {error}") from error
    return read_object(frame, options)
