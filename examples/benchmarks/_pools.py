"""The public data as rows of numbers, with each row's class and that class's family."""

from functools import partial

import _sources
import numpy as np
import torch
from torch.nn.functional import interpolate

MINILM = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
MPNET = "sentence-transformers/all-mpnet-base-v2", "e8c3b32edf5434bc2275fc9bab85f82640a19130"
E5 = "intfloat/e5-small-v2", "ffb93f3bd4047442299a41ebb6fa998a38507c52"
DINO = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
RESNET = "microsoft/resnet-50", "34c2154c194f829b11125337b98c8f5f9965ff19"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def encode_texts(name, revision, texts, prompt=None):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name, revision=revision).encode(texts, prompt=prompt)


@torch.inference_mode()
def encode_images(name, revision, images):
    from transformers import AutoModel

    network, rows = AutoModel.from_pretrained(name, revision=revision), []
    mean, std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
    for grey in torch.tensor(np.array(images)).float().split(16):
        large = interpolate(grey[:, None], size=224, mode="bilinear")
        rows.append(network((large - mean) / std).pooler_output.flatten(1))
    return torch.cat(rows).numpy()


ENCODERS = {
    "MiniLM": partial(encode_texts, *MINILM),
    "MPNet": partial(encode_texts, *MPNET),
    "E5": partial(encode_texts, *E5, prompt="query: "),
    "DINOv2": partial(encode_images, *DINO),
    "ResNet": partial(encode_images, *RESNET),
    "pixels": lambda images: np.reshape(images, (len(images), -1)),
}


def load(source, encoder):
    """Return X, y and the families. They are encoded once, and then kept beside the downloads."""
    path = _sources.FOLDER / f"{source}-{encoder}.npz"
    if not path.exists():
        table = getattr(_sources, source)()
        X = ENCODERS[encoder](table["input"].tolist()).astype(np.float16)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, X=X, y=table["y"].to_numpy(str), family=table["family"].to_numpy(str))
    with np.load(path) as pool:
        return pool["X"].astype(float), pool["y"], pool["family"]


def made_up():
    rng, y = np.random.default_rng(0), np.arange(100).repeat(40)
    return rng.normal(size=(100, 8))[y] + rng.normal(size=(len(y), 8)), y, y // 10
