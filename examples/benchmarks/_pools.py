"""Labelled rows for few-shot episodes, as features, classes and each class's family."""

import json
import zipfile
from pathlib import Path
from urllib.request import urlretrieve

import numpy as np
from PIL import Image

CLINC = "https://raw.githubusercontent.com/clinc/oos-eval/master/data"
OMNIGLOT = "https://raw.githubusercontent.com/brendenlake/omniglot/master/python"
SENTENCES_AN_INTENT, N_ALPHABETS, SIDE = 40, 8, 14


def fetch(source, name, folder):
    """Return the file in the user's folder, or else download it once."""
    path = (folder or Path("output")) / name
    if folder is None and not path.exists():
        path.parent.mkdir(exist_ok=True)
        Path(urlretrieve(f"{source}/{name}", path.with_suffix(".partial"))[0]).rename(path)
    return path


def intents(folder):
    from sentence_transformers import SentenceTransformer

    domains, data = (
        json.loads(fetch(CLINC, name, folder).read_bytes())
        for name in ("domains.json", "data_small.json")
    )
    rows = []
    for domain, names in domains.items():
        for intent in names:
            sentences = [text for text, label in data["train"] if label == intent]
            rows += [(text, intent, domain) for text in sentences[:SENTENCES_AN_INTENT]]
    texts, y, family = zip(*rows, strict=True)
    encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    return encoder.encode(list(texts)), np.array(y), np.array(family)


def characters(folder):
    with zipfile.ZipFile(fetch(OMNIGLOT, "images_background.zip", folder)) as archive:
        paths = sorted(Path(name) for name in archive.namelist() if name.endswith(".png"))
        alphabets = sorted({path.parts[-3] for path in paths})[:N_ALPHABETS]
        paths = [path for path in paths if path.parts[-3] in alphabets]
        images = (Image.open(archive.open(path.as_posix())).convert("L") for path in paths)
        pixels = [np.ravel(each.resize((SIDE, SIDE), Image.Resampling.BOX)) for each in images]
    y, family = [str(path.parent) for path in paths], [path.parts[-3] for path in paths]
    return 1 - np.array(pixels) / 255, np.array(y), np.array(family)


def load(read, path):
    """`path` is None, a folder with the public files, or an .npz file with X, y and family."""
    if path is not None and path.suffix == ".npz":
        pool = np.load(path)
        return pool["X"].astype(float), pool["y"], pool["family"]
    return read(path)


def made_up():
    rng, y = np.random.default_rng(0), np.arange(100).repeat(20)
    return rng.normal(size=(100, 8))[y] + rng.normal(size=(2000, 8)), y, y // 10
