"""Which way round a table lies, where no target says so."""

import pytest

from tests.service.readers.uploads import form, read

SAMPLES = [f"s{number}" for number in range(1, 7)]
COUNTS = (
    "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\ts1\ts2\ts3\n"
    "g1\t1\t100\t500\t+\t401\t7\t9\t4\ng2\t2\t900\t990\t-\t91\t3\t0\t8\n"
)


@pytest.mark.parametrize(
    "name", ["wavenumber", "Wavelength (nm)", "Raman shift", "m/z", "ppm", "Wavenumber [cm-1]"]
)
@pytest.mark.parametrize("axis", [range(900, 914), range(1800, 1100, -50)])
@pytest.mark.parametrize("ids", [["s1", "s2"], [str(number) for number in range(1, 13)]])
def test_an_axis_in_the_first_column_means_samples_in_columns(name, axis, ids):
    rows = [[name, *ids], *([x, *[x % 7 + 0.5] * len(ids)] for x in axis)]
    data = read("".join(",".join(map(str, row)) + "\n" for row in rows))
    assert (data.sample_ids, data.feature_names) == (ids, list(map(str, axis)))
    assert data.X[0].tolist() == [x % 7 + 0.5 for x in axis]


@pytest.mark.parametrize(
    ("file", "fields"),
    [
        ("ppm,a,b\n1,5,2\n2,6,1\n4,3,3\n", {"target": "ppm"}),
        ("wavelength,a,b\n900,5,2\n800,6,1\n950,3,3\n", {}),
        (
            "ppm,"
            + ",".join(map(str, range(900, 912)))
            + "".join(f"\n{c}" + ",.5" * 12 for c in "125"),
            {},
        ),
        ("kind,a,b\nTreatment,1,2\nControl,3,4\nTreatment,5,1\n", {}),
        ("id,a,b\ns1,n.d.,n.d.\ns2,3,4\ns3,5,1\n", {}),
        ("id,a,b\nunit,mg,%\ns2,3,4\ns3,5,1\n", {}),
        ("gene,y,a\ng1,1,2\ng2,3,4\n", {"target": "y"}),
    ],
)
def test_tables_that_only_look_so_stay_in_rows(file, fields):
    assert form(file, **fields).preview().orientation == "rows"


@pytest.mark.parametrize("samples", [None, "sample,group\ns3,a\ns1,b\ns2,a\n"])
def test_positions_of_genes_are_no_samples(samples):
    data = read(COUNTS, samples=samples)
    assert (data.sample_ids, data.X.tolist()) == (SAMPLES[:3], [[7, 3], [9, 0], [4, 8]])


def test_a_column_that_the_samples_file_lacks_is_not_fitted():
    data = read("name,score,s1,s2\ng1,99,1,2\ng2,98,3,4\n", samples="id,y\ns1,a\ns2,b\n")
    assert (data.sample_ids, data.X.tolist()) == (["s1", "s2"], [[1, 3], [2, 4]])
    assert "'score'" in data.warnings[0].message


def test_a_labelled_sample_may_be_called_start():
    data = read("id,Start,End\nphase,early,late\nFe,1,2\nCu,3,4\n", target="phase")
    assert data.sample_ids == ["Start", "End"]


@pytest.mark.parametrize("labels", ["a,a,a,b,b,b", "a,,a,b,b,b", "0,0,0,1,1,1"])
@pytest.mark.parametrize("symbols", [None, ("", "TP53", "MYC"), ("", "", "MYC")])
def test_a_row_of_labels_shows_the_orientation(labels, symbols):
    rows = [
        ["Sample", ",".join(SAMPLES)],
        ["tissue", labels],
        ["p1", "1.5,2.5,3.1,4.2,5.3,6.4"],
        ["p2", "7.5,2.1,3.3,1.2,5.9,6.1"],
    ]
    for row, symbol in zip(rows, ["Symbol", *symbols] if symbols else (), strict=False):
        row.insert(1, symbol)
    file = "".join(",".join(row) + "\n" for row in rows)
    preview = form(file).preview()
    assert (preview.orientation, preview.n_samples, preview.problem) == ("columns", 6, None)
    data = read(file, target="tissue")
    assert (data.sample_ids, data.feature_names) == (SAMPLES, ["p1", "p2"])
