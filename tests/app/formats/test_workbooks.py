"""What a workbook shows and what it stores can differ."""

import io
import zipfile

import openpyxl
import pytest
import xlwt

from app.errors import Invalid, TooLarge
from app.formats.tables.history import read_fleet_file
from app.formats.tables.table import TableOptions


def devices(data):
    return {key: fields for key, (_, fields) in read_fleet_file(data, TableOptions()).devices.items()}


def xlsx(rows, formats=None, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for address, code in (formats or {}).items():
        book.active[address].number_format = code
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def ods(*rows):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    body = "".join(
        row if row.startswith("<table:table-row") else f"<table:table-row>{row}</table:table-row>" for row in rows
    )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><table:table table:name="S">{body}</table:table></office:document-content>',
        )
    return buffer.getvalue()


def cell(text, attributes='office:value-type="string"'):
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (301, "00000", "00301"),
        (7, '"C"-00', "C-07"),
        (1234, "00", "1234"),
        (305, r"00\.00", "03.05"),
        (1.1, "0.00", "1.10"),
        (301, "#,##0", "301"),
    ],
)
def test_a_name_is_read_as_the_sheet_shows_it(value, code, shown):
    data = xlsx([["device_id", "alpha_new"], [value, 52]], {"A2": code, "B2": "000"})
    assert devices(data) == {shown: {"alpha_new": 52}}


def test_the_old_excel_format_keeps_its_zeros():
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    sheet.write(0, 0, "device_id")
    sheet.write(1, 0, 301, xlwt.easyxf(num_format_str="00000"))
    book.save(buffer := io.BytesIO())
    assert list(devices(buffer.getvalue())) == ["00301"]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("#DIV/0!", "shows the error #DIV/0!"),
        ("#N/A", "shows the error #N/A"),
        ("=40+2", "has a formula without a result"),
    ],
)
def test_a_cell_without_its_value_is_named_unless_its_column_is_left_out(value, message):
    with pytest.raises(Invalid, match=f"row 3: alpha_new: cell B3 {message}"):
        devices(xlsx([["device_id", "alpha_new"], ["a", 50], ["b", value]]))
    assert list(devices(xlsx([["device_id", "site", "Remarks"], ["a", "x", value]]))) == ["a"]


def test_a_header_merged_over_two_rows_is_no_device():
    rows = [["device_id", "site", "u_1ma_new_v"], [None, None, "(V)"], ["a", "North", 620]]
    assert devices(xlsx(rows, merged=["A1:A2", "B1:B2"])) == {"a": {"site": "North", "u_1ma_new_v": 620}}


def test_opendocument():
    number = 'office:value-type="float" office:value="301"'
    data = ods(
        cell("device_id")
        + cell("site")
        + cell("u_1ma_new_v")
        + '<table:table-cell table:number-columns-repeated="16381"/>',
        cell("00301", number) + cell("North<text:s/>End", 'table:number-rows-spanned="2"') + cell("301 V", number),
        cell("b") + "<table:covered-table-cell/>",
        '<table:table-row table:number-rows-repeated="1048573"><table:table-cell table:number-columns-repeated="16384"/></table:table-row>',
    )
    assert devices(data) == {"00301": {"site": "North End", "u_1ma_new_v": 301}, "b": {"site": "North End"}}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (cell("a") + cell("#DIV/0!", 'table:formula="of:=1/0"'), "cell B2 shows the error"),
        (cell("a") + '<table:table-cell table:formula="of:=1"/>', "cell B2 has a formula without"),
        (
            '<table:table-cell table:number-columns-repeated="900000000"/>' + cell("x"),
            "more memory than a file of its size",
        ),
    ],
)
def test_opendocument_refusals(row, message):
    with pytest.raises((Invalid, TooLarge), match=message):
        devices(ods(cell("device_id") + cell("site"), row))
