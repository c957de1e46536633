import csv
import errno
import io
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from binopt import BinaryActiveOptimizer
from binopt.cli._study import open_history


def told(path="run.db", **options):
    optimizer = BinaryActiveOptimizer(storage=path, **options)
    return repr((optimizer.Xi, optimizer.yi))


def write_xlsx(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)


def fill_in(path, values):
    """Put `values` in the last column, and sort the rows another way."""
    if path.endswith(".csv"):
        header, *rows = csv.reader(io.StringIO(Path(path).read_text("utf-8")))
        with open(path, "w", encoding="utf-8", newline="") as file:
            filled = [[*row[:-1], y] for row, y in zip(rows, values, strict=True)]
            csv.writer(file).writerows([header, *filled[::-1]])
    else:
        book = openpyxl.load_workbook(path)
        for row, y in zip(list(book.active.rows)[1:], values, strict=True):
            row[-1].value = y
        book.save(path)


@pytest.mark.parametrize("sheet", ["lab.csv", "lab.xlsx"])
def test_the_laboratory_round_trip(binopt, sheet):
    binopt(f"ask run.db -n 8 -o {sheet}")
    optimizer = BinaryActiveOptimizer(storage="run.db")
    asked = optimizer.pending
    fill_in(sheet, [0.5, None, "failed", -1e-3, 0, None, 2, 3])
    assert "--force" in binopt.fails(f"ask run.db -o {sheet}")
    binopt(f"import run.db {sheet}")
    assert binopt.messages == "Recorded 5 values and 1 failures; 0 were known, and 2 are blank.\n"
    table = optimizer.get_result().to_dataframe().sort_index()
    np.testing.assert_array_equal(table.y, [0.5, np.nan, -1e-3, 0, 2, 3])
    np.testing.assert_array_equal(table.iloc[:, :4], [asked[trial] for trial in table.index])
    assert list(optimizer.pending) == [1, 5]

    binopt("tell run.db 0 0.6 --replace")
    before = Path("run.db").read_bytes()
    binopt(f"import run.db {sheet}")
    assert Path("run.db").read_bytes() == before


@pytest.mark.parametrize("sheet", ["all.csv", "all.xlsx"])
def test_an_export_stays_text_and_is_imported_as_the_same_study(binopt, sheet):
    binopt("init a.db --space mixed.toml")
    binopt("init b.db --space mixed.toml")
    first = BinaryActiveOptimizer(storage="a.db", direction="maximize")
    coats = first.space_.blocks[0].categories
    designs = [{"coat": [c, "=A1"], "y": 1 / 3 - i / 8, "turns": 9} for i, c in enumerate(coats)]
    first.tell(designs * 2, [*np.arange(19) / 8, None], info={"note": "=1+1"})
    binopt("tell a.db 19 --failed --replace --reason", "=cmd\x1b[0m")
    binopt(f"export a.db -o {sheet}")
    if sheet.endswith(".csv"):
        assert binopt("export a.db") == Path(sheet).read_text("utf-8")
        cells = [c for row in csv.reader(io.StringIO(binopt("export a.db"))) for c in row]
        assert "'=A1" in cells
        assert all(float(cell) < 0 for cell in cells if cell.startswith(tuple("=+-@")))
    else:
        cells = [cell for row in openpyxl.load_workbook(sheet).active for cell in row]
        assert {cell.data_type for cell in cells if cell.value in ("=A1", "007")} == {"s"}
        assert "f" not in {cell.data_type for cell in cells}
    for study in ("a.db", "b.db", "b.db"):
        binopt(f"import {study} {sheet}")
        assert told(study, direction="maximize") == repr((first.Xi, first.yi))
    assert len(first.yi) == 20
    (shown,) = binopt.json("show b.db --json")
    assert (shown["best"], shown["failed"][0]["error"][:4]) == (None, "=cmd")  # all break the rule


