from beamsmith.network.scenario.sites import read_sites
from beamsmith.network.scenario.traffic_table import read_traffic


def test_antennas_that_were_surveyed_one_by_one_are_one_station(tmp_path):
    (tmp_path / "s.csv").write_text("Cell ID,x,y,Azimuth\n1,0,0,0\n2,4,-3,120\n1,400,0,0\n")
    assert [site.cell for site in read_sites(tmp_path / "s.csv")[0]] == ["0.0, 0.0", "0.0, 0.0", "400.0, 0.0"]


def test_a_total_among_the_cells_is_not_counted_twice(tmp_path):
    rows = "".join(f"{hour},A,100\n{hour},B,200\n{hour},TOTAL,300\n" for hour in (0, 12))
    (tmp_path / "t.csv").write_text("hour,site,traffic_mbps\n" + rows)
    assert read_traffic(tmp_path / "t.csv").total.tolist() == [300, 300]
