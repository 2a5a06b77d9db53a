"""Store a small model of each kind and form, with its predictions, for the current format version.

Run this once when a format version is introduced. Never replace the files of a released version.
"""

import pickle
from pathlib import Path

import joblib
import numpy as np

from sklearn_icl import (
    FewShotClassifier,
    FewShotRegressor,
    ICLMLPClassifier,
    ICLTransformerClassifier,
    PaperConstraints,
    save,
)
from sklearn_icl.storage._formats import FORMAT_VERSION
from sklearn_icl.tasks import GaussianMixtureTasks

folder = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
folder.mkdir()
small = {"width": 4, "depth": 1, "max_steps": 12, "random_state": 0}
asymmetric = {"exchangeable": False, "symmetric_classes": False, **small}
paper = {"architecture": "paper", "constraints": PaperConstraints(max_nonzero=60), **small}

X, y = GaussianMixtureTasks(2, 3).sample(200, 3, random_state=0)
labels = np.array(["a", "b", "c"])[y]
models = {
    "transformer": ICLTransformerClassifier(n_heads=1, **small).fit(X, y),
    "transformer_asymmetric": ICLTransformerClassifier(n_heads=1, **asymmetric).fit(X, labels),
    "transformer_paper": ICLTransformerClassifier(n_heads=1, **paper).fit(X, y),
    "transformer_vanilla": ICLTransformerClassifier(architecture="vanilla", **small).fit(X, y),
    "mlp_vanilla": ICLMLPClassifier(architecture="vanilla", **small).fit(X, labels),
    "mlp": ICLMLPClassifier(**small).fit(X, y),
    "mlp_asymmetric": ICLMLPClassifier(**asymmetric).fit(X, labels),
    "mlp_paper": ICLMLPClassifier(**paper).fit(X, y),
}
arrays = {name: model.predict_proba(X[:10]) for name, model in models.items()}

rng = np.random.default_rng(0)
table = np.column_stack(
    [
        np.arange(90) // 9,
        rng.integers(60, size=90),
        np.where(rng.random(90) < 0.1, "", rng.normal(size=90).round(2).astype(str)),
        rng.choice(["north", "south", "web"], 90),
        np.char.add("item ", (np.arange(90) % 45).astype(str)),
        (np.datetime64("2024-01-01") + rng.integers(500, size=90)).astype(str),
    ]
)
for name, network, order in [
    ("few_shot_transformer", ICLTransformerClassifier(n_heads=1, **small), 1),
    ("few_shot_mlp", ICLMLPClassifier(**small), None),
]:
    model = FewShotClassifier(network, group=0, order=order, n_context=2, n_members=1)
    models[name] = model.set_params(random_state=0).fit(table, labels[:90])
    arrays[name] = model.predict_proba(table[::9])

amounts = rng.poisson(rng.gamma(1, 3, 10).repeat(9))
model = FewShotRegressor(
    ICLTransformerClassifier(n_heads=1, **small), group=0, order=1, n_members=1
)
models["few_shot_regressor"] = model.set_params(random_state=0).fit(table, amounts)
arrays["few_shot_regressor"] = model.predict(table[::9])

np.savez(folder / "expected.npz", prompts=X[:10], table=table[::9], **arrays)
for name, model in models.items():
    save(model, folder / f"{name}.safetensors")
    (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
    joblib.dump(model, folder / f"{name}.joblib", compress=3)