@pytest.mark.parametrize(
    "text",
    [
        "x0,x1,x2,x3,y\n0,0,1,1,1234.5\n1,0,1,0,\n1,0,0,0,-0.25",
        "\ufeffIn May,,\r\n\r\n Y , X3,x2,x1,x0,\r\n1234.5,1,1,0,0,\r\n,,\r\n−.25,0,0,0,1.0,\r\n",
        "sep=;\nx0;x1;x2;x3;y\n0;0;1;1;1.234,5\n1;0;0;0;-0,25",
        'b2\tb1\tb3\tb4\tresult\tnote\n0\t0\t1\t1\t"1,234.5"\tok\nFALSE\tTRUE\t0\t0\t-2.5D-1',
        "a,b,c,d,value\n0,0,1,1,1234.5\na,b,c,d,value\n1,0,0,0,-0.25",
        ",bits,y\n0,0011,1234.5\n1,'1000,-0.25",
        'design,y\n00 11,1234.5\n"[1, 0, 0, 0]",-0.25',
        "trial,p,q,r,s,y\n0,0,0,1,1,１２３４．５\n1,1,0,0,0,-0.25\xa0",
        "trial,x,y\n70,0011,1234.5\n0,1000,-0.25",
    ],
)
def test_a_sheet_is_read_as_people_save_it(binopt, text):
    Path("old.csv").write_text(text, "utf-8", newline="")
    for _ in range(2):
        binopt("import run.db old.csv")
        assert told() == "([array([0, 0, 1, 1]), array([1, 0, 0, 0])], [1234.5, -0.25])"


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("11,2", "Row 3: bits has '11', which is not a string of 4 bits. A spreadsheet may"),
        ("1.01E+03,2", "'1.01E+03', which is not a string of 4 bits. A spreadsheet may"),
        ("0021,2", "Row 3: bits has '0021', which is not a string of 4 bits."),
        ("0011,n/a", "Row 3: y has 'n/a', which is no number"),
        ("0011,0,43", "Row 3: it has more cells"),
        ('0011,"1,234"', "Row 3: '1,234' may be 1234 or 1.234"),
        ('0011,1.234\n0001,"2,5"', "Row 3: '1.234' may be 1.234 or 1234"),
        ('0011,"2\n0001,3', "not CSV"),
        ("0011,2 µm", "--encoding"),
    ],
)
def test_a_doubtful_row_is_named_and_nothing_is_imported(binopt, rest, message):
    Path("old.csv").write_text(f"bits,y\n1111,1\n{rest}", "cp1252")
    assert message in binopt.fails("import run.db old.csv")


