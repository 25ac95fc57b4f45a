"""Motion and attribute tables, as spreadsheet programs save them."""

import pytest

import downloads
import saving
from assertions import expect_error
from vosboard.datasets.sidecars import read_attributes, read_image_set, read_motion


@pytest.mark.parametrize(
    "text",
    [
        "sequence,object,frame,dx,dy,remarks\n007,1,00003,1.5,-2,checked\n",
        "\ufeffCars\r\n\r\nSequence;Object;Frame;dy;dx;\r\n007;1;3;-2;1,5;\r\n;;;;\r\n",
        'sequence\tobject\tframe\tdx\tdy\n"007"\t1.0\t3\t 1.5 \t−2\n',
    ],
)
def test_motion_accepts_spreadsheet_dialects(tmp_path, text):
    (tmp_path / "m.csv").write_bytes(text.encode())
    assert read_motion(tmp_path / "m.csv") == {"007": {(1, 3): (1.5, -2)}}


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ("a,1,1,x", "invalid_cell"),
        ('a,1,1,"1,234"', "ambiguous_number"),
        ("a,1,1,1,5", "invalid_table"),
        ("a,1,0,1", "duplicate_row"),
    ],
)
def test_invalid_motion_row_is_reported_with_its_line(tmp_path, row, code):
    (tmp_path / "m.csv").write_text(f"sequence,object,frame,dx\na,1,0,0\n{row}\n")
    with expect_error(code, match=r"m\.csv, line 3"):
        read_motion(tmp_path / "m.csv")


@pytest.mark.parametrize(
    "text", ["Sequence  FM   OCC\nno   True False\n", "sequence,FM,OCC\nno,1,\n"]
)
def test_attributes_accept_spaces_and_commas(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert read_attributes(tmp_path / "a.txt") == {"no": ("FM",)}


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_quoted_cell_may_contain_line_break(tmp_path, delimiter):
    rows = 'sequence|note|FM\r\nbear|"slow,\r\n\r\n# then fast"|True\r\ndog||False\r\n'
    (path := tmp_path / "attributes.csv").write_bytes(rows.replace("|", delimiter).encode())
    assert read_attributes(path) == {"bear": ("FM",), "dog": ()}


@pytest.mark.parametrize("path", [".", "DAVIS", "DAVIS/Annotations", "DAVIS/Annotations/absent"])
def test_image_sets_are_found_near_the_truth(tmp_path, path):
    downloads.save_file(tmp_path / "DAVIS/ImageSets/2017/val.txt", "bear\ncamel\n")
    (tmp_path / "DAVIS/Annotations").mkdir()
    assert read_image_set(tmp_path / path, "val", "plain", []) == ["bear", "camel"]


def test_image_sets_are_found_in_a_zip(tmp_path):
    downloads.save_file(tmp_path / "download/DAVIS/ImageSets/val.txt", "bear\n")
    assert read_image_set(saving.create_zip(tmp_path / "download"), "val", "plain", []) == ["bear"]
