import io
import math
import tarfile
import zipfile

import openpyxl
import pandas as pd
import pytest

from image_multilabel import SourceError, limits
from tests.helpers import encoded, labels_of, make_source, pets, picture, plan, splits_of

EXPECTED = {"007.jpg": ["oak"], "7.jpg": ["oak", "elm"]}


@pytest.fixture
def trees(source):
    return make_source(source, EXPECTED)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"id": ["007", "7"], "oak": [1, 1], "elm": [0.0, 1.0]}),
        pd.DataFrame({"oak": [True, True], "elm": [False, True]}, index=["007", "7"]),
        pd.DataFrame({"id": ["007", "7"], "oak": [1, 1], "elm": pd.array([None, 1], "Int64")}),
        pd.DataFrame({"id": ["7", "007"], "tags": [["oak", "elm"], ["oak"]]}, index=[5, 9]),
    ],
)
def test_a_dataframe_and_its_parquet_file(trees, frame):
    def as_sets(made):
        return {name: set(labels) for name, labels in labels_of(made).items()}

    expected = {name: set(labels) for name, labels in EXPECTED.items()}
    assert as_sets(plan(trees, table=frame)) == expected
    frame.to_parquet(trees / "labels.parquet")
    assert as_sets(plan(trees)) == expected


def test_a_workbook_with_a_sheet_for_each_split(trees):
    book = openpyxl.Workbook()
    book.active.append(["How to fill in this workbook"])
    for name, row in [("Train", ["007", 1, False]), ("Test", [7, 1.0, True])]:
        sheet = book.create_sheet(name)
        for cells in (["Survey"], [], ["photo", "oak", "elm"], row):
            sheet.append(cells)
    book.save(trees / "labels.xlsx")
    made = plan(trees)
    assert (labels_of(made), splits_of(made)) == (EXPECTED, {"7.jpg": "test"})

    book["Test"].append(["lost", 1, 0])
    book.save(trees / "labels.xlsx")
    with pytest.raises(SourceError, match=r"labels.xlsx\[Test\]:5"):
        plan(trees)


def save_workbook(folder, rows, merged=()):
    book = openpyxl.Workbook()
    for cells in rows:
        book.active.append(cells)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(folder / "labels.xlsx")


def test_a_merged_cell_counts_in_each_of_its_rows(trees):
    save_workbook(trees, [["Survey"], ["photo", "label"], ["007", "oak"], [7]], ["A1:B1", "B3:B4"])
    assert labels_of(plan(trees)) == {"007.jpg": ["oak"], "7.jpg": ["oak"]}
    rows = [["photo", "label"], [7, "oak"], [None, "elm"], ["007", "oak"]]
    save_workbook(trees, rows, ["A2:A3"])
    assert labels_of(plan(trees)) == {"007.jpg": ["oak"], "7.jpg": ["elm", "oak"]}


@pytest.mark.parametrize("formula", ["#N/A", "#REF!", "=B2"])
def test_a_formula_without_a_result_is_not_taken_for_no_label(trees, formula):
    for rows in (
        [["photo", "label"], ["007", "oak"], [7, formula]],
        [["photo", "oak", "elm"], ["007", "x", "x"], [7, "x", formula]],
    ):
        save_workbook(trees, rows)
        with pytest.raises(SourceError, match=r'labels.xlsx:3: "#'):
            plan(trees)
    save_workbook(trees, [["photo", "label", "link"], ["007", "oak", formula], [7, "elm", formula]])
    assert labels_of(plan(trees)) == {"007.jpg": ["oak"], "7.jpg": ["elm"]}


def test_a_failed_formula_in_a_csv_is_no_class(trees):
    (trees / "labels.csv").write_text("photo,label\n007,oak\n7,#N/A\n")
    with pytest.raises(SourceError, match=r"labels.csv:3.*#N/A.*`no_label`"):
        plan(trees)
    assert labels_of(plan(trees, labels={"no_label": "#N/A"})) == {"007.jpg": ["oak"], "7.jpg": []}


