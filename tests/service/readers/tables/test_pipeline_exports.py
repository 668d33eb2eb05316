"""Exports of omics pipelines, in the layouts that the programs write, give the plain matrix."""

import gzip

import numpy as np
import pytest

from plserve.readers.payload import Expected
from plserve_models.data.matching import match_columns
from plserve_models.errors import UnusableInput
from tests.service.readers.test_fuzz import damaged, survives
from tests.service.readers.uploads import codes, form, read, workbook

IDS = ["s1", "s2", "s10", "s1_b"]
CLASSES = ["ctrl", "case", "ctrl", "case"]
AMOUNTS = np.random.default_rng(0).integers(20, 9000, (30, 4))
AMOUNTS[:25, 1:] *= np.arange(25)[:, None] == 3  # Most of the first peaks are in one sample only.
MASSES = (100 + 7.12345 * np.arange(30)).round(5).tolist()
PEAKS = [f"{at}/{mass:.4f}mz/1.50min" for at, mass in enumerate(MASSES)]


def lines(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def sheet(form="{}", ids=IDS):
    rows = [[form.format(name), label] for name, label in zip(ids, CLASSES, strict=True)]
    return lines([["filename", "group"], *rows[::-1]])


def mzmine2(ending=".mzML Peak area"):
    header = ["row ID", "row m/z", "row retention time", "row CCS", "correlation group ID"]
    rows = [[at, MASSES[at], 1.5, "", at % 3, *row, ""] for at, row in enumerate(AMOUNTS)]
    return lines([[*header, *(name + ending for name in IDS), ""], *rows], ",")


def mzmine3():
    parts = ("feature_state", "rt", "mz_range:min", "height", "area")
    header = ["id", "area", "rt", "mz_range:min", "mz", "height", "alignment_scores:rate"]
    rows = [header + [f"datafile:{name}.mzML:{part}" for name in IDS for part in parts]]
    for at, row in enumerate(AMOUNTS):
        found = [["DETECTED", 1.5, 99, 7, area] if area else [""] * 5 for area in row]
        rows.append([at, 5, 1.5, 99, MASSES[at], 7, 0.5, *np.ravel(found)])
    return lines(rows, ",")


def msdial(labels=("File type", "Injection order", "Batch ID")):
    about = ["Alignment ID", "Average Rt(min)", "Average Mz", "Metabolite name", "Fill %"]
    about += ["S/N average", "MS/MS spectrum"]
    top = [["Class", *CLASSES, *["NA"] * 4], *([name, 1, 2, 3, 4, *["NA"] * 4] for name in labels)]
    top[-1][-4:] = ["Average", "Average", "Stdev", "Stdev"]
    rows = [
        [at, 1.5, MASSES[at], "Unknown", 0.5, 12.5, "", *row, 1, 2, 3, 4]
        for at, row in enumerate(AMOUNTS)
    ]
    return lines([*([""] * 6 + row for row in top), [*about, *IDS, *["ctrl", "case"] * 2], *rows])


def maxquant(
    blocks=("Peptides", "Intensity", "iBAQ", "LFQ intensity"), mark="Potential contaminant"
):
    header = ["Protein IDs", "Peptide counts (all)", "Score", "Intensity"]
    header += [f"{block} {name}" for block in blocks for name in IDS]
    header += ["Only identified by site", "Reverse", mark, "id"]

    def row(name, amounts, marks=("", "", "")):
        others = [3] * 4 * (len(blocks) - 1)
        return [name, ";".join("1" * 40), 9.5, 77, *others, *amounts, *marks, 5]

    real = [row(f"P1{at:04}", amounts) for at, amounts in enumerate(AMOUNTS)]
    false = [row(f"Q0000{at}", [1] * 4, np.where(np.arange(3) == at, "+", "")) for at in range(3)]
    return lines([header, *false, *real, row("REV__P1", [1] * 4)])


def featurecounts(path="{}.bam"):
    paths = [path.format(name, at) for at, name in enumerate(IDS)]
    exons = [";".join([text] * 12) for text in ("1", "11869", "12227", "+")]
    rows = [[f"g{at}", *exons, 1735, 0.41, *row] for at, row in enumerate(AMOUNTS)]
    command = " ".join(f'"{word}"' for word in ["featureCounts", "-a", "g.gtf", *paths])
    header = ["Geneid", "Chr", "Start", "End", "Strand", "Length", "gc", *paths]
    return lines([[f"# Program:featureCounts v2.0.3; Command:{command} "], header, *rows])


def geo(amounts=AMOUNTS):
    def quoted(name, cells):
        return [name, *(f'"{cell}"' for cell in cells)]

    state, accessions = [f"disease state: {c}" for c in CLASSES], [f"GSM{n}" for n in range(4)]
    rows = [
        quoted("!Series_title", ["A study, of 4; samples"]),
        quoted("!Series_supplementary_file", ["ftp://example.org/suppl/GSE1_counts.csv.gz"]),
        [],
        quoted("!Sample_title", IDS),
        quoted("!Sample_geo_accession", accessions),
        quoted("!Sample_channel_count", [1] * 4),
        quoted("!Sample_source_name_ch1", ["liver", "lung"] * 2),
        # The last sample has no age, so that its other characteristic moves up.
        quoted("!Sample_characteristics_ch1", ["age: 31", "age: 45", "age: 52", state[3]]),
        quoted("!Sample_characteristics_ch1", [*state[:3], ""]),
        *[quoted("!Sample_data_processing", ["RMA"] * 4)] * 25,
        ["!series_matrix_table_begin"],
        quoted('"ID_REF"', accessions),
        *([f'"{7892501 + at}"', *row] for at, row in enumerate(amounts)),
        ["!series_matrix_table_end"],
    ]
    return gzip.compress(lines(rows).encode())


def plain(names, corner="gene"):
    return lines([[corner, *names], *([f"g{at}", *row] for at, row in enumerate(AMOUNTS))])


def two_blocks():
    header = [
        "Compound",
        "Charge",
        *(f"{kind}: {name}" for kind in ("Area", "S/N") for name in IDS),
    ]
    return lines([header, *([f"c{at}", 1, *row, 1, 2, 3, 4] for at, row in enumerate(AMOUNTS))])


def rotated(text, separator):
    rows = [line.split(separator) for line in text.splitlines()]
    return lines([row[2:] + row[:2] for row in rows], separator)


EXPORTS = {
    "MZmine 2": (mzmine2(), sheet("{}.mzML")),
    "MZmine 2, bare IDs": (mzmine2(), sheet()),
    "MZmine 2, whole names": (mzmine2(), sheet("{}.mzML Peak area")),
    "MZmine 2, filtered": (mzmine2(".mzXML filtered Peak height"), sheet("{}.mzXML")),
    "MZmine 2, renamed": (mzmine2(""), sheet()),
    "MZmine 3": (mzmine3(), sheet("{}.mzML")),
    "MZmine 3, reordered": (rotated(mzmine3(), ","), sheet()),
    "MaxQuant, reordered": (rotated(maxquant(), "\t"), sheet()),
    "MS-DIAL": (msdial(), "Class"),
    "MS-DIAL 3": (msdial(("Type",)), "Class"),
    "MS-DIAL with a sheet": (msdial(), sheet("{}.raw")),
    "MaxQuant": (maxquant(), sheet()),
    "MaxQuant without LFQ": (maxquant(("Peptides", "Intensity"), "Contaminant"), sheet()),
    "featureCounts": (featurecounts(), sheet("{}.bam")),
    "featureCounts as CSV": (featurecounts().replace("\t", ","), sheet()),
    "featureCounts, paths": (featurecounts("/data/run 1/{}.sorted.bam"), sheet()),
    "featureCounts, folders": (featurecounts("star/{0}/Aligned.out.bam"), sheet()),
    "featureCounts, STAR": (featurecounts("out/{0}/{0}Aligned.out.bam"), sheet()),
    "featureCounts, lanes": (featurecounts(r"D:\bam\{}_S{}_L001.bam"), sheet()),
    "GEO": (geo(), "disease state"),
    "GEO, as GEOquery names it": (geo(), "disease state:ch1"),
    "GEO as the sample sheet": (plain(IDS), geo([])),
    "W4M after R": (plain([f"X0.{name}" for name in IDS], "dataMatrix"), sheet("0-{}")),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_its_matrix_and_labels_and_later_the_same_features(name):
    file, labels = EXPORTS[name]
    if isinstance(labels, bytes):
        fields = {"samples": labels, "target": "disease state"}
    else:
        fields = {"samples": labels, "target": "group"} if "\n" in labels else {"target": labels}
    data, columns = form(file, **fields).read()
    np.testing.assert_array_equal(data.X, AMOUNTS.T)
    assert list(data.y) == CLASSES

    expected = Expected(
        feature_names=data.feature_names, n_features=30, sample_columns=columns.sample_columns
    )
    later = read(file, expected)
    np.testing.assert_array_equal(match_columns(later, data.feature_names, 30)[0], AMOUNTS.T)


@pytest.mark.parametrize("file", [mzmine2(), mzmine3(), rotated(mzmine3(), ","), msdial()])
def test_peaks_are_named_by_number_mass_and_time(file):
    assert read(file).feature_names == PEAKS
    # A model that knows them by number alone still finds them.
    numbers = [str(at) for at in range(30)]
    assert read(file, Expected(feature_names=numbers, n_features=30)).feature_names == numbers


def test_what_is_left_out_or_assumed_is_reported():
    assert codes(read(maxquant())) == ["other_columns_ignored", "decoys_ignored"]
    assert codes(read(msdial())) == ["text_columns_ignored", "summary_columns_ignored"]
    assert codes(read(mzmine3())) == ["other_columns_ignored", "absent_peaks"]


def test_a_model_keeps_a_protein_that_a_later_search_marks():
    later = read(maxquant(), Expected(feature_names=["Q00002", "P10000"], n_features=2))
    np.testing.assert_array_equal(later.X, [[1, amount] for amount in AMOUNTS[0]])


def test_a_model_never_gets_another_quantity():
    names = read(maxquant()).feature_names
    trained = Expected(feature_names=names, n_features=30, sample_columns="iBAQ *")
    assert (read(maxquant(), trained).X == 3).all()
    with pytest.raises(UnusableInput, match="trained on the columns 'iBAQ"):
        read(maxquant(("Intensity",)), trained)
    areas = Expected(feature_names=PEAKS, n_features=30, sample_columns="* Peak area")
    np.testing.assert_array_equal(read(mzmine3(), areas).X, AMOUNTS.T)


def test_sample_columns_chooses_among_blocks():
    with pytest.raises(UnusableInput, match=r"'Area: \*', 'S/N: \*'.*`sample_columns`"):
        read(two_blocks(), samples=sheet(), target="group")
    with pytest.raises(UnusableInput, match=r"fits 'Height \*'"):
        read(two_blocks(), sample_columns="Height *")
    data = read(two_blocks(), samples=sheet(), target="group", sample_columns="area: *")
    np.testing.assert_array_equal(data.X, AMOUNTS.T)
    assert (data.sample_ids, list(data.y)) == (IDS, CLASSES)
    assert read(two_blocks(), sample_columns="Area: *", ignore="s2").sample_ids[1] == "s10"


@pytest.mark.parametrize(
    "fields",
    [
        {"sample_columns": "Area"},
        {"sample_columns": "* *"},
        {"sample_columns": "*", "header": "false"},
    ],
)
def test_an_unusable_pattern_is_refused(fields):
    with pytest.raises(UnusableInput) as caught:
        read(two_blocks(), **fields)
    assert caught.value.field == "sample_columns"


def test_averages_are_no_samples_unless_a_sheet_lists_them():
    names = ["SD_1", "CV2", "Mean ctrl", "Total"]
    assert read(plain(names, "dataMatrix")).sample_ids == names[:2]
    assert read(plain(names), samples=sheet(ids=names), target="group").sample_ids == names


def test_a_path_that_only_resembles_a_listed_one_gets_no_label():
    file = plain(
        ["a/s1.sorted.bam", "a/s2.sorted.bam", "a/s10_blank.sorted.bam", "a/s7.sorted.bam"]
    )
    assert list(read(file, samples=sheet(), target="group").y) == ["ctrl", "case", None, None]


def test_samples_in_rows_stay_so_under_names_that_exports_use():
    data = read("Row ID,Glc Peak area,Lac Peak area,mz,rt\nRow0,1,2,3,4\nRow1,5,6,7,8\n")
    assert data.X.shape == (2, 4)


def test_geo_labels_and_missing_values():
    data = read(
        geo([[1.5, "null", 2, ""], [1, 2, 3, 4]]), target="age", group_column="!Sample_title"
    )
    assert (list(data.y), data.groups) == ([31, 45, 52, None], IDS)
    np.testing.assert_array_equal(data.X[:, 0], [1.5, np.nan, 2, np.nan])
    with pytest.raises(UnusableInput, match="'title' of sample 'GSM0' holds 's1'"):
        read(geo(), target=["age", "title"])


def test_a_series_matrix_without_values_says_where_they_are():
    with pytest.raises(UnusableInput, match=r"4 samples.*no measured values.*GSE1_counts.csv.gz"):
        read(geo([]), target="disease state")


def test_a_cut_off_peak_list_is_not_filled_with_zeros():
    with pytest.raises(UnusableInput, match="cut short"):
        read(mzmine3()[:-40])


def test_the_preview_shows_labels_and_the_pattern():
    assert form(msdial()).preview().labels == ["Class", "File type", "Injection order", "Batch ID"]
    found = form(maxquant(), samples=sheet(), target="group").preview()
    assert (found.n_samples, found.n_features, found.sample_ids) == (4, 30, IDS)
    assert found.columns.sample_columns == "LFQ intensity *"


def test_spectra_in_columns_are_found_on_another_axis():
    expected = Expected(feature_names=[str(1100 + 2 * at) for at in range(30)], n_features=30)
    file = lines([["", *IDS], *([1100.4 + 2 * at, *row] for at, row in enumerate(AMOUNTS))])
    np.testing.assert_array_equal(read(file, expected).X, AMOUNTS.T)


def test_a_mismatch_lists_the_other_sheets():
    book = workbook([["id", "a"], ["s1", 1.5]], [["id", "Fe"], ["s1", 2.5]])
    with pytest.raises(UnusableInput, match=r"'Fe'.*'a'.*'Plate 2'"):
        match_columns(read(book, Expected(feature_names=["Fe"], n_features=1)), ["Fe"], 1)


@pytest.mark.parametrize(
    ("target", "y"),
    [("site", ["A", "A", "B", None]), ("hours", [0, 5, 15, None])],
)
def test_a_label_that_only_a_blank_has_is_no_class(target, y):
    rows = ["s1,Sample,A,0", "s2,Sample,A,5", "s10,Sample,B,15", "s1_b,Process_Blank,PPL,PPL"]
    samples = "\n".join(["filename,Sample_Type,site,hours", *rows])
    data = read(mzmine2(), samples=samples, target=target)
    assert (list(data.y), "control_samples" in codes(data)) == (y, True)
    classes = '["A", "B", "PPL"]'
    assert read(mzmine2(), samples=samples, target="site", classes=classes).y[-1] == "PPL"
    assert read(mzmine2(), samples=samples, target="site", classes='["A", "B"]').y[-1] is None


def test_an_export_without_its_sheet_asks_for_one():
    with pytest.raises(UnusableInput, match=r"no column 'group'.*`samples`"):
        read(mzmine2(), target="group")


def test_damaged_exports_give_a_result_or_our_own_error():
    def attempt(rng):
        file, labels = rng.choice(list(EXPORTS.values()))
        text = gzip.decompress(file) if isinstance(file, bytes) else file.encode()
        # The layout is in the first lines, so the damage goes there.
        cut = rng.choice([300, 1500, len(text)])
        file = damaged(text[:cut], rng) + text[cut:] * (rng.random() < 0.8)
        fields = {"samples": labels, "target": "group"} if len(labels) > 30 else {"target": labels}
        fields = rng.choice([fields, fields, {}, {"sample_columns": "*"}, {"samples": file}])
        expected = Expected(feature_names=PEAKS, n_features=30, sample_columns="* Peak area")
        if rng.random() < 0.3:
            return match_columns(read(file, expected), PEAKS, 30)
        return form(file, **fields).preview()

    survives(attempt)