@pytest.mark.parametrize(
    ("text", "message", "option"),
    [
        ("x0,x1,x2,x3,fom\n1,1,1,1,5", "--result", "--result FoM"),
        ("trial,y\n0,5", "use --replace", "--replace"),
        ("trial,bits,y\n1,1111,5", "is 1, but 0 in the pending trial 1", "--by-design"),
        ("bits;y\n1111;5.000", "may be 5 or 5000", "--decimal ."),
        ("x0,x1,x3,y\n1,1,1,5", "lacks 1 of the 4 columns of a design: x2", None),
        ("x0,x1,x2,x3,x4,y\n1,1,1,1,0,5", "['x4'] look like sites", None),
        ("x0,x1,x2,x3,y\n1,1,2,1,5", "Row 2: x2 has '2'", None),
        ("x0,x1,x2,x3,y\n1,1,,1,5", "Row 2: x2 is blank", None),
        ("trial,p,q,r,s,by,y\n1,1,1,1,1,Jo,5", "lacks 4 of the 4", None),
        ("trial,y,y\n1,5,6", "2 columns named 'y'", None),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(binopt, text, message, option):
    assert [1] * 4 not in [each["x"] for each in binopt.json("ask run.db -n 2")]
    binopt("tell run.db 0 1")
    Path("lab.csv").write_text(text)
    assert message in binopt.fails("import run.db lab.csv")
    if option:
        binopt(f"import run.db lab.csv {option}")
        assert BinaryActiveOptimizer(storage="run.db").yi[-1] == 5


def test_a_later_sheet_is_read_by_the_names_of_the_first(binopt):
    Path("may.csv").write_text("Fe,Co,Ni,Cr,y\n1,0,0,0,1")
    Path("june.csv").write_text("Cr,Ni,Co,Fe,y\n1,1,0,0,2")
    binopt("import run.db may.csv")
    binopt("import run.db june.csv")
    assert told() == "([array([1, 0, 0, 0]), array([0, 0, 1, 1])], [1.0, 2.0])"


def test_the_laboratorys_own_columns_are_kept_whatever_their_name_or_length(binopt):
    Path("lab.csv").write_text(f"bits,y,error,state,log\n0011,5,0.2,solid,{'a' * 200_000}")
    binopt("import run.db lab.csv")
    (info,) = BinaryActiveOptimizer(storage="run.db").get_result().infos
    assert info == {"error": "0.2", "state": "solid", "log": "a" * 200_000}


@pytest.mark.parametrize(
    ("known", "sheet", "expected"),
    [
        ([1], [2, 1], [1, 2]),
        ([1], [2, 3], [2, 3]),
        ([1, 2], [3, 1], [1, 3]),
        ([1, 2], [3, 4], [3, 4]),
    ],
)
def test_replacing_loses_none_of_a_designs_repeats(binopt, known, sheet, expected):
    optimizer = BinaryActiveOptimizer(storage="run.db")
    optimizer.tell([[0, 0, 1, 1]] * len(known), known)
    Path("lab.csv").write_text("bits,y\n" + "".join(f"0011,{y}\n" for y in sheet))
    for _ in range(2):
        binopt("import run.db lab.csv --replace")
        assert optimizer.yi == expected


def test_a_formula_gives_the_value_that_was_saved_with_it(binopt):
    rows = [["bits", "y"], ["0001", 5], ["0010", "=1+1"], [], ["0011", 6], ["0100", "=2+2"]]
    write_xlsx("typed.xlsx", rows)
    with zipfile.ZipFile("typed.xlsx") as typed, zipfile.ZipFile("lab.xlsx", "w") as saved:
        for name in typed.namelist():  # give each formula a result: ten times its last digit
            xml = re.sub(rb"(\d)</f><v( ?/>|></v>)", rb"\1</f><v>\g<1>0</v>", typed.read(name))
            saved.writestr(name, xml)
    binopt("import run.db lab.xlsx")
    assert BinaryActiveOptimizer(storage="run.db").yi == [5, 10, 6, 20]


def test_a_workbook_hides_nothing(binopt):
    binopt("init long.db --bits 16")
    write_xlsx("long.xlsx", [["bits", "y"], [1111111111111110, 1]])
    assert "Row 2" in binopt.fails("import long.db long.xlsx")
    write_xlsx(
        "lab.xlsx", [["bits", "y"], ["0011", "=1+1"]], [["bits", "y", "by"], [1000, 3, "Jo"]]
    )
    assert "--sheet" in binopt.fails("import run.db lab.xlsx")
    assert "'=1+1', which is no number" in binopt.fails("import run.db lab.xlsx --sheet Sheet1")
    binopt("import run.db lab.xlsx --sheet Sheet2")
    assert BinaryActiveOptimizer(storage="run.db").get_result().infos == [{"by": "Jo"}]


def test_files_past_the_limits_or_of_another_kind_are_refused(binopt, monkeypatch):
    with open("big.csv", "wb") as file:
        file.truncate(512_000_001)
    assert "limit of 512 MB" in binopt.fails("import run.db big.csv")
    monkeypatch.setattr("binopt._tables._reading.MAX_UNPACKED_BYTES", 10**6)
    with zipfile.ZipFile("big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", b" " * (10**6 + 1))
    assert "more than 1 MB" in binopt.fails("import run.db big.xlsx")
    Path("text.xlsx").write_text("bits,y")
    assert "as an xlsx file" in binopt.fails("import run.db text.xlsx")


def values(path="run.db"):
    return [trial.value for trial in open_history(path).told]


@pytest.mark.parametrize(
    "text",
    [
        "bits,y\n0001,70\n0011,{}\n0111,60",
        "bits,y\n0011,{}",
        "trial,y\n0,70\n1,{}",
        "trial,y\n0,70\n0,{}",
        "trial,bits,y\n11,0001,70\n12,0011,{}",
    ],
)
def test_a_slip_in_a_sheet_is_named_and_can_be_corrected(binopt, text):
    if "bits" not in text:
        binopt("ask run.db -n 2")
    Path("lab.csv").write_text(text.format(850))
    binopt("import run.db lab.csv")
    expected = [85 if y == 850 else y for y in values()]
    Path("lab.csv").write_text(text.format(85))
    message = binopt.fails("import run.db lab.csv")
    assert re.search(r"y is 85, but this design has 850 in trial \d.*--replace.*--repeat", message)
    for option in ("--replace", "--replace", ""):
        binopt(f"import run.db lab.csv {option}")
        assert values() == expected


def import_rows(binopt, rows, option=""):
    Path("lab.csv").write_text("bits,y\n" + rows.replace("|", "\n"))
    return binopt.run(f"import run.db lab.csv {option}")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("0011,850", "0011,85|0111,60", [85, 60]),
        ("0011,0.85|0001,0.7", "0001,70|0111,60|0011,85|1111,9|1110,8", [85, 70, 60, 9, 8]),
    ],
)
def test_a_corrected_sheet_with_further_rows_is_no_repeat(binopt, old, new, expected):
    import_rows(binopt, "1000,1|1001,2|1010,3")
    import_rows(binopt, old)
    refused = import_rows(binopt, new)
    assert (refused.exit_code, "--replace" in refused.stderr) == (1, True)
    import_rows(binopt, new, "--replace")
    assert values() == [1, 2, 3, *expected]