def test_a_few_repeats_in_a_large_table_are_duplicates_or_conflicts(source):
    rows = "".join(f"{n}.jpg,{'oak' if n % 2 else 'elm'}\n" for n in range(30))
    make_source(
        source, [f"{n}.jpg" for n in range(30)], {"t.csv": f"file,label\n{rows}1.jpg,oak\n"}
    )
    assert len(plan(source).examples) == 30
    (source / "t.csv").write_text(f"file,label\n{rows}1.jpg,elm\n")
    with pytest.raises(SourceError, match=r't.csv:32.*t.csv:3.*separator = ""'):
        plan(source)
    assert labels_of(plan(source, labels={"separator": ""}))["1.jpg"] == ["elm", "oak"]


@pytest.mark.parametrize(
    "names",
    [[f"toy{n} kind{n}" for n in range(12)] + ["kind1"], [f"fish{n}, Latin{n}" for n in range(12)]],
)
def test_many_names_that_may_be_several_tags_are_asked_about(source, names):
    rows = "".join(f'{n}.jpg,"{name}"\n' for n, name in enumerate(names))
    make_source(source, [f"{n}.jpg" for n in range(len(names))], {"t.csv": f"file,label\n{rows}"})
    with pytest.raises(SourceError, match="one class or several"):
        plan(source)
    assert set(plan(source, labels={"separator": ""}).class_names) == set(names)


def test_skipping_leaves_out_the_whole_image_of_a_bad_row(source):
    table = "file,label,value\na.jpg,oak,1\na.jpg,elm,eh\nb.jpg,elm,1\n"
    make_source(source, ["a.jpg", "b.jpg", "c.jpg"], {"t.csv": table})
    labels = {"tags_column": "label", "value_column": "value"}
    made = plan(source, on_error="skip", labels=labels, splits={"unlabelled": "predict"})
    assert labels_of(made) == {"b.jpg": ["elm"], "c.jpg": []}
    assert splits_of(made) == {"c.jpg": "predict"}
    assert [(problem.place, problem.image) for problem in made.problems] == [("t.csv:3", "a.jpg")]


def test_a_copy_in_several_class_folders_is_one_image(source):
    make_source(source, ["oak/1.png", "oak/2.png", "elm/2.png"])
    (source / "elm/1.png").write_bytes((source / "oak/1.png").read_bytes())
    made = plan(source)
    assert labels_of(made) == {
        "elm/1.png": ["elm", "oak"],
        "elm/2.png": ["elm"],
        "oak/2.png": ["oak"],
    }
    assert not made.warnings


def test_kept_columns_get_types_that_lose_nothing(trees):
    (trees / "t.csv").write_text("id;oak;Age;Zip;kg/m;Site\n007;1;41;01234;2,5;north\n7;0;9;99;;\n")
    made = plan(trees, labels={"keep": ["Age", "Zip", "kg/m", "Site"]})
    assert made.field_types == {"Age": int, "Zip": str, "kg_m": float, "Site": str}
    assert made.examples[0].fields == (41, "01234", 2.5, "north")
    assert math.isnan(made.examples[1].fields[2])


def test_findings_name_the_columns_left_out(trees):
    (trees / "t.csv").write_text("id,width,oak,elm,Site\n007,640,1,0,north\n7,480,1,1,south\n")
    assert "columns left out: width, Site" in plan(trees).findings[0]


def test_images_are_found_by_content_through_links_and_outside_the_folder(tmp_path, source):
    make_source(
        tmp_path,
        files={"far/a": encoded(picture(1)), "far/b.dat": encoded(picture(2)), "far/c": "text"},
    )
    (tmp_path / "far/loop").symlink_to(tmp_path / "far")
    (source / "t.csv").write_text("file,oak\na,1\nb.dat,0\n")
    for path in ("../far", str(tmp_path / "far")):
        made = plan(source, images={"paths": [path]})
        assert labels_of(made) == {"far/a": ["oak"], "far/b.dat": []}


