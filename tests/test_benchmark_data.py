"""The benchmarks select what their page says, here from small stand-ins for the public files."""

import gzip
import hashlib
import io
import json
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import _pools
import _sources
import numpy as np
import pytest
from _supports import Shape
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serve files from this machine in place of every source, each under its true hash."""
    served = tmp_path / "served"
    served.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(_sources, "FOLDER", tmp_path / "data")
    for address in ("CLINC", "OMNIGLOT", "TREC", "FASHION"):
        monkeypatch.setattr(_sources, address, f"http://127.0.0.1:{server.server_port}")

    def write(name, content):
        (served / name).write_bytes(content)
        monkeypatch.setitem(_sources.SHA256, name, hashlib.sha256(content).hexdigest())
        return served / name

    yield write
    server.shutdown()
    server.server_close()


def test_a_file_that_has_changed_is_refused(publish):
    publish("train_5500.label", b"HUM:ind Who ?").write_bytes(b"HUM:ind Why ?")
    with pytest.raises(ValueError, match="SHA256 hash"):
        _sources.questions()


def test_the_intents_are_all_test_sentences_and_ten_of_validation(publish):
    counts = {"train": 50, "val": 20, "test": 30}
    data = {
        part: [[f"{part} {intent} {i}", intent] for intent in "ab" for i in range(count)]
        for part, count in counts.items()
    }
    publish("data_small.json", json.dumps(data).encode())
    publish("domains.json", json.dumps({"work": ["b"], "home": ["a"]}).encode())
    table = _sources.intents()
    expected = data["test"] + data["val"][:10] + data["val"][20:30]
    assert table[["input", "y"]].to_numpy().tolist() == expected
    assert set(zip(table["y"], table["family"], strict=True)) == {("a", "home"), ("b", "work")}


def test_the_questions_are_distinct_and_of_classes_that_have_forty(publish):
    lines = [f"HUM:ind Who is {i // 2} ?" for i in range(90)]
    lines += [f"LOC:city Where is {i} ?" for i in range(39)]
    publish("train_5500.label", "\n".join(lines).encode())
    table = _sources.questions()
    assert table["input"].tolist() == [f"Who is {i} ?" for i in range(40)]
    assert set(table["family"]) == {"HUM"}


def test_an_alphabet_in_both_sets_of_characters_counts_once(publish):
    for number, alphabets in ((1, ["Latin", "Greek"]), (2, ["Greek", "Tagalog"])):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for alphabet in alphabets:
                folder = f"small{number}/{alphabet}/character01"
                archive.writestr(f"__MACOSX/{folder}/._0001_01.png", "no image")
                with archive.open(f"{folder}/0001_01.png", "w") as file:
                    Image.new("1", (105, 105), color=alphabet != "Latin").save(file, "PNG")
        publish(f"images_background_small{number}.zip", content.getvalue())
    X, y, family = _pools.load("characters", "pixels")
    assert family.tolist() == ["Greek", "Latin", "Tagalog"]
    assert y[1] == "Latin/character01"
    assert_array_equal(X, np.repeat([[0], [1], [0]], 196, axis=1))  # black is ink


def test_the_clothes_are_the_first_sixty_of_each_class_and_are_encoded_once(publish, tmp_path):
    numbers = np.arange(130, dtype=np.uint8)
    publish("t10k-images-idx3-ubyte.gz", gzip.compress(bytes(16) + numbers.repeat(784).tobytes()))
    publish("t10k-labels-idx1-ubyte.gz", gzip.compress(bytes(8) + (numbers % 2).tobytes()))
    X, y, _ = _pools.load("clothes", "pixels")
    assert_allclose(255 * X[:, -1], np.arange(120), atol=0.1)
    assert y.tolist() == ["0", "1"] * 60
    for file in tmp_path.glob("*/*.gz"):
        file.unlink()
    assert_array_equal(_pools.load("clothes", "pixels")[0], X)


def test_an_episode_never_asks_for_a_row_that_it_shows():
    y = np.arange(6).repeat(20)
    X = np.c_[np.arange(120), y]
    for episode in Shape((6, 4, 0), unlabelled=3, wrong=0.2).episodes(X, y, 5, seed=0):
        rows = np.vstack([episode.examples, episode.unlabelled, episode.queries])
        assert len(np.unique(rows[:, 0])) == 10 + 9 + 12
        meaning = dict(zip(episode.queries[:, 1], episode.answers, strict=True))
        assert sum([meaning[each] for each in episode.examples[:, 1]] != episode.labels) == 2
