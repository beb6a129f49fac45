import numpy as np
import pytest
from lxml import html
from PIL import Image
from playwright.sync_api import expect

from scenesig.learning.validation import Evaluation, Figure, Protocol
from scenesig.outputs import ClassificationReport, plots, write_evaluation_report
from scenesig.transforms import log_polar, toss
from scenesig.workflows import Row
from scenesig.workflows.averages import mean_power_spectra, mean_surfaces


def test_a_report_of_100_000_rows_sums_them_up_in_a_bounded_page(photos, tmp_path):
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


def test_a_photo_with_a_rare_reason_can_be_inspected_in_the_report(page, photos, tmp_path):
    common, rare = map(str, sorted(photos.iterdir())[:2])
    reason = "this category cannot be told from the rest"
    rows = [Row(common, "a", "a", 0.3, "unsure", "", f"close call with {n}") for n in range(500)]
    report = ClassificationReport()
    list(report.watch([*rows, Row(rare, "b", "b", 0.99, "unsure", "", reason)]))
    report.write(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("#doubtful figure").count() == 72
    figure = page.locator("figure", has_text=reason)
    assert page.get_by_text(reason).evaluate("x => x.scrollWidth <= x.clientWidth")
    assert rare not in figure.inner_text()
    figure.click()
    assert rare in figure.inner_text()
    assert figure.locator("img").bounding_box()["width"] > 600
    page.keyboard.press("Escape")
    assert rare not in figure.inner_text()


def luminance(colour):
    linear = np.where(colour <= 0.04045, colour / 12.92, ((colour + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_large_confusion_matrix_stays_legible(scheme, page, tmp_path):
    names = [f"category {n}" for n in range(60)]
    confusion = np.diag(np.arange(60)) + np.roll(np.diag(59 - np.arange(60)), 1, axis=1)
    figure = Figure(0.5, 0)
    result = Evaluation("", "", Protocol(), names, np.full(60, 59), figure, figure, confusion)
    write_evaluation_report([result], tmp_path / "report.html")
    page.emulate_media(color_scheme=scheme)
    page.goto((tmp_path / "report.html").as_uri())
    page.locator(".matrix td").last.scroll_into_view_if_needed()
    page.locator(".scroll").scroll_into_view_if_needed()
    for header in page.locator(".matrix").get_by_text("category 59").all():
        expect(header).to_be_in_viewport()
    colours = page.locator(".matrix td:not(:empty)").evaluate_all("""cells => cells.map((cell) => {
        const [style, pen] = [getComputedStyle(cell), new OffscreenCanvas(1, 1).getContext("2d")];
        return [style.color, style.backgroundColor].map((colour) => {
            pen.fillStyle = colour;
            pen.fillRect(0, 0, 1, 1);
            return [...pen.getImageData(0, 0, 1, 1).data.slice(0, 3)];
        });
    })""")
    darker, lighter = np.sort(luminance(np.array(colours) / 255)).T
    assert ((lighter + 0.05) / (darker + 0.05)).min() > 4.5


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


def test_axes_carry_units_even_under_names_that_look_like_markup(photos, tmp_path):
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