@pytest.mark.parametrize(
    ("rows", "option", "note"),
    [
        ("0001,70|0011,", "--replace", "trials [1] now have no result"),
        ("0001,70|1011,850", "--replace", "trials [1] now have no result"),
        ("1011,850", "--replace", "binopt discard"),
        ("0001,70", "--repeat", "write the row twice"),
    ],
)
def test_an_import_names_what_it_does_not_change(binopt, rows, option, note):
    import_rows(binopt, "0001,70|0011,850")
    assert note in import_rows(binopt, rows, option).stderr


def test_a_correction_that_looks_like_rounding_is_named(binopt):
    binopt("ask run.db")
    binopt("tell run.db 0 85.37")
    Path("lab.csv").write_text("trial,y\n0,85.4")
    binopt("import run.db lab.csv")
    assert ("only after rounding" in binopt.messages, values()) == (True, [85.37])
    binopt("import run.db lab.csv --replace")
    assert values() == [85.4]


def test_real_repeats_are_all_kept(binopt):
    sheets = [
        ("0011,5\n0011,5", "", [5, 5]),
        ("0011,5\n0011,6\n0011,5", "", [5, 5, 6]),  # the same sheet, with one more row
        ("0111,7\n1111,8\n0001,1", "", [5, 5, 6, 7, 8, 1]),
        ("0111,9\n1000,4", "", [5, 5, 6, 7, 8, 1, 9, 4]),  # another sheet
        ("0001,2", "--repeat", [5, 5, 6, 7, 8, 1, 9, 4, 2]),
    ]
    for rows, option, expected in sheets:
        Path("lab.csv").write_text(f"bits,y\n{rows}")
        for each in (option, ""):
            binopt(f"import run.db lab.csv {each}")
            assert values() == expected
    Path("lab.csv").write_text("bits,y\n0001,3")
    assert "column named trial" in binopt.fails("import run.db lab.csv --replace")


def test_a_repeated_row_of_a_trial_is_a_repeat(binopt):
    (asked,) = binopt.json("ask run.db")
    for rows, expected in [("56", [5, 6]), ("65", [5, 6]), ("5655", [5, 6, 5, 5])]:
        Path("lab.csv").write_text("trial,y" + "".join(f"\n0,{y}" for y in rows))
        binopt("import run.db lab.csv")
        assert values() == expected
    assert open_history("run.db").rows.tolist() == [asked["x"]] * 4


