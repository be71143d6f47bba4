"""Where a table starts, what parts its cells, and how it writes numbers: read rightly, or refused with the remedy."""

import io

import numpy as np
import pytest

from nearplane.errors import NearplaneError
from reading import assert_refused, classify, model, profile, read, sheet


def short(value):
    return "workbook" if isinstance(value, bytes) else None


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"decimal": "."}])
@pytest.mark.parametrize("transpose", [False, True])
def test_a_workbooks_number_cells_keep_their_values(options, transpose):
    rows = [["x", "y", "note"], [1.234, 0.5, "1,5 kg"], [12.125, 1e-7, "b"]]
    content = sheet(*(zip(*rows, strict=True) if transpose else rows))
    assert read(content, transpose=transpose, **options) == rows
    assert classify(content, model("x", ","), transpose=transpose, **options) == [[1.234], [12.125]]


def test_a_workbook_may_mix_number_cells_with_decimal_commas_in_text():
    assert read(sheet(["x", "y"], [1.234, "0,5"], [2.5, "1.000,5"])) == [["x", "y"], [1.234, 0.5], [2.5, 1000.5]]


@pytest.mark.parametrize(
    ("content", "decimal", "row"),
    [
        ("a,b\n1.234,2\n", ",", [1.234, 2]),
        ("a;b\n1.234;0.5\n", ",", [1.234, 0.5]),
        ("a;b\n1.234;0,5\n", ".", [1234, 0.5]),
        ("a;b\n1,234;1,125\n", ",", [1.234, 1.125]),
        ("a;b\n1.234;1.125\n", ".", [1.234, 1.125]),
        ('a,b\n"1,234",2\n', ".", [1234, 2]),
    ],
)
def test_a_models_decimal_mark_settles_only_what_the_file_leaves_open(content, decimal, row):
    assert classify(content, model("a b", decimal)) == [row]


@pytest.mark.parametrize(
    ("content", "decimal"),
    [
        ("a;b\n1,234;1,125\n", "."),
        ("a\tb\n1,234\t1,125\n", "."),
        ("a;b\n1.234;1.125\n", ","),
        ('a,b\n"1,234",2\n', ","),
        ('a,b,items\n1.234,1.125,"1,2"\n', "."),
        ("a;b;release\n1,234;1,125;1.2\n", ","),
    ],
)
def test_a_decimal_mark_at_odds_with_the_models_or_the_delimiter_is_asked_for(content, decimal):
    assert_refused(lambda: classify(content, model("a b", decimal)), "ambiguous_decimal", "`decimal`")


def test_one_column_may_have_decimal_commas():
    assert read("x\n1,5\n", decimal=",") == [["x"], [1.5]]
    assert read("mass kg\n1,5\n2\n", decimal=",") == [["mass kg"], [1.5], [2]]
    assert classify("x\n1,5\n", model("x", ",")) == classify("1,5\n", model("x", ",")) == [[1.5]]
    assert classify("1,5\n", model("x y", ",")) == [[1, 5]]
    assert_refused(lambda: read("x\n1,5\n"), "ambiguous_decimal", "`decimal`", "`skip_rows`")
    assert read("x\n1,5\n", skip_rows=1) == [[1, 5]]


SOIL = [["soil type", "kind"], ["clay 1", "a"], ["sand 2", "b"], ["clay 1", "b"]]
ABC = [["a", "b", "c"], [1.5, 2, 0], [0.5, 7, 1]]


@pytest.mark.parametrize("delimiter", "\t;|,")
@pytest.mark.parametrize("title", ["", "Field trial results\n"])
def test_spaces_within_cells_are_no_delimiter(delimiter, title):
    assert read(title + "".join(delimiter.join(row) + "\n" for row in SOIL)) == SOIL


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("clay 1\t2.5\nsand 2\t3.5\nclay 1\t1\n", [["clay 1", 2.5], ["sand 2", 3.5], ["clay 1", 1]]),
        ("plot\tkind\nA,1,2\ta\nB,3,4\tb\n", [["plot", "kind"], ["A,1,2", "a"], ["B,3,4", "b"]]),
        ("a b\tc\n1.5 2\t0\n0.5 7\t1\n", ABC),
        ("a\tb\tc\n1.5\t\t2\t0\n0.5\t7\t1\n", ABC),
        ("a,\tb,\tc\n1.5,\t2,\t0\n0.5,\t7,\t1\n", ABC),
        ("1,5 2 0\n0,5 7 1\n", ABC[1:]),
        ("mass kg\n1.5\n", [["mass kg"], [1.5]]),
    ],
)
def test_the_delimiter_is_found(content, rows):
    assert read(content) == rows


