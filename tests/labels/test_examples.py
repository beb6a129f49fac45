import itertools
import os
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenesig import Extractor, ScenesigError
from scenesig.labels.csv_escaping import from_cell, to_cell
from scenesig.labels.examples import read_examples
from scenesig.labels.table import MAX_TABLE_BYTES
from scenesig.outputs import write_table
from scenesig.workflows import gather_decisions

ROWS = {"in/a.jpg": "forêt", "in/é b.jpg": "forêt", "in/c.jpg": "NA", "in/d.jpg": "null"}
ROWS["in/e.jpg"] = "01"
CLEAN = "path,label\n" + "".join(f"{path},{label}\n" for path, label in ROWS.items())


@pytest.fixture
def read(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ROWS:
        (tmp_path / name).touch()

    def read_table(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        labels = read_examples(tmp_path / "table.csv").labels
        return {os.path.relpath(path, tmp_path): label for path, label in labels.items()}

    return read_table


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        CLEAN.replace("/", "\\"),
        'My "best" labels; 2024\n\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", "\n,\n\n"),
        CLEAN.replace("\n", ",extra,\n"),
        CLEAN.replace("path,label", " Path , LABEL").replace("b.jpg,forêt", "b.jpg ,\xa0Forêt "),
        CLEAN.replace(",forêt", ', "forêt"'),
        CLEAN + "path,label\nin/unlabelled.jpg,\n",
    ],
)
def test_a_table_as_spreadsheets_save_it_reads_as_the_clean_one(read, text, encoding):
    assert read(text, encoding) == ROWS


def test_decomposed_accents_read_as_composed_ones(read):
    assert read(unicodedata.normalize("NFD", CLEAN)) == ROWS


@pytest.mark.parametrize(
    ("labels", "encoding"),
    [
        (["лес", "город", "побережье"], "cp1251"),
        (["森林", "都市の風景", "海岸"], "cp932"),
        (["Küste", "Straße", "Gebäude"], "cp1252"),
        (["montaña", "río", "café"], "cp1252"),
    ],
)
def test_labels_in_a_windows_code_page_are_read(read, labels, encoding, caplog):
    expected = dict(zip(["in/a.jpg", "in/c.jpg", "in/d.jpg"], labels, strict=True))
    text = "path,label\n" + "".join(f"{path},{label}\n" for path, label in expected.items())
    assert read(text, encoding) == expected
    assert f"is read as {encoding}" in caplog.text


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", "wybrzeże łąka las góry plaża"),
        ("cp1252", "côte forêt Küste río città rivière sjø café"),
        ("cp1253", "ακτή δάσος πόλη"),
        ("cp1254", "kıyı dağ göl şehir"),  # noqa: RUF001
        ("cp932", "海岸 森 うみ ペット"),
        ("cp949", "해안 숲 도시 산"),
        ("cp950", "海岸 森林 城市 山"),
        ("mac_roman", "côte forêt Küste"),
    ],
)
def test_a_code_page_is_read_right_or_refused_until_it_is_named(encoding, words, tmp_path):
    table = tmp_path / "table.csv"
    for pair in itertools.combinations(words.split(), 2):
        table.write_bytes("path;label\r\na.jpg;{}\r\nb.jpg;{}".format(*pair).encode(encoding))
        assert tuple(read_examples(table, encoding).labels.values()) == pair
        try:
            outcome = tuple(read_examples(table).labels.values())
        except ScenesigError as error:
            outcome = str(error)
        assert outcome == pair or "encoding=" in outcome


def test_a_named_code_page_leaves_unicode_tables_alone(tmp_path):
    (tmp_path / "table.csv").write_text("path,label\na.jpg,łąka", "utf-8")
    assert [*read_examples(tmp_path / "table.csv", "cp1252").labels.values()] == ["łąka"]
    with pytest.raises(ScenesigError, match="no encoding 'polish'"):
        read_examples(tmp_path / "table.csv", "polish")


def test_a_path_may_mix_both_forms_of_accent(read, tmp_path):
    stored = "St\u00e4dte/e\u0301.jpg"
    (tmp_path / stored).parent.mkdir()
    (tmp_path / stored).touch()
    assert read("path,label\nSt\u00e4dte/\u00e9.jpg,x") == {stored: "x"}


def test_a_missing_file_is_named_with_its_line(read, tmp_path, caplog):
    read(CLEAN + '"in/two\nlines.jpg",\nin/gone.jpg,x\n')
    decisions = gather_decisions(tmp_path / "table.csv", extractor=Extractor(jobs=0))
    assert (len(decisions.found), len(decisions.missing)) == (5, 1)
    assert f"line 9: {tmp_path}/in/gone.jpg (x) is gone" in caplog.text