def test_a_row_cannot_reach_outside_images_paths(source):
    make_source(source, ["in/a.jpg", "out/b.jpg"], {"t.csv": "file,oak\na.jpg,1\n../out/b.jpg,1\n"})
    with pytest.raises(SourceError, match=r"t.csv:3: no image"):
        plan(source, images={"paths": ["in"]})


def pack(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        return
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
        link = tarfile.TarInfo("photos/link.jpg")
        link.type, link.linkname = tarfile.SYMTYPE, str(path)
        archive.addfile(link)


@pytest.mark.parametrize("name", ["all.zip", "all.tar", "all.tar.gz"])
def test_an_archive_counts_as_unpacked_where_it_lies(source, name):
    members = {"photos/a.jpg": b"", "__MACOSX/photos/b.jpg": b"", "t.csv": b"id,oak\na,1\n"}
    pack(source / name, members)
    for paths in (["."], [name]):
        made = plan(source, images={"paths": paths})
        assert (labels_of(made), made.warnings) == ({"photos/a.jpg": ["oak"]}, [])


def test_several_archives_are_kept_apart(source):
    for split in ("train", "test"):
        pack(source / f"{split}.zip", {"oak/1.jpg": b"1", "elm/1.jpg": b"2"})
    assert splits_of(plan(source)) == {"test/elm/1.jpg": "test", "test/oak/1.jpg": "test"}


@pytest.mark.parametrize("name", ["all.zip", "all.tar"])
def test_no_member_is_written_outside(tmp_path, source, name):
    pack(source / name, {"oak/1.jpg": b"", f"{tmp_path}/abs.jpg": b"", "../../up.jpg": b""})
    with pytest.raises(SourceError, match="points outside"):
        plan(source)
    assert not list(tmp_path.rglob("*.jpg"))


@pytest.mark.parametrize("name", ["all.zip", "all.tar.gz"])
def test_an_archive_that_expands_too_far_or_is_damaged_is_refused(source, name, monkeypatch):
    pack(source / name, {"a.bmp": bytes(2**22)})
    monkeypatch.setattr(limits, "_ARCHIVE_BYTES_ALWAYS_ALLOWED", 2**20)
    with pytest.raises(SourceError, match="limit"):
        plan(source)
    (source / name).write_bytes((source / name).read_bytes()[:40])
    with pytest.raises(SourceError, match="cannot be unpacked"):
        plan(source)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (lambda: "file,tags\n0.png," + "x" * 1_000_001, "a cell of too many"),
        (lambda: "file,tags\n0.png," + "," * 17_000_000, "a line of too many"),
        (lambda: "file,tags\n0.png," + "|".join(map(str, range(100_001))), "100,001 classes"),
        (lambda: "file,tags\n0.png,a" + "\n" * 50_000_001, "rows"),
    ],
)
def test_a_table_past_a_limit_is_refused(source, table, cause):
    (pets(source) / "labels.csv").write_text(table())
    with pytest.raises(SourceError, match=f"labels.csv.*{cause}.*limit"):
        plan(source)


def test_a_huge_file_and_a_far_off_cell_are_refused_unread(source):
    with (pets(source) / "labels.csv").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(SourceError, match="bytes, past the limit"):
        plan(source)
    (source / "labels.csv").unlink()
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(source / "labels.xlsx")
    with pytest.raises(SourceError, match="cells, past the limit"):
        plan(source)


def test_a_table_of_splits_that_cannot_be_used_is_told_of(source):
    make_source(source, ["oak/a.jpg", "elm/b.jpg"], {"train_test_split.txt": "1 0\n2 1\n"})
    assert [(w.file, w.kind) for w in plan(source).warnings] == [
        ("train_test_split.txt", "unused splits")
    ]
