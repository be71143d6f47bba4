import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from formats import FORMATS
from instruments import AXIS, asd, jcamp, jcamp_of, oil, omnic, opus, pairs, scans, spc, zipped
from nearplane.errors import NearplaneError
from nearplane_service.platform.errors import TooLarge, Unreadable
from nearplane_service.platform.limits import Limits
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.tables.cells.values import read_numbers
from nearplane_service.tables.files import open_table
from nearplane_service.tables.formats.archive import pack
from nearplane_service.tables.roles.choice import Roles
from nearplane_service.tables.roles.training import read_training_table
from reading import assert_refused, classify, model_of

Y = oil("olive", 0)
ABSORBANCE, SAMPLE, REFERENCE, AS_MEASURED, SERIES = 0x100F, 0x407, 0x40B, 1 << 30, 2 << 19


def opened(content, limits=None, **options):
    return open_table(io.BytesIO(content), ReadOptions(**options), limits or Limits(), name="scan")


def spectra(content, **options):
    with opened(content, **options) as table:
        assert (table.names[0], table.names[-1]) == ("file", "folder")
        blocks = table.blocks(range(1, len(table.names) - 1))
        y = np.concatenate([read_numbers(block, table.notation) for block in blocks])
        return np.array(table.names[1:-1], dtype=float), y, table


def column(content, name):
    with opened(content) as table:
        return [cell for block in table.blocks([table.names.index(name)]) for cell in block.cells[:, 0]]


def training(content, **roles):
    with opened(content) as table:
        return read_training_table(table, Roles(**roles), Limits())


def refusal(content, code, *words, **options):
    with pytest.raises(NearplaneError) as caught, opened(content, **options) as table:
        list(table.blocks([0]))
    assert caught.value.code == code, caught.value
    assert all(word in caught.value.detail for word in words), caught.value
    return caught.value


def labelled(files, labels):
    packed = io.BytesIO()
    pack([(name, io.BytesIO(content)) for name, content in files.items()], io.BytesIO(labels.encode()), packed)
    return packed.getvalue()


REAL = {
    "dupdec1.jdx": (1, 3951, 4400, 450, 82.25, 78.58, "cm-1", "transmittance"),
    "fixinc4.jdx": (1, 81, -2, 2, 0.018315, 0.018315, "arbitrary", "arbitrary"),
    "pacdec1.jdx": (1, 3301, 4000, 700, 101.6, 101.24, "cm-1", "transmittance"),
    "jtpolys.jdx": (1, 1844, 447.484259, 4002.28378, 0.981633, 0.98661, "cm-1", "transmittance"),
    "xyinc1.jdx": (1, 3601, 400, 4000, 0.448, 0.7456, "cm-1", "transmittance"),
    "PE1800.DX": (1, 3301, 4000, 700, 1.016, 1.0124, "cm-1", "transmittance"),
    "toluene.jdx": (1, 3329, 456, 3784, 0.7972, 0.8744, "cm-1", "transmittance"),
    "demo0.spa": (1, 778, 9997.172, 4003.497, 1.23529, 1.72523, "cm-1", "absorbance"),
    "soil.asd": (1, 2151, 350, 2500, 0.1426022, 0.3763397, "nm", "reflectance"),
    "Ft-ir.spc": (1, 1776, 4000, 450, 95.1375, 94.8835, "cm-1", "transmittance"),
    "RAMAN.SPC": (1, 3632, 3996.8232, -3005.956, 0.0171021, 0.032077, "cm-1", "rmn intensity"),
    "nir.spc": (20, 700, 1100, 2498, 0.00020048, 2.5557e-05, "nm", "kubelka-munk"),
    "BF_lo_01_soil_cal.1": (1, 1716, 3997.3968, 499.6746, 0.123978, 0.551766, "cm-1", "absorbance"),
    "issue81_A1.1.0": (1, 1866, 3996.5766, 399.2719, 0.0431477, 0.166301, "cm-1", "absorbance"),
}