@pytest.mark.parametrize("delimiter", " ,\t;")
@pytest.mark.parametrize("header", ["a b c", "a|b|c", "Made by a script, in May\nsecond run\na|b|c"])
def test_numpy_writes_its_header_as_a_comment(delimiter, header):
    np.savetxt(text := io.StringIO(), ABC[1:], delimiter=delimiter, header=header.replace("|", delimiter))
    assert read(text.getvalue()) == read(text.getvalue(), header=True) == ABC
    assert read(text.getvalue(), header=False) == ABC[1:]
    assert classify(text.getvalue(), model("c a")) == [[0, 1.5], [1, 0.5]]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("# my own data\na b c\n1.5 2 0\n0.5 7 1\n", ABC),
        ("# measured on a dry day\n1.5 2 0\n0.5 7 1\n", ABC[1:]),
        ("#,x\n1,2\n", [["#", "x"], [1, 2]]),
        ("# of rooms,x\n1,2\n", [["# of rooms", "x"], [1, 2]]),
        ("# 1,5\n# 2,7\n", [["# 1", 5], ["# 2", 7]]),
    ],
)
def test_a_hash_is_not_always_a_header(content, rows):
    assert read(content, delimiter="," if "," in content else None) == rows


@pytest.mark.parametrize("header", [None, True])
@pytest.mark.parametrize("title", ["", "Trial 4\n", "Exported,today\n"])
@pytest.mark.parametrize("commas", [",", ",,,,,,"])
def test_a_header_may_lack_the_trailing_commas_of_its_rows(header, title, commas):
    assert read(f"{title}a,b,c\n1.5,2,0{commas}\n0.5,7,1{commas}\n", header=header) == ABC
    texts = [["colour", "ripe"], ["red", "yes"], ["blue", "no"]]
    assert read(f"colour,ripe\nred,yes{commas}\nblue,no{commas}\n", header=header) == texts


@pytest.mark.parametrize(
    "content",
    [
        "a,b\n1,2,3\n",
        "a,b\n1,2,3\n2,4,5\n3,1,1\n",
        "x,y\n1,5,a\n7,25,b\n",
        "name,x\nSmith,J,1\nJones,K,2\n",
        '"name","x"\n"Smith",1,5\n"Jones",2,5\n',
        "id\tx\ns1\t1\ta\ns2\t2\tb\n",
        "a,b\nx,y,z\nu,v,w\n",
    ],
)
def test_rows_longer_than_the_header_are_refused(content):
    assert_refused(lambda: read(content), "wrong_width", "line 2 has 3 values")


@pytest.mark.parametrize(
    "content",
    ['"x" "y"\n"oak" 0.5 2\n"ash" 1.5 3\n', '"x","y"\n"1",0.5,2\n', "x\ty\n1\t0.5\t2\n2\t1.5\t3\n3\t1\t1\n"],
)
def test_rs_row_names_are_an_index_with_a_warning(content):
    found = profile(content)
    assert [column["name"] for column in found["columns"] if not column["left_out"]] == ["x", "y"]
    assert found["preview"][0][1:] == [0.5, 2]
    assert found["warnings"][0]["code"] == "row_names_assumed"


WHOLE = "4,1,3,2,no\n2,5,1,1,yes\n3,3,5,4,no\n5,2,2,3,yes\n"
FRACTIONS = "4.5,1.5,3.5,2.5,no\n2.5,5.5,1.5,1.5,yes\n3.5,3.5,5.5,4.5,no\n5.5,2.5,2.5,3.5,yes\n"


@pytest.mark.parametrize("body", [WHOLE, FRACTIONS])
@pytest.mark.parametrize("first", ["1,2,3,4,yes", "0,1,2,3,no", "4,3,2,1,yes", "1,2,4,5,maybe"])
def test_a_first_row_that_happens_to_be_in_order_is_data(first, body):
    assert len(read(f"{first}\n{body}")) == 5
    assert not profile(f"{first}\n{body}")["reading"]["header"]


