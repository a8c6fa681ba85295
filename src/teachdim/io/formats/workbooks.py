"""Excel and OpenDocument workbooks."""

from io import BytesIO
from typing import Any

from teachdim.core.display import format_quoted
from teachdim.core.errors import InputError
from teachdim.io.files import OBJECT_BYTES, SourceFile, check_allocation
from teachdim.io.formats.delimited import read_records
from teachdim.io.formats.objects import convert_rows
from teachdim.io.options import ReadOptions
from teachdim.io.tabular.grid import Records

#: The first and the last (row, column), from 0.
type _CellRange = tuple[tuple[int, int], tuple[int, int]]


def is_workbook(source: SourceFile) -> bool:
    return source.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_sheet_or_text(source: SourceFile) -> Records:
    """Return the rows of an auxiliary file, such as one of costs or labels."""
    return read_workbook(source, ReadOptions()) if is_workbook(source) else read_records(source.text)


def read_workbook(source: SourceFile, options: ReadOptions) -> Records:
    """Read the first visible sheet that holds a table. An error cell is unknown."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

    data = source.read_bytes()
    is_open_document = b"mimetypeapplication/vnd.oasis" in data
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        names = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=not is_open_document) for name in names]
        if not (sheets := [sheet for sheet in sheets if sheet.height]):
            raise InputError("The workbook is empty.")
        sheet: Any = next((sheet for sheet in sheets if min(sheet.height, sheet.width) > 1), sheets[0])
        merges = (
            _list_open_document_merges(data, sheet.name) if is_open_document else sheet.merged_cell_ranges
        )
    except CalamineError as error:
        raise InputError(f"This is not a workbook that can be read: {error}.") from error
    if len(sheets) > 1:
        options.notes.append(f"sheet {format_quoted(sheet.name)} of {len(sheets)}")
    check_allocation(OBJECT_BYTES * sheet.height * sheet.width)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    first_column = sheet.start[1]
    for (top, left), (bottom, right) in merges:  # a merged cell fills its range
        if top < len(rows) and left < len(rows[top]):
            # A title starts in the first column, and a row of group headings has nothing there.
            is_caption = left <= first_column or rows[top][first_column] == ""
            end = left + 1 if is_caption else min(right + 1, len(rows[top]))
            for row in rows[top : bottom + 1]:
                row[left:end] = [rows[top][left]] * (end - left)
    return convert_rows(["?" if isinstance(cell, CellError) else cell for cell in row] for row in rows)


def _list_open_document_merges(data: bytes, sheet_name: str) -> list[_CellRange]:
    """Return the merged cells of a sheet, which Calamine lists only for Excel."""
    from xml.parsers.expat import ExpatError, ParserCreate
    from zipfile import BadZipFile, ZipFile

    merges = []
    is_in_sheet = False
    top = 0
    bottom = 0  # of the current row, which may be repeated
    column = 0

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal is_in_sheet, top, bottom, column

        def get_count(name: str) -> int:
            text = attributes.get(f"table:number-{name}", "")
            return int(text) if text.isdecimal() and len(text) < 10 else 1

        if tag == "table:table":
            is_in_sheet = attributes.get("table:name") == sheet_name
        elif is_in_sheet and tag == "table:table-row":
            top = bottom
            bottom += get_count("rows-repeated")
            column = 0
        elif is_in_sheet and tag in ("table:table-cell", "table:covered-table-cell"):
            end = (top + get_count("rows-spanned") - 1, column + get_count("columns-spanned") - 1)
            if end != (top, column):
                merges.append(((top, column), end))
            column += get_count("columns-repeated")

    parser = ParserCreate()
    parser.StartElementHandler = start_element
    try:
        with ZipFile(BytesIO(data)) as archive, archive.open("content.xml") as content:
            parser.ParseFile(content)
    except (BadZipFile, KeyError, ExpatError) as error:
        raise InputError(f"This is not a workbook that can be read: {error}.") from error
    return merges