@pytest.mark.parametrize("name", REAL)
def test_a_real_file_reads_as_its_own_header_says(data_folder, name):
    rows, points, first_x, last_x, first_y, last_y, *units = REAL[name]
    x, y, table = spectra((data_folder / "instruments" / name).read_bytes())
    assert y.shape == (rows, points)
    assert (x[0], x[-1]) == pytest.approx((first_x, last_x), abs=1e-3)
    assert (y[0, 0], y[-1, -1]) == pytest.approx((first_y, last_y), rel=1e-4)
    assert [table.reading.x_unit, table.reading.y_unit] == units


@pytest.mark.parametrize("name", REAL)
def test_a_real_file_cut_short_is_refused(data_folder, name):
    content = (data_folder / "instruments" / name).read_bytes()
    for share in (0.3, 0.8):
        assert isinstance(refusal(content[: int(share * len(content))], "unreadable_file", "'scan'"), Unreadable)


def test_real_files_that_do_not_go_together(data_folder):
    def together(*names):
        return zipped({name: (data_folder / "instruments" / name).read_bytes() for name in names})

    refusal(together("BF_lo_01_soil_cal.1", "issue81_A1.1.0"), "mixed_axes", "1,716 points", "'issue81_A1.1.0'")
    refusal(together("Ft-ir.spc", "nir.spc"), "mixed_units", "'nm' in 'nir.spc'")
    x, y, table = spectra(together("BF_lo_01_soil_cal.1", "issue81_A1.1.0"), resample=True)
    assert (y.shape, x[0], table.warnings[0].code) == ((2, 1716), pytest.approx(3997.397, abs=1e-3), "resampled")
    assert spectra(together("pacdec1.jdx", "PE1800.DX"))[1][:, 0] == pytest.approx([101.6, 101.6])


def test_a_real_export_with_a_preamble_and_several_columns(data_folder):
    content = (data_folder / "wild" / "nirscan_cotton.csv").read_bytes()
    x, y, table = spectra(content, format="spectrum")
    assert (y.shape, x[0], y[0, 0], table.reading.y_unit) == ((1, 228), 901.51, -0.005964, "absorbance")
    assert spectra(content, block="Sample Signal (unitless)")[1][0, 0] == 109985


@pytest.mark.parametrize(
    "lines",
    [
        "1 50 50 50 52\n5 54 56 -3 -3",
        "1,5e1,5.0E+01,50,52 $$ a remark\n5,54,56,-3,-3",
        "1+50+50+50+52\n5+54+56-3-3",
        "1E0E0E0E2\n5E4E6cc",
        "1E0UE2\n5E4E6cT",
        "1E0%%K\n4E2KKn9%\n8c",
        "1E0%TKU\n6E6cT",
        "1E0%TKUn9\n7cT",
    ],
)
def test_every_compression_of_jcamp_gives_the_same_values(lines):
    assert spectra(jcamp_of(lines, 8, YFACTOR=0.5))[1].tolist() == [[25, 25, 25, 26, 27, 28, -1.5, -1.5]]