def test_only_rows_that_a_person_decided_count(read):
    table = """path,label,predicted,decided_by
in/a.jpg,coast,coast,scene
in/c.jpg,Forest ,coast,scene
in/d.jpg,coast,coast,User
in/e.jpg,FOREST,forest,scene
in/gone.jpg,coast,coast,scene
"""
    assert read(table) == {"in/c.jpg": "forest", "in/d.jpg": "coast"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + ",x\n", "line 7: the label x has no path"),
        (CLEAN + "in/a.jpg,sea, cliffs\n", "line 7: more cells than the header"),
        (CLEAN + 'in/a.jpg,"sea\n', "line 7: .*check its quotes"),
        ("file,class\nin/a.jpg,x\n", "no header row with the columns path and label"),
        ("path,label,label\n", "two columns called label"),
        ("path,label,decided_by\nin/a.jpg,x,scene\n", "lost its predicted column"),
        ("path,label,predicted,decided_by\nin/a.jpg,x,y,example\n", "lost its label_was column"),
        ("path,label,predicted\nin/a.jpg,,y\n", "lost its status column"),
        ("PK\3\4 a workbook", "save it as CSV"),
    ],
)
def test_an_ambiguous_table_gets_a_message_that_names_the_cause(read, text, message):
    with pytest.raises(ScenesigError, match=message):
        read(text)


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as stream:
        stream.truncate(MAX_TABLE_BYTES + 1)
    with pytest.raises(ScenesigError, match="512 MB"):
        read_examples(tmp_path / "huge.csv")


@pytest.fixture
def sorted_folders(tmp_path):
    for name in ["Coast/a.jpg", "Coast/2019/b.jpg", "forest/c.jpg", "@eaDir/d.jpg", "loose.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()


@pytest.mark.usefixtures("sorted_folders")
def test_folders_give_categories(tmp_path):
    assert list(read_examples(tmp_path).labels.values()) == ["Coast", "Coast", "forest"]


@pytest.mark.usefixtures("sorted_folders")
def test_a_table_corrects_the_folders(tmp_path, caplog):
    (tmp_path / "fix.csv").write_text("path,label\nforest/c.jpg,coast\n")
    assert list(read_examples([tmp_path / "fix.csv", tmp_path]).labels.values()) == ["Coast"] * 3
    assert "c.jpg is given as forest and as Coast" in caplog.text


@pytest.mark.usefixtures("sorted_folders")
def test_an_empty_category_folder_is_refused(tmp_path):
    (tmp_path / "desert").mkdir()
    with pytest.raises(ScenesigError, match="desert holds no images"):
        read_examples(tmp_path)


def test_a_number_that_a_spreadsheet_has_shortened_keeps_its_category(tmp_path):
    for name in ["in/01/a.jpg", "in/10/b.jpg", "c.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "fix.csv").write_text("path,label\nc.jpg,1\n")
    labels = read_examples([tmp_path / "in", tmp_path / "fix.csv"]).labels
    assert sorted(labels.values()) == ["01", "01", "10"]


NAME_PIECES = [b" ", b",", b";", b'"', b"'", b"\n", b"\r", b"\t", b"\\", b"[red]", b"=1+1", b"%20"]
NAME_PIECES += [b"\xe9", b"\xff", "日本".encode(), "e\u0301".encode(), "ב".encode(), b"#", b"a"]


@given(st.lists(st.lists(st.sampled_from(NAME_PIECES), max_size=5).map(b"".join), max_size=4))
def test_any_file_name_is_written_so_that_it_is_found_again(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("names")
    labels = {str(folder / os.fsdecode(name + b".jpg")): "=x" for name in [b"plain", *names]}
    for path in labels:
        open(path, "w").close()
    write_table(labels.items(), folder / "table.csv", ["path", "label"])
    assert "'=x" in (folder / "table.csv").read_bytes().decode("utf-8")
    assert read_examples(folder / "table.csv").labels == labels


@given(st.text("'=+-@ \t\rx1", max_size=5))
def test_no_cell_is_a_formula(text):
    assert not to_cell(text).lstrip(" ").startswith(tuple("=+-@\t\r"))


@given(st.text("'=+-@ \t\rx1", max_size=5))
def test_each_cell_reads_back(text):
    assert from_cell(to_cell(text)) == text