@pytest.mark.parametrize(
    "content",
    [
        "n.d.,2,3,4,yes\n" + WHOLE,
        "n.d.,<1,-,4,yes\n" + WHOLE,
        "1,2,3,4,maybe\n" + WHOLE,
        "n.d.,1.5,a\n1,2,a\n3,1,b\n",
        "n.d.,1.5,2.5\n1,2,1\n3,1,2\n",
        "oops,120,340\n100,200,300\n130,100,400\n",
        "0,1,2\n4,1,3\n2,5,1\n",
        "400,402,kind\n1,2,a\n3,1,b\n2,2,c\n",
        "oops,a\n1,a\n2,b\n",
        "n.d.,a\n1,b\n2,c\n",
        "1,2,3,4,5\n4,1,3,2,1\n2,5,1,1,4\n3,3,5,4,2\n",
    ],
)
def test_a_first_row_that_may_be_names_or_data_is_asked_about(content):
    assert_refused(lambda: read(content), "ambiguous_header", "line 1", "`header`")
    assert profile(content, header=True)["rows"] == content.count("\n") - 1


@pytest.mark.parametrize("first", ["400,402,404,406,kind", "0,1,2,3,4", "age,sex,2019,2020,kind", "id,400,402,404,k"])
@pytest.mark.parametrize("body", [WHOLE, FRACTIONS])
def test_numbers_unlike_the_values_are_names(first, body):
    assert read(f"{first}\n{body}")[0] == first.split(",")


def test_a_smooth_curve_in_order_is_never_taken_for_a_header():
    rising = np.linspace(0, 1, 12) ** 2
    rows = [[*rising, "rare"], *([*np.roll(rising, shift), "usual"] for shift in range(1, 7))]
    content = "".join(",".join(map(str, row)) + "\n" for row in rows)
    assert_refused(lambda: read(content), "ambiguous_header", "`header`")


def test_columns_counted_from_0_are_never_classified_by_a_model_of_other_names():
    content = "0,1,2,3,4,5,6,7\n4,1,3,2,2,5,1,1\n"
    assert_refused(lambda: classify(content, model("a b c d e f g h")), "missing_column", "`skip_rows` to 1")


def test_a_series_with_its_index_keeps_its_name():
    assert read(",x\n0,1.5\n1,2.5\n") == [["column_1", "x"], [0, 1.5], [1, 2.5]]


@pytest.mark.parametrize("header", ["a,b,c,d,kind\n", "400,402,404,406,kind\n"])
def test_a_header_that_comes_again_is_refused(header):
    assert_refused(lambda: read(header + WHOLE + header + WHOLE), "repeated_header", "line 6")


SPECTRUM = "0.3,0.1,0.2\n"


@pytest.mark.parametrize("header", ["500,502,504", "400,402,405", "404,500,400", "0,1,2", "0.4,0.402,0.404"])
@pytest.mark.parametrize("body", [SPECTRUM + "0.2,0.25,0.1\n0.25,0.15,0.2\n", SPECTRUM * 20])
def test_other_numeric_names_than_the_models_are_never_classified(header, body):
    with pytest.raises(NearplaneError, match=r"needs '40|`header`"):
        classify(f"{header}\n{body}", model("400 402 404"))


def test_one_row_below_other_numeric_names_is_refused_too():
    assert_refused(lambda: classify("500,502,504\n" + SPECTRUM, model("400 402 404")), "missing_column", "'500'")


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("404,400,402\n" + SPECTRUM, "400 402 404", [[0.1, 0.2, 0.3]]),
        ("Scan 7\nGain,100\n400,402,404\n" + SPECTRUM, "400 402 404", [[0.3, 0.1, 0.2]]),
        (SPECTRUM * 2, "400 402 404", [[0.3, 0.1, 0.2]] * 2),
        ("Exported,today\nb,a\n1,2\n", "a b", [[2, 1]]),
        ("Trial 4\na\n1\n", "a", [[1]]),
        ("5,1,1\n0,1,2\n2,2,2\n", "0 1 2", [[5, 1, 1], [0, 1, 2], [2, 2, 2]]),
        ("0,1,2\n" + SPECTRUM, "0 1 2", [[0.3, 0.1, 0.2]]),
        ("1,2,3,4\n4,1,2,2\n", "a b c d", [[1, 2, 3, 4], [4, 1, 2, 2]]),
    ],
)
def test_a_models_names_are_found_below_a_title_only(content, names, rows):
    assert classify(content, model(names)) == rows


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("1,2\n3,4\na,b\n5,6\n", "a b"),
        ("1,,\n3,,\na,b,c\n5,6,7\n", "a b c"),
        ("red,1\nblue,\ncolour,a\nred,6\n", "colour a"),
        (SPECTRUM * 2 + "400,402,404\n" + SPECTRUM, "400 402 404"),
    ],
)
def test_data_above_a_header_is_never_dropped_unasked(content, names):
    assert_refused(lambda: classify(content, model(names)), "ambiguous_header", "line 1", "`skip_rows` to 2")
    assert len(classify(content, model(names), skip_rows=2)) == 1


