"""Public labelled texts and images, each from a fixed address and checked against its hash."""

import gzip
import json
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import pooch
from PIL import Image
from sklearn.datasets import load_digits

FOLDER = Path("output") / "data"
GITHUB = "https://raw.githubusercontent.com"
CLINC = f"{GITHUB}/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data"
OMNIGLOT = f"{GITHUB}/brendenlake/omniglot/32aee47094f15296299b761dcaa01400b90c60d5/python"
TREC = "https://cogcomp.seas.upenn.edu/Data/QA/QC"
FASHION = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
SHA256 = {
    "data_small.json": "050e17476e6b4fa88f8518edaf09921c8f5e3a86dc8b63615361102a20b2ac01",
    "domains.json": "b947b579d3b8e74b06f93b01083d8efaff2888b43a3e362533bd88a6e1211b3a",
    "images_background_small1.zip": (
        "f38eb80f801274ac2b4dff5b24289016bfaba4a7d5bb50deebf27104ad6cb8a4"
    ),
    "images_background_small2.zip": (
        "3ccaa407515a8778e5d0861875af38b17e418f301ad5bb3b5a6b65d901a41c7f"
    ),
    "nltk_data-2022.05.27-ha770c72_0.tar.bz2": (
        "d29646b53ef23631c7ce77058ef4523531b31b307e960c5225a4af2c0690ef3e"
    ),
    "train_5500.label": "9e4c8bdcaffb96ed61041bd64b564183d52793a8e91d84fc3a8646885f466ec3",
    "t10k-images-idx3-ubyte.gz": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
    "t10k-labels-idx1-ubyte.gz": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
}


def fetch(address, name):
    """Download a file, unless FOLDER already holds it with the right hash."""
    return Path(pooch.retrieve(f"{address}/{name}", f"sha256:{SHA256[name]}", name, FOLDER))


def intents():
    """CLINC150: each intent's 30 test sentences, and its first 10 validation sentences."""
    data = json.loads(fetch(CLINC, "data_small.json").read_bytes())
    domains = json.loads(fetch(CLINC, "domains.json").read_bytes())
    domain_of = {intent: domain for domain, names in domains.items() for intent in names}
    table = pd.DataFrame(data["test"] + data["val"], columns=["input", "y"]).groupby("y").head(40)
    return table.assign(family=table["y"].map(domain_of))


def questions():
    """TREC: the first 40 distinct questions of each fine class that has as many."""
    lines = fetch(TREC, "train_5500.label").read_text(encoding="latin-1").splitlines()
    table = pd.DataFrame([line.split(" ", 1) for line in lines], columns=["y", "input"])
    table = table.drop_duplicates("input").groupby("y").head(40)
    table = table.groupby("y").filter(lambda rows: len(rows) == 40)
    return table.assign(family=table["y"].str.split(":").str[0])


def characters():
    """Omniglot: the eight alphabets of its two small sets, as 14 by 14 pixels of ink.

    The filter is inferred from the pixels of the prepared arrays that the figures come from.
    """
    images = {}  # by alphabet/character/file, since two alphabets are in both sets
    for number in (1, 2):
        with zipfile.ZipFile(fetch(OMNIGLOT, f"images_background_small{number}.zip")) as archive:
            for path in map(PurePosixPath, archive.namelist()):
                if path.match("character*/[0-9]*.png"):
                    image = Image.open(archive.open(str(path))).convert("L")
                    small = image.resize((14, 14), Image.Resampling.LANCZOS)
                    images[path.parts[-3:]] = 1 - np.asarray(small) / 255
    rows = [(images[key], "/".join(key[:2]), key[0]) for key in sorted(images)]
    return pd.DataFrame(rows, columns=["input", "y", "family"])


def clothes():
    """Fashion-MNIST: the first 60 test images of each class."""

    def read(name, header):
        content = gzip.decompress(fetch(FASHION, name).read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    images = read("t10k-images-idx3-ubyte.gz", header=16).reshape(-1, 28, 28) / 255
    y = read("t10k-labels-idx1-ubyte.gz", header=8)
    return pd.DataFrame({"input": list(images), "y": y, "family": y}).groupby("y").head(60)


def digits():
    """The handwritten digits that come with scikit-learn."""
    data = load_digits()
    return pd.DataFrame({"input": list(data.images), "y": data.target, "family": data.target})
