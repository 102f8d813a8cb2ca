import pytest

from irislatch import IrisError
from irislatch.core.boundaries import Boundaries, Ellipse
from irislatch.datasets.folders import read_folder
from irislatch.datasets.manifest import Sample, read_manifest, write_manifest

CLEAN = "path,subject,eye,split\na/1.png,007,left,train\na/2.png,007,right,test\n"


def read(folder, text, split="all", **options):
    (folder / "set.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_manifest(folder / "set.csv", split, **options)


def test_splits(tmp_path):
    assert read(tmp_path, CLEAN, "test") == [Sample(tmp_path / "a/2.png", "007", "right", "test")]
    assert len(read(tmp_path, "path,subject,eye\n1.png,a,L\n2.png,a,R", "test")) == 2


def test_a_pasted_name_can_be_typed(tmp_path):
    assert read(tmp_path, "path,subject,eye\n1.png,Zoë\xa0B,left")[0].subject == "Zoë B"


def test_another_column_can_name_the_subject(tmp_path):
    text = "path,subject,eye,published\n1.png,a,left,b"
    assert read(tmp_path, text, subject_column="published")[0].subject == "b"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", "\t"),
        "Our eyes,,,\n\n" + CLEAN + ",,,\n",
        CLEAN.replace("path,subject", " Path , SUBJECT").replace("left", " OS").replace("/", "\\"),
    ],
)
def test_spreadsheets_read_like_a_clean_file(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a header"),
        ("path,subject,eye\n", "has no rows"),
        ((CLEAN + "3.png,Zoë,left,test").encode("cp1252"), "UTF-8"),
        (CLEAN + "3.png,,left,test", "row 4: the subject is missing"),
        (CLEAN + "3.png,8,both,test", "row 4: the eye must be"),
        (CLEAN + "3.png,8,left,tset", "row 4: the split must be"),
        (CLEAN + "3.png,8,left,", "row 4: give every row a split"),
        (CLEAN + "a/1.png,8,left,test", "row 4: the image is already in row 2"),
        ("path,subject,eye,Pupil X\n1.png,a,left,3", "row 2: pupil_y is missing"),
    ],
)
def test_errors_name_the_row(tmp_path, text, cause):
    with pytest.raises(IrisError, match=cause):
        read(tmp_path, text)


def test_what_is_written_reads_back(tmp_path):
    circles = Boundaries(Ellipse(1, 2, 3.25), Ellipse(4, 5, 6))
    samples = [Sample(tmp_path / "a,b.png", 'the "one"', "left", "", tmp_path / "m.png", circles)]
    write_manifest(tmp_path / "set.csv", samples)
    assert read_manifest(tmp_path / "set.csv", "all") == samples


def lay_out(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return read_folder(folder)


@pytest.mark.parametrize(
    ("name", "eye"),
    [
        ("001/01_L.bmp", "left"),
        ("001/R/S1001R01.jpg", "right"),
        ("001/S1001R01.JPG", "right"),
        ("001/left/carr1.bmp", "left"),
    ],
)
def test_folders_of_the_public_sets(tmp_path, name, eye):
    found = lay_out(tmp_path, [name, "001/Thumbs.db", "001/._01_L.bmp", "logo.png"])
    assert found == [Sample(tmp_path / name, "001", eye)]


def test_an_eye_is_never_guessed(tmp_path):
    with pytest.raises(IrisError, match="which eye"):
        lay_out(tmp_path, ["001/karl1.png"])