def test_a_first_row_that_has_the_models_small_numbers_out_of_order_is_asked_about():
    assert_refused(lambda: classify("2,0,1\n1,1,0\n", model("0 1 2")), "ambiguous_header", "`header`")


@pytest.mark.parametrize("title", ["", "Scan export\n", "Scan export,,,,\n", "Gain,100\n"])
def test_a_sparse_first_feature_of_a_transposed_file_stays(title):
    content = f"{title}f,1,,,\ng,5,7,6,2\nkind,a,b,a,b\n"
    assert read(content, transpose=True)[:3] == [["f", "g", "kind"], [1, 5, "a"], [None, 7, "b"]]
    assert len(classify(content, model("f g"), transpose=True)) == 4


def test_a_sparse_first_sample_of_a_transposed_file_stays():
    assert read("s,t,u\n,1,2\n,3,1\n", transpose=True, header=False)[0] == ["s", None, None]
    assert len(classify("f,,\ng,1,2\n", model("f g"), transpose=True)) == 2


@pytest.mark.parametrize(
    "content",
    [
        '"Trial; 4\n\n1,2,3\na,b,c\n1.5,2,0\n0.5,7,1\n',
        '{"instrument": 7}\n\n\na,b,c\n1.5,2,0\n0.5,7,1\n',
        sheet([], ["1,234"], [1, 2, 3], *ABC),
    ],
    ids=short,
)
def test_skip_rows_counts_lines_as_an_editor_does(content):
    assert read(content, skip_rows=3) == ABC
    assert profile(content, skip_rows=3)["reading"]["skipped_rows"] == 3
    assert_refused(lambda: read(content, skip_rows=9), "no_rows", "`skip_rows`")


def test_skip_rows_overrules_the_guess_and_is_named_where_it_helps():
    assert profile("Trial\n\na,b\n1,2\n")["reading"]["skipped_rows"] == 2
    assert [warning["code"] for warning in profile("s1,,\ns2,1,2\ns3,2,1\n")["warnings"]] == ["title_skipped"]
    assert profile("s1,,\ns2,1,2\ns3,2,1\n", skip_rows=0)["rows"] == 3
    assert read("1,2,3\nf,1,2\ng,5,3\n", skip_rows=1, transpose=True) == [["f", "g"], [1, 5], [2, 3]]
    assert_refused(lambda: read("Made,today\nx,y\n1,2\n3,4\n"), "ambiguous_header", "line 2", "`skip_rows`")
    assert_refused(lambda: read("Made,today\n1,2,3\n"), "wrong_width", "`skip_rows`")
    assert_refused(lambda: read("junk\nx,y\n1,2\n3\n", skip_rows=1), "wrong_width", "line 4")
    assert_refused(lambda: read('{"a": 1}\n{"a": 2}\n', skip_rows=1), "invalid_request", "`skip_rows`")


@pytest.mark.parametrize(
    ("cell", "encoding"), [("+2AA-", "utf-7"), ("\\ud800", "unicode_escape"), ("\\udc00", "raw_unicode_escape")]
)
def test_half_a_surrogate_pair_is_no_text(cell, encoding):
    assert_refused(lambda: read(f"x,y\n1,a\n2,{cell}\n", encoding=encoding), "unreadable_file", "line 3")


@pytest.mark.parametrize("form", ["{}.5 kg", "{} °C", "-{}.25mm", '"{},5 mg/l"'])
def test_many_numbers_with_a_unit_are_no_categories_unasked(form):
    content = "x,y\n" + "".join(f"{form.format(row % 12)},a\n" for row in range(36))
    assert_refused(lambda: read(content), "not_a_number", "'x'", "line 2", "`categorical`")
    assert profile(content, categorical=["x"])["columns"][0]["distinct"] == 12


@pytest.mark.parametrize(("form", "levels"), [("{} doors", 3), ("{}A", 12), ("lot {}", 12)])
def test_codes_and_a_few_levels_with_a_number_in_them_are_categories(form, levels):
    content = "x,y\n" + "".join(f"{form.format(row % levels)},a\n" for row in range(36))
    assert profile(content)["columns"][0]["kind"] == "categorical"
