import matplotlib
import pytest

from beamsmith.core.errors import InputError
from beamsmith.report.page import Notice, Page, PageTable, Picture, Section
from beamsmith.report.style import figure_bytes, new_figure, save_figure

TEXT = '<b class="x">{{ 7 * 7 }} & $\\nosuch$ 站</b>'


def figure_with(label):
    with new_figure(size_in=(3, 2)) as (figure, (axes,)):
        axes.semilogy([1, 2], [1e-5, 1], label=label)
        axes.legend()
    return figure


def test_text_stays_text_everywhere():
    blocks = [TEXT, Notice(TEXT), PageTable([TEXT], [[TEXT]], TEXT), Picture(figure_with("a"), TEXT)]
    html = Page(TEXT, [TEXT], [Section(TEXT, blocks)]).html()
    assert "<b " not in html
    assert html.count("&lt;b class=&#34;x&#34;&gt;{{ 7 * 7 }} &amp; $\\nosuch$ 站") == 11
    assert html.count("src=") == html.count('src="data:') == 1


def test_labels_are_not_read_as_tex_and_global_settings_are_untouched():
    before = dict(matplotlib.rcParams)
    svg = figure_bytes(figure_with("$\\nosuch$ 站"), "svg").decode()
    assert "$\\nosuch$" in svg
    assert "mathdefault" not in svg
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(("name", "start"), [("a.svg", b"<?xml"), ("a.pdf", b"%PDF"), ("a.PNG", b"\x89PNG")])
def test_saved_figures_are_repeatable(name, start, tmp_path):
    for folder in "xy":
        save_figure(figure_with("a"), tmp_path / folder / name)
    assert (tmp_path / "x" / name).read_bytes().startswith(start)
    assert (tmp_path / "x" / name).read_bytes() == (tmp_path / "y" / name).read_bytes()


def test_other_formats_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.svg, \.pdf or \.png"):
        save_figure(figure_with("a"), tmp_path / "a.doc")