@pytest.mark.parametrize(
    ("number_format", "recorded"), [("0.0%", []), ("0%;[Red]-0%", []), ('0.0"%"', [0.995])]
)
def test_a_cell_formatted_as_a_percentage_is_named(binopt, number_format, recorded):
    book = openpyxl.Workbook()
    book.active.append(["bits", "y"])
    book.active.append(["0011", 0.995])
    book.active["B2"].number_format = number_format
    book.save("lab.xlsx")
    message = binopt.run("import run.db lab.xlsx").stderr
    assert values() == recorded
    assert ("Row 2: y has the percentage 99.5%" in message) == (not recorded)


@pytest.mark.parametrize("text", ["y,result\n0,,5", "y,Yield\n0,,5", "y,value\n0,1,\n1,,5"])
def test_results_beside_a_blank_y_are_not_overlooked(binopt, text):
    binopt("ask run.db -n 2")
    Path("lab.csv").write_text(f"trial,{text}")
    assert f"['{text[2:].split()[0]}'] has numbers" in binopt.fails("import run.db lab.csv")


def as_excel_saves(cell):
    """Excel keeps 3 digits of a number in scientific notation, and 11 characters of any other."""
    if not re.fullmatch(r"-?\d*\.\d+(e.*)?", cell):
        return cell
    return f"{float(cell):.2E}" if "e" in cell else f"{float(cell):.9g}"


@pytest.mark.parametrize("first_column", [0, 1], ids=["with numbers", "without"])
def test_a_sheet_that_excel_has_rounded_holds_the_same_trials(binopt, first_column):
    Path("s.toml").write_text(
        'blocks = [{type = "real", low = 1.234e-8, high = 1e-6, log = true}, '
        '{type = "real", low = 0, high = 1}, '
        '{type = "categorical", categories = [0.12345678912, 2]}]'
    )
    binopt("init r.db --space s.toml --seed 0")
    optimizer = BinaryActiveOptimizer(storage="r.db")
    optimizer.tell([1.234e-8, 0.5, 2], 1)
    optimizer.tell(optimizer.ask(3), [0.4301234567891, 1.7412345e-07, 12345.678912345])
    optimizer.ask()
    before = told("r.db")
    rows = list(csv.reader(binopt("export r.db").splitlines()))
    assert "1.74E-07" in map(as_excel_saves, rows[3])

    def save():
        lines = (",".join(map(as_excel_saves, row[first_column:5])) for row in rows)
        Path("saved.csv").write_text("\n".join(lines))

    save()
    for option in ("", "--replace"):
        binopt(f"import r.db saved.csv {option}")
        assert told("r.db") == before
    rows[-1][4] = "7"
    save()
    binopt("import r.db saved.csv")
    assert (optimizer.pending, optimizer.yi[4:]) == ({}, [7])


@pytest.mark.parametrize("sheet", ["u.csv", "u.xlsx"])
def test_bytes_that_are_no_text_are_exported(binopt, sheet):
    binopt("ask run.db")
    binopt("tell run.db 0 1 --info", '"caf\udce9 \uffff °C"')
    binopt(f"export run.db -o {sheet}")
    binopt("init b.db --bits 4")
    binopt(f"import b.db {sheet}")
    assert re.fullmatch("caf\udce9 . °C", open_history("b.db").trials[0].info)


@pytest.mark.parametrize("line", ["export run.db", "ask run.db -n 3"])
@pytest.mark.parametrize("sheet", ["e.csv", "e.xlsx"])
def test_a_full_disk_spares_the_earlier_file_and_leaves_nothing_pending(
    binopt, monkeypatch, line, sheet
):
    def write_half(path, data):
        path.write_text("trial")
        raise OSError(errno.ENOSPC, "No space left on device")

    Path(sheet).write_text("earlier")
    files = sorted(Path().iterdir())
    monkeypatch.setattr(Path, "write_bytes", write_half)
    done = binopt.run(f"{line} -o {sheet} --force")
    assert (done.exit_code, f"No space left on device: '{sheet}'" in done.stderr) == (1, True)
    assert (Path(sheet).read_text(), sorted(Path().iterdir())) == ("earlier", files)
    assert open_history("run.db").pending == []
