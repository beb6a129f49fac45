import numpy as np
import pytest
from lxml import html
from PIL import Image

from scenesig.outputs import ClassificationReport, plots
from scenesig.transforms import log_polar, toss
from scenesig.workflows import Row
from scenesig.workflows.averages import mean_power_spectra, mean_surfaces


def test_a_report_of_100_000_rows_shows_a_bounded_sample_and_true_totals(photos, tmp_path):
    paths = list(map(str, photos.iterdir()))
    rows = [
        Row(
            paths[n % 20],
            f"<i>{n % 50}",
            "",
            n / 100_000,
            "ok" if n >= 900 else "unsure",
            "scene",
            "",
        )
        for n in range(98_000)
    ]
    rows += [Row(f"/<script>{n}\udce9", "", "", None, "skipped", "", "empty") for n in range(2000)]
    report = ClassificationReport()
    assert list(report.watch(rows)) == rows
    report.write(tmp_path / "report.html")
    page = html.parse(tmp_path / "report.html")
    text = " ".join(page.getroot().text_content().split())
    assert "100,000 images: 97,100 ok, 900 unsure, 2,000 skipped" in text
    assert r"/<script>499\xe9" in text
    assert "/<script>500" not in text
    assert len(page.xpath("//img")) == 50 * 19 + 72
    assert page.xpath("//*[@id='doubtful']//b/text()") == ["0%"] * 72
    assert not page.xpath("//script | //link | //img[not(starts-with(@src, 'data:image'))]")


def test_a_mean_spectrum_peaks_at_the_stripes_frequency(tmp_path):
    (tmp_path / "stripes").mkdir()
    wave = 127 + 100 * np.sin(2 * np.pi * 20 * np.arange(256) / 256)
    Image.fromarray(np.tile(wave, (256, 1)).astype("u1")).save(tmp_path / "stripes/a.png")
    (spectrum,) = mean_power_spectra(tmp_path / "stripes").values()
    assert np.unravel_index(spectrum.argmax(), spectrum.shape) in [(128, 108), (128, 148)]


def test_mean_surfaces_average_each_category(examples):
    images = np.array([np.mean(Image.open(x), axis=2) / 255 for x in (examples / "city").iterdir()])
    images = log_polar(images.astype("f4").astype(float))
    expected = toss(images - images.mean(axis=(1, 2), keepdims=True), centred=True).mean(axis=0)
    assert np.corrcoef(mean_surfaces(examples)["city"][0].ravel(), expected.ravel())[0, 1] > 0.999


def test_axes_carry_units_and_names_stay_text(photos, tmp_path):
    path = next(photos.iterdir())
    surfaces = {r"$\x$": np.ones((2, 9, 9)), "_b": np.zeros((2, 9, 9))}
    figures = [
        draw(path)
        for draw in (plots.plot_transforms, plots.plot_signature, plots.plot_reconstructions)
    ]
    figures += [
        plots.plot_surfaces(surfaces),
        plots.plot_slices(surfaces),
        plots.plot_spectra({r"$\x$": np.eye(8)}),
    ]
    for figure in figures:
        plots.write_figure(figure, tmp_path / "figure.png")
        for axes in (axes for axes in figure.axes if axes.get_title()):
            assert "(" in (axes.get_xlabel() or figure.get_supxlabel())
            assert "(" in (axes.get_ylabel() or figure.get_supylabel())


@pytest.mark.parametrize(("kind", "ending"), [("signature", "svg"), ("slices", "pdf")])
def test_the_plot_command_writes_the_figure(kind, ending, scenesig, examples, tmp_path):
    source = examples if kind == "slices" else examples / "city/city-00.jpg"
    scenesig("plot", kind, source, "--out", f"figure.{ending}")
    assert (tmp_path / f"figure.{ending}").read_bytes()[:4] == {"svg": b"<?xm", "pdf": b"%PDF"}[
        ending
    ]