def test_other_forms_of_jcamp():
    assert spectra(jcamp_of("1A%S1", 12))[1].tolist() == [[1] * 12]
    assert spectra(jcamp_of("1E0E1", 2))[1].tolist() == [[50, 51]]
    assert np.isnan(spectra(jcamp_of("1 4 ? 6", 3))[1][0, 1])
    points = jcamp_of("1,5; 2,6\n4,7", 3, XFACTOR=10).replace(b"XYDATA= (X++(Y..Y))", b"XYPOINTS= (XY..XY)")
    assert [values.tolist() for values in spectra(points)[:2]] == [[10, 20, 40], [[5, 6, 7]]]
    compound = b"##TITLE= all\n##JCAMP-DX= 5\n##DATA TYPE= LINK\n" + jcamp(Y) + jcamp(2 * Y) + b"##END=\n"
    assert spectra(compound)[1].tolist() == [Y.tolist(), (2 * Y).tolist()]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (jcamp_of("1 5 6 7", 4), "3 points"),
        (jcamp_of("1A%s99999999", 4), "more points"),
        (jcamp_of("1AJ\n2CJ", 3), "line before ends with 2"),
        (jcamp_of("1 5 # 7", 3), "'#'"),
        (jcamp_of("900 5 6 7", 3), "is at 900"),
        (jcamp_of("1 5 6 7", 3, YFACTOR="1e999"), "out of range"),
        (jcamp_of("1 5 6 7", 3).replace(b"NPOINTS= 3", b"NPOINTS=-1E999"), "out of range"),
        (jcamp_of("1,5", 1).replace(b"XYDATA", b"PEAK TABLE"), "peak table"),
        (spc([(0, bytes(8))], 2**31), "calls for"),
        (spc([(0, bytes(8))], 2).replace(b"K", b"M", 1), "old"),
        (opus({ABSORBANCE: Y}).replace(b"NPT", b"XXX"), "damaged"),
        (opus({ABSORBANCE | SERIES: Y, REFERENCE: Y}), "series"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named(content, words):
    refusal(zipped({"good.jdx": jcamp(Y), "in/bad": content}), "unreadable_file", "'in/bad'", words)


def test_the_layouts_of_spc():
    whole, places = np.array([1, -2, 3]), np.array([1, 2, 4], "<f4").tobytes()
    assert spectra(spc([(0, whole.astype("<i4").tobytes())], 3, exponent=33))[1].tolist() == [[2, -4, 6]]
    short = [(own, whole.astype("<i2").tobytes()) for own in (16, 15)]
    x, y, _ = spectra(spc(short, 3, 0x85, 0, places))
    assert (x.tolist(), y.tolist()) == ([1, 2, 4], [[1, -2, 3], [0.5, -1, 1.5]])
    x, y, _ = spectra(spc([(0, places + whole.astype("<f4").tobytes())] * 2, 3, 0xC4))
    assert (x.tolist(), y.tolist()) == ([1, 2, 4], [[1, -2, 3]] * 2)


def test_of_an_opus_file_the_processed_result_is_read_unless_a_block_is_named():
    content = opus({SAMPLE: [1, 1], ABSORBANCE: [2, 2], ABSORBANCE | AS_MEASURED: [3, 3], REFERENCE: [4, 4]})
    for block, name, value in ((None, "absorbance", 2), ("Sample", "sample", 1), ("reference", "reference", 4)):
        _, y, table = spectra(content, block=block)
        assert (table.reading.block, y[0, 0]) == (name, value)
    refusal(content, "unknown_block", "'absorbance', 'reference', 'sample'", block="raman")


@pytest.mark.parametrize(
    "content",
    [
        pairs(Y),
        pairs(Y[::-1], AXIS[::-1], "\t"),
        pairs(Y, between=";").replace(b".", b","),
        b"##NAMES=Quartz\nPoints, 51\n2024\n\nnm  Abs\n" + pairs(Y, between="  ") + b"\n>>>End of data<<<\n",
        pairs(Y).decode().replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(pairs(Y), mtime=0),
    ],
    ids=range(6),
)
def test_two_columns_of_text_among_other_files_are_a_spectrum(content):
    x, y, _ = spectra(zipped({"a.txt": pairs(Y), "b.txt": content}))
    assert (x.tolist(), y.tolist()) == (AXIS.tolist(), [Y.tolist()] * 2)


def test_the_rows_above_a_spectrum_give_its_units_or_a_warning():
    reading = spectra(b"Wavelength,Signal\n[nm],%T\n" + pairs(Y), format="spectrum")[2].reading
    assert (reading.x_unit, reading.y_unit, reading.skipped_rows) == ("nm", "transmittance", 2)
    assert spectra(b"n/a,0.5\n" + pairs(Y), format="spectrum")[2].warnings[0].code == "title_skipped"


def test_two_columns_are_a_table_when_alone_or_labelled_unless_the_format_is_given():
    with opened(pairs(Y)) as table:
        assert (table.reading.format, len(table.names)) == ("csv", 2)
    assert spectra(pairs(Y), format="spectrum")[1].tolist() == [Y.tolist()]
    classes = zipped({name: b"size,kind\n" + pairs(np.arange(51) % 2) for name in "ab"})
    assert training(classes).data.classes == (0, 1)
    assert spectra(classes, format="spectrum")[1].shape == (2, 51)
    with opened(zipped({"a": pairs(Y)}), format="table") as table:
        assert table.names == ["file", "folder", "column_1", "column_2"]


def test_what_does_not_belong_among_spectra_is_named():
    broken = pairs(Y).replace(b"1050.0,", b"1050.0,x")
    refusal(zipped({"a": broken, "b": pairs(Y)}), "unreadable_file", "'a'", "line 26")
    refusal(zipped({"a": jcamp(Y), "notes.csv": b"file,kind\na,olive\n"}), "mixed_files", "'notes.csv'", "labels_file")
    refusal(zipped({"a": jcamp(Y), "b": jcamp(Y, AXIS + 1)}), "mixed_axes", "'b' has 51 points from 1001")
    refusal(zipped({"a": jcamp(Y), "b": jcamp(Y, YUNITS="TRANSMITTANCE")}), "mixed_units", "'transmittance' in 'b'")
    table = spectra(zipped({"a": jcamp(Y), "b": pairs(Y)}))[2]
    assert (table.reading.format, table.reading.x_unit, table.warnings[0].code) == ("mixed", "nm", "unit_assumed")


def test_the_folder_is_the_label_and_neither_it_nor_the_file_is_a_feature():
    clutter = [
        "scans/.DS_Store",
        "__MACOSX/scans/._o0.jdx",
        "scans/corn/Thumbs.db",
        "desktop.ini",
        "scans/",
        "~$a.xlsx",
    ]
    content = zipped(scans(2) | dict.fromkeys(clutter, b""))
    found = training(content)
    assert (found.label, found.data.classes, found.warnings) == ("folder", ("corn", "olive"), [])
    assert [feature.name for feature in found.data.features] == [f"{place:g}" for place in AXIS]
    assert [one.name for one in training(content, label="file", features=["folder", "1000"]).data.features] == ["1000"]


def test_folders_of_one_name_in_several_places_need_a_label():
    days = zipped({f"{kind}/{day}/a": jcamp(Y) for kind in "xy" for day in "12"})
    assert_refused(lambda: training(days), "same_folder_name", "'x/1' and 'y/1'", "`label`")
    assert_refused(lambda: training(days, own="x"), "same_folder_name")
    assert [training(days, label=label).data.classes for label in ("folder", "parent")] == [(1, 2), ("x", "y")]


def test_paths_are_only_names():
    content = zipped(
        {"../../up/a": jcamp(Y), "/root/b": jcamp(Y), "win\\c": jcamp(Y), "o\u0308l/d": jcamp(Y), "XX/e": jcamp(Y)}
    )
    assert column(content.replace(b"XX/e", "é/e".encode()), "file") == ["up/a", "root/b", "win/c", "öl/d", "é/e"]
    nested = zipped({"olive.zip": zipped({"a": jcamp(Y)}), "corn.zip": zipped({"a": jcamp(Y)})})
    assert column(nested, "folder") == ["olive", "corn"]


def test_a_zip_is_refused_when_damaged_or_too_large_at_any_depth():
    limits, zeros = Limits(max_file_bytes=100_000), bytes(60_000)
    flat = jcamp_of("1A%S9000", 19_001)
    for files in (
        {"a": zeros, "b": zeros},
        dict.fromkeys("ab", gzip.compress(zeros)),
        dict.fromkeys("ab", zipped({"c": zeros})),
        {"a": flat},
    ):
        assert isinstance(refusal(zipped(files), "file_too_large", "MAX_FILE_BYTES", limits=limits), TooLarge)
    refusal(jcamp_of("1A", 10**12), "too_many_columns", "MAX_COLUMNS")
    stored = zipped({"a.jdx": jcamp(Y)}, zipfile.ZIP_STORED)
    refusal(stored.replace(b"TITLE", b"TITEL"), "unreadable_file", "'a.jdx'", "CRC")
    refusal(stored[:-30], "unreadable_file", "damaged")
    refusal(zipped({"a": jcamp(Y)}, zipfile.ZIP_BZIP2), "unreadable_file", "Deflate")
    refusal(zipped({}), "unreadable_file", "no file")
    refusal(zipped({"a": zipped({"b": zipped({"c": stored})})}), "unreadable_file", "deep")


def test_labels_come_from_a_table_that_names_files_in_any_usual_way():
    labels = "File;batch;kind\nscans\\olive\\o0.jdx;1;7\nO1;1;7\nC:/data/scans/corn/c3.jdx;2;8\nc4.jdx;2;8\ngone;3;9\n"
    files = {name: content for name, content in scans(3).items() if "c5" not in name}
    found = training(labelled({"all.zip": zipped(files | {"scans/labels.csv": labels})}, labels))
    assert (found.label, found.data.classes, found.data.targets.tolist()) == ("kind", (7, 8), [0, 0, 1, 1])
    assert len(found.data.features) == len(AXIS)
    assert [warning.code for warning in found.warnings] == ["unlisted_files", "unlabelled_rows"]
    twins = {"x/a.jdx": jcamp(Y), "y/a.jdx": jcamp(Y)}
    refusal(labelled(twins, "file,kind\na,1\n"), "ambiguous_file", "labels_file", "paths")
    refusal(labelled(twins, "file,kind\nx/a,1\nx/a,2\n"), "ambiguous_file", "two rows")
    refusal(labelled(twins, "name,kind\nq,1\n"), "missing_column", "files' names")
    refusal(labelled(twins, "file,kind\nb,1\n"), "no_labels", "'x/a.jdx'")


def test_tables_with_the_same_columns_join_whatever_their_formats():
    frame = pd.DataFrame({"a": [0.5, 1.25], "b": [2.0, None], "kind": ["x", "y"]})
    files = {name: FORMATS[name](frame) for name in ("european", "xlsx", "parquet", "gzip")}
    found = training(zipped(files | {"turned": FORMATS["csv"](frame[["b", "kind", "a"]])}), group="file")
    np.testing.assert_array_equal(found.data.rows, [[0.5, 2], [1.25, np.nan]] * 5)
    assert (found.label, found.data.targets.tolist()) == ("kind", [0, 1] * 5)
    refusal(zipped(files | {"odd": b"a,c,kind\n1,2,x\n"}), "mixed_columns", "'odd'", "'b', 'c'")
    with pytest.raises(NearplaneError, match=r"row 4 \('late', line 3\), column 'a'"):
        training(zipped({"csv": FORMATS["csv"](frame), "late": b"a,b,kind\n1,2,x\n5%,2,y\n"}))


def test_options_that_are_not_given_are_not_stored():
    assert {"format", "block"} & ReadOptions(block="sample").model_dump().keys() == {"block"}


def columns(head, *values, between="\t", x=AXIS):
    return (head + "".join(between.join(map(str, row)) + "\n" for row in zip(x, *values, strict=True))).encode()


RAW, DARK, WHITE = (Y * 9000).round(1), np.full(51, 20.5), np.full(51, 9000.5)
PERCENT = (Y * 50).round(2)
SETTINGS = "Device: 7\nAverages: 10,10\nChannels: 51\nData:\n"
AVANTES = "Wave   ;Sample   ;Dark     ;Reference;{}\n[nm]   ;[counts] ;[counts] ;[counts] {}\n\n"
EXPORTS = {
    "Spectral Evolution": columns(SETTINGS + "Wvl\tRad. (Ref.)\tRad. (Target)\tReflect. %\n", WHITE, RAW, PERCENT),
    "a ratio": columns(SETTINGS + "Wvl\tIrr. (Ref.)\tIrr. (Target)\tTgt./Ref. %\n", WHITE, RAW, PERCENT),
    "no result": columns(SETTINGS + "Wvl\tNorm. DN (Ref.)\tNorm. DN (Target)\n", WHITE, PERCENT),
    "channels first": columns(SETTINGS + "Chan.#\tWvl\tReflect. %\n", AXIS, PERCENT, x=range(51)),
    "Avantes": columns(SETTINGS + AVANTES.format("Absorbance", ";[A.U]"), RAW, DARK, WHITE, PERCENT, between="; "),
    "Avantes, scope": columns(
        SETTINGS + AVANTES.format("Scope Corrected for Dark", ""), RAW, DARK, WHITE, PERCENT, between=";"
    ).replace(b".", b","),
    "Ocean Optics": columns(SETTINGS + ">>>>>Begin Spectral Data<<<<<\n", PERCENT) + b">>>>>End<<<<<\n",
    "Jaz": columns(SETTINGS + ">>>>>Begin Processed Spectral Data<<<<<\nW\tD\tR\tS\tP\n", DARK, WHITE, RAW, PERCENT),
    "Spectra Vista": columns("/*** SIG ***/\nname= a\nunits= Radiance\ndata= \n", WHITE, RAW, PERCENT, between="  "),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_of_an_export_with_raw_signals_the_result_is_read(name):
    content = EXPORTS[name]
    for sent in (content, zipped({"oak/a": content})):
        x, y, table = spectra(sent)
        assert (x.tolist(), y.tolist(), table.warnings) == (AXIS.tolist(), [PERCENT.tolist()], [])
    assert classify(content, model_of(zipped({"oak/a": pairs(PERCENT)}))) == [PERCENT.tolist()]


def test_columns_that_do_not_say_which_is_the_result_are_no_table():
    for head in ("Wavelength\tA\tB\tC\n", "nm\tABS\tPET\tPVC\n", ""):
        refusal(zipped({"oak/a": columns(head, RAW, WHITE, Y)}), "unknown_block", "`block`", "`format`")


def test_a_model_reads_the_block_that_it_learnt_from():
    content = EXPORTS["Avantes"]
    assert classify(content, model_of(zipped({"oak/a": content}), block="sample")) == [RAW.tolist()]


@pytest.mark.parametrize("head", ["oak,,pine,,\nWavelength (nm),Abs,Wavelength (nm),Abs,\n", "oak,,pine,\nx,y,x,y\n"])
def test_pairs_of_columns_are_spectra_named_by_the_first_row(head):
    content = zipped({"a": columns(head, Y, AXIS, 2 * Y, between=",") + b"\noak\nCollection Time: 10:30\n"})
    assert column(content, "sample") == ["oak", "pine"]
    assert training(content, label="sample").data.rows.tolist() == [Y.tolist(), (2 * Y).tolist()]


def test_points_that_repeat_or_overlap_are_left_out_but_a_second_scan_is_refused():
    places = [1, 2, 3, 3, 4, 5, 6, 5.5, 7, 8, 9, 10]
    points = jcamp_of("\n".join(f"{x}, {x}" for x in places), 12).replace(b"XYDATA= (X++(Y..Y))", b"XYPOINTS= (XY..XY)")
    x, y, table = spectra(points)
    assert (x.tolist(), y.tolist(), table.warnings[0].code) == ([*range(1, 11)], [[*range(1, 11)]], "points_overlap")
    refusal(pairs(Y) + pairs(Y), "unreadable_file", "neither rise nor fall", format="spectrum")


def test_jcamp_with_decimal_commas_or_0_for_its_last_check():
    points = jcamp_of("1,5, 5,25\n2,5, -6,5", 2).replace(b"XYDATA= (X++(Y..Y))", b"XYPOINTS= (XY..XY)")
    assert [values.tolist() for values in spectra(points)[:2]] == [[1.5, 2.5], [[5.25, -6.5]]]
    assert spectra(jcamp(Y).replace(b".", b",").replace(b"Y,,Y", b"Y..Y"))[1].tolist() == [Y.tolist()]
    assert spectra(jcamp_of("1AJJ\n3@", 3))[1].tolist() == [[1, 2, 3]]


def test_the_dark_and_reference_blocks_of_jcamp_are_read_only_when_named():
    def compound(**blocks):
        parts = (jcamp(y).replace(b"= t", f"= EXPORT: {title} SPECTRUM".encode()) for title, y in blocks.items())
        return b"##TITLE= all\n##DATA TYPE= LINK\n" + b"".join(parts) + b"##END=\n"

    content = compound(DARK=DARK, PROCESSED=Y, REFERENCE=WHITE)
    for block, expected in ((None, Y), ("dark", DARK), ("Reference", WHITE), ("absorbance", Y)):
        assert spectra(content, block=block)[1].tolist() == [expected.tolist()]
    refusal(content, "unknown_block", "'dark', 'processed', 'reference'", block="raman")
    assert spectra(compound(OAK=Y, DARK=DARK, PINE=Y))[1].tolist() == [Y.tolist()] * 2


def test_an_opus_result_of_any_kind_comes_before_the_single_channels():
    for kind in (1, 14, 18, 19, 27):
        assert spectra(opus({SAMPLE: [1, 1], kind << 10 | 0xF: [2, 2], REFERENCE: [4, 4]}))[1].tolist() == [[2, 2]]
    assert spectra(opus({REFERENCE: [4, 4], 0x807: [3, 3], SAMPLE: [1, 1]}))[1].tolist() == [[1, 1]]


def test_the_layouts_of_asd():
    for content, unit, expected in (
        (asd(RAW, WHITE), "reflectance", RAW / WHITE),
        (asd(RAW, WHITE, kind=8), "absorbance", -np.log10(RAW / WHITE)),
        (asd(RAW), "sample", RAW),
        (asd(Y, version=b"ASD", kind=1), "reflectance", Y),
    ):
        _, y, table = spectra(content)
        assert (table.reading.y_unit, y.tolist()) == (unit, [expected.tolist()])


@pytest.mark.parametrize("unit", ["A", "AU", "OD", "Abs"])
def test_the_short_names_of_absorbance(unit):
    files = {"a": jcamp(Y), "b": jcamp(Y, YUNITS=unit), "c": columns(f"nm\t{unit}\n", Y), "d": omnic(Y)}
    table = spectra(zipped(files))[2]
    assert (table.reading.y_unit, table.warnings) == ("absorbance", [])


def test_transmittance_is_brought_to_the_scale_of_the_model_or_of_most_files():
    fraction, percent = (jcamp((PERCENT / scale).round(4), YUNITS="TRANSMITTANCE") for scale in (100, 1))
    found = training(zipped({"x/a": percent, "x/b": fraction, "x/c": fraction}))
    np.testing.assert_allclose(found.data.rows, [PERCENT / 100] * 3)
    assert (found.reading.y_scale, found.warnings[0].code) == ("fraction", "rescaled")
    signature = model_of(zipped({"x/a": fraction}))
    for content in (percent, pairs(PERCENT), omnic(PERCENT, 16)):
        np.testing.assert_allclose(classify(content, signature), [PERCENT / 100], rtol=1e-6)
    signature = model_of(zipped({"x/a": percent}))
    np.testing.assert_allclose(classify(fraction, signature), [PERCENT])
    # A dark sample is no fraction where its file says so.
    np.testing.assert_allclose(classify(jcamp(Y, YUNITS="Transmission (%)"), signature), [Y])


@pytest.mark.parametrize(
    ("name", "rows", "block"),
    [
        ("wvl_header/pine_new.sed", 1, "Reflect. %"),
        ("result_last/pine_new.txt", 1, "Reflectance [%]"),
        ("dark_reference/pine_new.jdx", 1, "processed"),
        ("comma.jdx", 1, "processed"),
        ("pairs.csv", 3, "Abs"),
        ("overlap.sig", 1, "reflectance (%)"),
    ],
)
def test_made_up_exports_of_several_makers(data_folder, name, rows, block):
    with opened((data_folder / "failing" / name).read_bytes()) as table:
        assert (len(column((data_folder / "failing" / name).read_bytes(), "file")), table.reading.block) == (
            rows,
            block,
        )
