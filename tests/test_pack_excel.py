"""The excel pack against excel-mcp-server."""

import random
from base64 import b64encode
from datetime import datetime

import openpyxl
import pytest

from fourgate.core.tools import is_write
from support.pack_coverage import assert_pack_accounts_for
from support.programs import pypi_bin
from support.stores import PASS, TEXTS, arguments_of, checked, started

pytestmark = pytest.mark.real

PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de"
    "0000000c49444154789c63f8cfc0000003010100c9fe92ef0000000049454e44ae426082"
)
VALUES = [
    *(text[:30_000] for text in TEXTS),
    *(0, -7, 10**15 - 1, 0.1 + 0.2, 1e-300, 2.5e21, True, False, None, "00123", "#N/A", "_x000D_"),
    *("2027-03-01", "2027-03-01T09:30", "2027-03-01T09:30:15.25", "1900-02-01", "1850-01-01"),
    *("=1+1", "=sum( C2:C3 )", '=CONCAT("a b", 1)', "=LET(x, 2, x*3)", "=SUM(H1#)", '=$C$2&"é"'),
]
STYLES = [
    {"bold": True, "fill_color": "#ffee99", "font_color": "1F4E78"},
    {"italic": True, "underline": True, "strikethrough": True, "bold": False},
    {"font_name": "Arial", "font_size": 10.5, "number_format": "#,##0.000"},
    {"number_format": "0%", "wrap_text": True, "horizontal_alignment": "center"},
    {"border_style": "thin", "border_color": "#00ff00", "vertical_alignment": "top"},
    {"border_style": "double", "locked": False, "formula_hidden": True},
]
LAYOUTS = [
    {"column_widths_chars": {"b": 21.5}, "row_heights_pt": {"2": 30}, "freeze_panes": "b2"},
    {"rows": [{"span": "40:42", "action": "hide"}], "columns": [{"span": "Z", "action": "hide"}]},
    {"tab_color": "#ff0000", "position": 1, "view": {"zoom": 150, "gridlines": False}},
    {"protection": {"enabled": True}, "print_setup": {"orientation": "landscape", "scale": 80}},
]
CONDITIONS = [
    {"type": "cell_value", "operator": "greaterThan", "values": ["5"], "fill_color": "#ff0000"},
    {"type": "color_scale", "colors": ["#ff0000", "#00ff00"]},
    {"type": "data_bar", "colors": ["#ff0000"]},
    {"type": "icon_set", "icon_set": "3Stars"},
    {"type": "contains_text", "text": "a", "font_color": "#ff0000"},
    {"type": "bottom", "count": 2, "font_color": "#ff0000"},
    {"type": "duplicate", "fill_color": "#ff0000"},
    {"type": "no_blanks", "fill_color": "#ff0000"},
]
VALIDATIONS = [
    {"type": "list", "options": ["a", "b"]},
    {"type": "whole", "operator": "between", "minimum": "1", "maximum": "9"},
    {"type": "text_length", "operator": "lessThan", "minimum": "9"},
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("books")
    (folder / "pixel.png").write_bytes(PIXEL)
    (folder / "in.csv").write_bytes(
        '\ufeffName;Sum;Day\r\n"a;\r\nb";1.234,5;31/12/2026\r\n=1+1;007;\r\n-x;12%;true\r\n'.encode()
    )
    return folder


@pytest.fixture(scope="module")
def pack(folder):
    program = pypi_bin(["excel-mcp-server==2.2.2", "mcp==2.4.1"], "excel-mcp-server")
    launch = [str(program), "stdio", "--allow-dir", str(folder)]
    with started(launch) as server, checked("excel", launch, server) as pack:
        yield pack


def contents(name, rng):
    book = {"path": f"{name}.xlsx"}
    data = {**book, "sheet": "Données & co"}
    yield "create_workbook", {**book, "sheets": ["First", "Spare"]}
    yield "create_sheet", {**book, "new_name": data["sheet"], "position": rng.choice([None, 2])}
    costs = rng.sample(range(10, 99), 4)
    people = zip(["zoe", "Émile", "bob", "Al", "Al"], "NSNSS", [*costs, costs[-1]], strict=True)
    rows = [["Name", "Region", "Cost", "Twice"]]
    rows += [[*person, f"=C{n}*2"] for n, person in enumerate(people, 2)]
    yield "write_range", {**data, "at": "A1", "rows": rows}
    odd = [rng.choices(VALUES, k=5) for _ in range(4)]
    link = {"cell": "A21", "target": rng.choice(["https://example.com/?a&b#c", "#First!$a$1"])}
    yield "write_range", {**data, "at": "a21", "rows": [["link"], *odd], "links": [link]}
    yield (
        "write_range",
        {**data, "at": "H1", "rows": [["=SEQUENCE(2)", "a,7,1.5"], [None, '"b,c",d']]},
    )
    key = rng.choice(
        [{"column": "region"}, {"column": "Name"}, {"column": "B", "order": "descending"}]
    )
    order = [key, {"column": "Cost"}]
    yield "sort_range", {**data, "range": "A1:D6", "sort_by": order}
    yield "format_range", {**data, "range": "A1:E2", "style": rng.choice(STYLES)}
    paste = rng.choice([{}, {"paste": "values"}, {"paste": "formats"}, {"skip_blanks": True}])
    yield "copy_range", {**data, "range": "A1:E6", "at": "B2", "to_sheet": "First", **paste}
    yield "copy_range", {**data, "range": "A1:C3", "at": "A30", "transpose": True}
    for area, transform in [
        ("A1:D6", {"operation": "remove_duplicates", "columns": ["Name"]}),
        ("I1:I2", {"operation": "text_to_columns", "delimiters": ["comma"]}),
        ("A21", {"operation": "text_to_columns", "fixed_widths_chars": [1, 2]}),
        ("D5:D8", {"operation": "fill", "direction": "down"}),
        ("J1:N1", {"operation": "fill", "direction": "right", "series": "linear", "step": 0.1}),
    ]:
        yield "transform_range", {**data, "range": area, "transform": transform}
    yield "replace_cells", {**book, "query": "ZOE", "replacement": rng.choice(["Zoë", "12", ""])}
    yield "replace_cells", {**data, "query": "*2", "replacement": "*4"}
    yield "goal_seek", {**data, "cell": "D2", "target": 1001, "changing_cell": "C2"}
    yield "export_csv", {**data, "csv_path": f"{name}.csv", "range": rng.choice([None, "B2:E25"])}
    spelling = {"decimal": ",", "date_order": "dmy", "as_text": rng.random() < 0.3}
    yield "import_csv", {**book, "sheet": "In", "csv_path": "in.csv", "at": "B2", **spelling}
    lines = {**data, "axis": rng.choice(["rows", "columns"]), "start": 3, "count": 2}
    yield "insert_rows_or_columns", lines
    yield "delete_rows_or_columns", lines
    yield "copy_sheet", {**data, "new_name": "Copy"}
    yield (
        "clear_range",
        {**data, "range": "A2:C2", "clear": rng.choice(["contents", "formats", "all"])},
    )
    yield "rename_sheet", {**book, "sheet": "Copy", "new_name": "Old"}
    yield "delete_sheet", {**book, "sheet": "Old"}


def decorations(name, rng, folder):
    book = {"path": str(folder / f"{name} é.xlsx")}
    data = {**book, "sheet": "Sheet"}
    made = openpyxl.Workbook()
    for row in [["Name", "Cost", "Tax"], ["a", 1, 2], ["b", 3, 4], [name, 5, 6]]:
        made.active.append(row)
    made.save(folder / "made.xlsx")
    content = b64encode((folder / "made.xlsx").read_bytes()).decode()
    yield "import_workbook", {**book, "content_base64": content}
    settings = {
        "doc_properties": {"title": name, "company": "Ours"},
        "calculation": {"mode": "manual"},
    }
    yield "set_workbook_settings", {**book, "settings": settings}
    defined = {**rng.choice([book, data]), "name": "Costs"}
    yield "set_defined_name", {**defined, "refers_to": "=Sheet!$B$2:$B$4"}
    yield "delete_defined_name", defined
    yield (
        "set_note",
        {**data, "cell": "b2", "text": f"See {rng.choice(TEXTS)[:999]}", "author": "Al"},
    )
    yield "delete_note", {**data, "cell": "B2"}
    yield "merge_cells", {**data, "range": "E1:F2"}
    yield "format_range", {**data, "range": "D1:G3", "style": rng.choice(STYLES)}
    yield "merge_cells", {**data, "range": "E1:F2", "action": "unmerge"}
    yield "set_sheet_layout", {**data, "layout": rng.choice(LAYOUTS)}
    for rule in [rng.choice(CONDITIONS)] * 2:
        yield "add_conditional_format", {**data, "range": "B2:B4", "rule": rule}
    yield "add_data_validation", {**data, "range": "B2:C4", "rule": rng.choice(VALIDATIONS)}
    yield "clear_range", {**data, "range": "B3", "clear": "rules"}
    yield "add_sparklines", {**data, "range": "H2:H4", "source": "Sheet!B2:C4"}
    yield "delete_sparklines", {**data, "range": "H3:H9"}
    chart = {**data, "chart_type": rng.choice(["column", "pie", "funnel"]), "source": "A1:B4"}
    yield "create_chart", {**chart, "at": "J2", "name": "Costs"}
    yield "create_chart", {**chart, "at": "J30", "replace": "Costs"}
    yield "create_chart", {**chart, "at": "T2"}
    yield "create_chart", {**book, "sheet": "Own", "chart_type": "line", "source": "Sheet!A1:B4"}
    yield "delete_chart", {**data, "name": "costs"}
    yield "insert_image", {**data, "image_path": "pixel.png", "at": "A30", "name": "Logo"}
    yield "delete_image", {**data, "name": "Logo"}
    pivot = {"source": "A1:C4", "row_fields": ["Name"], "value_fields": [{"field": "Cost"}]}
    yield "create_pivot_table", {**data, **pivot, "at": "A10", "name": "Sums"}
    yield "delete_pivot_table", {**data, "name": "Sums"}
    yield "set_table", {**data, "range": "A1:C4", "name": "Costs2"}
    yield (
        "set_table",
        {**data, "name": "costs2", "options": {"totals_row": True, "last_column": True}},
    )
    target = {"sheet": "Sheet", "name": "Costs2"}
    yield "add_slicer", {**data, "target": target, "field": "Name", "at": "E20"}
    yield "delete_slicer", {**data, "name": "Name"}


def each_tool(name, rng, folder):
    return [*contents(name, rng), *decorations(name, rng, folder)]


def new_sheet(pack, name):
    pack.call("create_workbook", {"path": f"{name}.xlsx"})
    return {"path": f"{name}.xlsx", "sheet": "Sheet1"}


def test_the_pack_accounts_for_each_write_tool_and_argument(pack):
    tools = filter(is_write, pack.server.tools)
    assert_pack_accounts_for("excel", tools, compared_in_code=arguments_of("excel"))


def test_varied_healthy_writes_pass(pack, folder):
    rng = random.Random(1)
    pack.assert_healthy(call for n in range(10) for call in each_tool(f"r{n}", rng, folder))


def test_each_swallowed_call_fails(pack, folder):
    rng = random.Random(2)
    rounds = (each_tool(name, rng, folder) for name in ("first", "second"))
    assert pack.assert_each_is_caught(*rounds) == pack.contracts.tools.keys()


def test_a_call_that_saves_the_file_without_its_change_never_passes(pack, folder):
    def saves_only(tool, arguments):
        file = folder / arguments.get("csv_path" if tool == "export_csv" else "path")
        if file.exists():
            (folder / "new").write_bytes(file.read_bytes())
            (folder / "new").replace(file)
        return pack.replies[tool]

    rng = random.Random(3)
    for call in each_tool("third", rng, folder):
        pack.call(*call)
    for tool, arguments in each_tool("fourth", rng, folder):
        found = pack.around(tool, arguments, lambda: saves_only(tool, arguments))  # noqa: B023
        assert found.startswith("fail"), (tool, arguments, found)
        pack.call(tool, arguments)


def test_each_kind_of_value_passes(pack):
    sheet = new_sheet(pack, "kinds")
    rows = [[value] for value in VALUES]
    assert pack.call("write_range", {**sheet, "at": "A1", "rows": rows}) == PASS, pack.outcome.trace


@pytest.mark.parametrize("value", ["x" * 40_000, 12345678901234567891], ids=["cut", "rounded"])
def test_a_value_that_the_server_changes_fails(pack, value):
    sheet = new_sheet(pack, type(value).__name__)
    assert (
        pack.call("write_range", {**sheet, "at": "A1", "rows": [[value]]}) == "fail field_mismatch"
    )
    assert pack.outcome.mismatched_fields == ("rows",)


def test_what_saving_rounds_in_other_cells_is_no_failure(pack, folder):
    made = openpyxl.Workbook()
    for n in (3, 1, 2):
        made.active.append([n, datetime(2027, 3, n, 9, 30, 15, 123456), n / 7])
    made.save(folder / "rounded.xlsx")
    sheet = {"path": "rounded.xlsx", "sheet": "Sheet"}
    order = {"range": "A1:C3", "sort_by": [{"column": "A"}], "has_header": False}
    assert pack.call("sort_range", sheet | order) == PASS
    style = {"font_size": "12", "bold": "true"}
    assert pack.call("format_range", {**sheet, "range": "A1", "style": style}) == PASS


def test_a_replacement_that_admits_to_no_match_is_no_failure(pack):
    call = {**new_sheet(pack, "empty"), "query": "a", "replacement": "b"}
    assert pack.call("replace_cells", call) == "unknown nothing_written"


def test_a_row_at_the_end_of_a_long_sheet_is_read_back(pack, folder):
    made = openpyxl.Workbook(write_only=True)
    sheet = made.create_sheet("Long")
    for n in range(20_000):
        sheet.append([f"Item {n}", n, "open"])
    made.save(folder / "long.xlsx")
    call = {"path": "long.xlsx", "sheet": "Long", "at": "A19999"}
    assert pack.call("write_range", {**call, "rows": [["new", 1], [None, 2], ["last"]]}) == PASS
    assert pack.swallow("write_range", {**call, "rows": [["new", 3]]}) == "fail field_mismatch"
