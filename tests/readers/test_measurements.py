"""A table means what its author meant, in a file or in a DataFrame. All the data are synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

from minigcn import InputError
from minigcn.tables.measurements import measurements

rng = np.random.default_rng(0)
heat, rain = rng.normal(15, 5, 120), rng.exponential(4, 120) * (rng.random(120) < 0.4)
CLEAN = pd.DataFrame({"heat": heat, "rain": rain, "sales": 700 + 20 * heat + 9 * rain}).round(2)
CLEAN["level"] = rng.normal(60, 3, 120).round(2)
DAYS = pd.date_range("2024-01-01", periods=120)


@pytest.fixture(params=["file", "DataFrame"])
def read(request, tmp_path):
    def read(frame, **options):
        frame.to_csv(tmp_path / "t.csv", index=False)
        return measurements(tmp_path / "t.csv" if request.param == "file" else frame, **options)

    return read


def changed(rows, columns, value, frame=CLEAN):
    frame = frame.copy()
    frame.loc[rows, columns] = value
    return frame


def with_total(frame, name="Summe"):
    return pd.concat([frame.assign(shop="a"), frame.sum().round(1).to_frame().T.assign(shop=name)])


def long(frame=CLEAN):
    return frame.assign(time=DAYS).melt("time", var_name="sensor")


SAME = {
    "units": CLEAN.assign(rain=[f"{x} mm" for x in CLEAN.rain], heat=[f"{x}%" for x in CLEAN.heat]),
    "thousands": CLEAN.assign(sales=[f"${x:,.2f}" for x in CLEAN.sales]),
    "powers": CLEAN.assign(rain=[f"{x} µg/m3" for x in CLEAN.rain]),
    "two words": CLEAN.assign(sales=[f"{x} sq ft" for x in CLEAN.sales]),
    "currency": CLEAN.assign(sales=[f"R$ {x}" for x in CLEAN.sales]),
    "total": with_total(CLEAN),
    "total on top": with_total(CLEAN[::-1])[::-1],
    "subtotals": pd.concat(
        [with_total(CLEAN[:50]), with_total(CLEAN[50:]), with_total(CLEAN, "All")[-1:]]
    ),
    "total column": CLEAN.assign(everything=CLEAN.sum(axis=1)),
    "long form": long(),
    "long form with a flag": long().assign(checked=np.arange(480) % 7 > 0),
    "long form by time": long().sort_values("time", kind="stable").assign(unit="mm"),
    "long form with places": long().assign(altitude=np.repeat([5.5, 7, 9, 2], 120)),
    "long form of samples": CLEAN.assign(who=[f"p{i}" for i in range(120)]).melt("who"),
    "codes as names": CLEAN.assign(seat=[f"{i}{'ABC'[i % 3]}" for i in range(120)]),
    "long form of weeks": CLEAN.assign(week=[f"W{i}" for i in range(120)]).melt("week"),
    "counters": CLEAN.assign(row_no=range(120), id=range(7, 127), t=np.arange(120) / 10),
}


@pytest.mark.parametrize("how", SAME)
def test_the_way_a_table_is_laid_out_changes_nothing(read, how):
    found = read(SAME[how])
    assert found.names == list(CLEAN) and found.sites is None
    np.testing.assert_array_equal(found.values, CLEAN)


def test_numbers_may_name_the_columns_or_the_nodes_of_a_long_table(read):
    for names in ([773869, 767541, 717447, 716339], [2019, 2020, 2021, 2022]):
        for frame in (numbered := CLEAN.set_axis(names, axis=1), long(numbered)):
            assert list(map(int, read(frame).names)) == names


@pytest.mark.parametrize(
    ("rows", "columns", "value"),
    [
        ([3, 9, 40], ["heat", "sales"], -200),
        ([3, 9, 40], "rain", -1),
        ([5], "level", -999),
        ([5, 6], "sales", 65535),
        ([7, 8, 9], list(CLEAN), 0),
    ],
)
def test_codes_and_outages_become_gaps_unless_kept(read, rows, columns, value):
    found = read(frame := changed(rows, columns, value))
    np.testing.assert_array_equal(found.values, changed(rows, columns, np.nan))
    assert "as_is=True" in found.notes[-1]
    np.testing.assert_array_equal(read(frame, as_is=True).values, frame)


@pytest.mark.parametrize(("column", "value"), [("sales", 10234.5), ("level", 6.1)])
def test_a_slipped_decimal_point_is_refused_by_its_line_unless_kept(read, column, value):
    with pytest.raises(InputError, match=f"(line 9|row 7): {column} is {value}, far .* as_is=True"):
        read(frame := changed([7], column, value))
    np.testing.assert_array_equal(read(frame, as_is=True).values, frame)


ODD = {
    "rain": lambda rng, shape: rng.exponential(4, shape) * (rng.random((shape[0], 1)) < 0.3),
    "sunshine": lambda rng, shape: (
        np.sin(np.arange(shape[0]) / 3.8).clip(0)[:, None] * rng.uniform(0.5, 1, shape)
    ),
    "on and off": lambda rng, shape: rng.normal(500, 5, shape) * (rng.random(shape) < 0.5),
    "incomes": lambda rng, shape: rng.lognormal(10, 1, shape),
    "Cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "Zipf": lambda rng, shape: rng.zipf(2, shape),
    "small counts": lambda rng, shape: rng.poisson(1, shape),
    "whole degrees": lambda rng, shape: rng.normal(6, 3, shape).round(),
    "doses": lambda rng, shape: rng.choice([0, 1, 2, 5, 100], shape),
    "even steps": lambda rng, shape: np.arange(shape[0])[:, None] * [1, 0.5, 10],
}


@pytest.mark.parametrize("kind", ODD)
def test_measurements_that_only_look_odd_stay(kind):
    for seed in range(10):
        X = ODD[kind](np.random.default_rng(seed), (200, 3))
        found = measurements(pd.DataFrame(X, columns=["dose", "b", "c"]))
        assert np.array_equal(found.values, X) and not found.notes


def test_a_few_far_zeros_must_be_explained(read):
    frame = changed([3, 50], "level", 0)
    with pytest.raises(InputError, match="(line 5|row 3): level is 0 .* missing=0.* as_is=True"):
        read(frame)
    assert np.isnan(read(frame, missing=0).values[[3, 50], 3]).all()


def test_a_site_and_a_quantity_together_name_a_node(read):
    found = read(pd.concat([long().assign(place="N"), long().assign(place="S")]))
    assert found.names[3:5] == ["level N", "heat S"] and found.values.shape == (120, 8)


def test_an_index_is_never_a_measurement():
    assert measurements(CLEAN.rename_axis("person")).names == list(CLEAN)


def test_two_values_for_one_time_and_node_are_refused(read):
    with pytest.raises(InputError, match="(line 482|row 480): heat has another value"):
        read(pd.concat([long(), long()[:1].assign(value=1.0)]))


def test_sites_are_found_in_blocks_or_by_their_shared_times(read):
    sites, months = np.repeat(["N", "S", "W"], 40), DAYS.month_name()
    assert read(CLEAN.assign(plot=sites)).sites.tolist() == sites.tolist()
    mixed = CLEAN.assign(time=DAYS[:40].repeat(3), station=np.tile([7, 8, 9], 40))
    assert (read(mixed).site_column, read(mixed).names) == ("station", list(CLEAN))
    assert read(mixed, sites=False).sites is None
    seasons = CLEAN.assign(time=DAYS, season=months)
    assert read(seasons).sites is None and read(seasons, sites="season").site_column == "season"


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"])
def test_dates_are_read_in_any_spelling(read, spelling):
    for days in (DAYS, pd.date_range("2010-01-01", periods=120, freq="MS")):
        assert (read(CLEAN.assign(when=days.strftime(spelling))).times == days).all()


def test_a_time_may_be_in_parts_or_in_the_index(read):
    t = pd.date_range("2024-01-30", periods=120, freq="h")
    assert (read(CLEAN.assign(date=t.date, time=t.strftime("%H:%M"))).times == t).all()
    assert (read(CLEAN.assign(year=t.year, month=t.month, day=t.day, hour=t.hour)).times == t).all()
    assert (measurements(CLEAN.set_index(t)).times == t).all()
    assert read(CLEAN.assign(hour=t.hour)).times is None


def test_a_table_as_a_spreadsheet_saves_it_is_read_and_written_back(tmp_path):
    X = CLEAN.to_numpy()[:12, [0, 2, 3]].copy()
    rows = [
        f"{t};{t + 1}.1.2024;" + ";".join(map(str, x)).replace(".", ",") for t, x in enumerate(X)
    ]
    rows[4], X[4] = "4;5.1.2024;N/A;1;2", [np.nan, 1, 2]
    top = ["Weather;;;;", "", ";Day;t;a;a", ";;°C;mm;mm"]
    (tmp_path / "t.csv").write_text("\n".join([*top, *rows, "Mean;;1;2;3"]), encoding="utf-8")
    table = measurements(tmp_path / "t.csv")
    assert table.names == ["t", "a (column 4)", "a (column 5)"]
    np.testing.assert_array_equal(table.values, X)
    table.write_filled(tmp_path / "f.csv", np.nan_to_num(X, nan=-0.25))
    rows[4] = rows[4].replace("N/A", "-0,25")
    assert (tmp_path / "f.csv").read_text(encoding="utf-8").splitlines()[1:] == rows


def test_a_row_of_dashes_for_units_is_no_row_of_gaps(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN.to_csv(index=False).replace("\n", "\n-,-,-,-\n", 1))
    assert np.array_equal(measurements(tmp_path / "t.csv").values, CLEAN)


def test_a_header_may_be_absent(tmp_path):
    CLEAN.set_index(DAYS).to_csv(tmp_path / "t.csv", header=False)
    found = measurements(tmp_path / "t.csv")
    assert found.names[0] == "column 2" and np.array_equal(found.values, CLEAN)


ORDINARY = {
    "price": np.tile([4.99, 9.99, 19.99, 99.99], 30),
    "two_storms": np.append(np.linspace(0, 18, 118), [42.4, 42.4]),
    "income": np.append(np.exp(ndtri(np.linspace(0.03, 0.96, 119))), 23),
    "n_cases": np.cumsum(np.arange(120) % 9),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_column_stays(read, name):
    frame = CLEAN.assign(**{name: ORDINARY[name]})
    np.testing.assert_allclose(read(frame).values, frame)


def test_a_guess_at_the_column_of_times_is_told(read):
    assert "day_length is taken" in read(CLEAN.assign(day_length=np.linspace(8, 16, 120))).notes[0]


@pytest.mark.parametrize("name", ["hours", "steps", "YearsExperience"])
@pytest.mark.parametrize("decimals", [0, 2])
def test_an_amount_that_the_rows_were_sorted_by_is_no_time(read, name, decimals):
    assert name in read(CLEAN.assign(**{name: np.sort(heat).round(decimals)})).names
    ticking = read(CLEAN.assign(**{name: np.arange(120) / 2}))
    assert name not in ticking.names and "taken for the time" in ticking.notes[-1]


def test_hours_with_rows_missing_or_with_several_sites_are_still_the_time(read):
    hours = np.flatnonzero(np.random.default_rng(0).random(200) < 0.7)[:120][::-1]
    assert read(CLEAN.assign(elapsed_hours=hours)).times.tolist() == hours.tolist()
    uneven = np.sort(heat).round(2)
    assert read(CLEAN.assign(hours=uneven), cycles=True).times.tolist() == uneven.tolist()
    assert "steps" in read(CLEAN.assign(date=DAYS, steps=uneven), cycles=True).names
    unequal = CLEAN.assign(days=range(120)).melt("days", var_name="plant")[:-70]
    assert read(unequal).names == list(CLEAN)


def test_true_and_false_are_one_and_zero(read):
    assert np.array_equal(read(CLEAN.assign(wet=rain > 0)).values[:, -1], rain > 0)


@pytest.mark.parametrize("order", [np.arange(120) // 40, np.arange(120) % 3])
def test_numbered_sites_under_any_title_are_refused_if_they_matter(read, order):
    table = pd.concat([pd.Series(order + 1, name="plant"), CLEAN[["heat", "sales"]]], axis=1)
    assert read(table).names == ["plant", "heat", "sales"]
    table.loc[order == 1, ["heat", "sales"]] += [20, -400]
    table["comments"] = np.nan
    with pytest.raises(InputError, match='sites="plant"'):
        read(table)
    assert len(set(read(table, sites="plant").sites)) == 3
    assert read(table, sites=False).sites is None


def test_sensors_may_be_numbered_under_any_title(read):
    found = read(long(CLEAN.set_axis([3, 5, 8, 13], axis=1)).rename(columns={"sensor": "probe"}))
    assert found.names == ["3", "5", "8", "13"]
    np.testing.assert_allclose(found.values, CLEAN)


def test_months_may_have_names(read):
    months = pd.date_range("2010", periods=120, freq="MS")
    assert (read(CLEAN.assign(year=months.year, month=months.strftime("%b"))).times == months).all()


def test_an_index_with_no_title_shows_that_numbers_are_names(tmp_path):
    CLEAN.set_axis([17, 3, 933, 58], axis=1).set_index(DAYS).to_csv(tmp_path / "t.csv")
    assert measurements(tmp_path / "t.csv").names == ["17", "3", "933", "58"]


def test_a_folder_or_an_archive_of_arrays_is_sent_to_its_reader(tmp_path):
    np.savez(tmp_path / "graph.npz", edges=[[0, 1]])
    for path in tmp_path, tmp_path / "graph.npz":
        with pytest.raises(InputError, match="read_graphs"):
            measurements(path)


def test_true_and_false_are_written_back_as_they_were(tmp_path):
    changed([3], "heat", np.nan).assign(wet=rain > 0)[:50].to_csv(tmp_path / "t.csv", index=False)
    found = measurements(tmp_path / "t.csv")
    found.write_filled(tmp_path / "filled.csv", np.nan_to_num(found.values))
    assert pd.read_csv(tmp_path / "filled.csv", dtype=str).wet.isin(["True", "False"]).all()
