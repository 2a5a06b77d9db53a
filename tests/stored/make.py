"""Store a small model of each kind and form, with its predictions, for the current format version.

Run this once when a format version is introduced. Never replace the files of a released version.
"""

import pickle
import sys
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
from sklearn_icl.tasks import EpisodeTasks, GaussianMixtureTasks, ModularTasks

sys.path.insert(0, str(Path(__file__).parents[1]))  # a pickle names its class as the tests see it
from networks import Recurrent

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
    "transformer_interleaved": ICLTransformerClassifier(architecture="interleaved", **small).fit(
        X, y
    ),
    "mlp_vanilla": ICLMLPClassifier(architecture="vanilla", **small).fit(X, labels),
    "mlp": ICLMLPClassifier(**small).fit(X, y),
    "mlp_asymmetric": ICLMLPClassifier(**asymmetric).fit(X, labels),
    "mlp_paper": ICLMLPClassifier(**paper).fit(X, y),
    "own_network": ICLMLPClassifier(architecture=Recurrent, **small).fit(X, y),
}
on_modular = ModularTasks(2, 3).sample(1000, 3, random_state=0)
for name, Classifier in (("transformer", ICLTransformerClassifier), ("mlp", ICLMLPClassifier)):
    exchangeable = {"exchangeable": name == "mlp", "max_steps": 150}
    models[f"{name}_bank"] = Classifier(**small | exchangeable).fit(*on_modular)
    assert models[f"{name}_bank"].module_.bank is not None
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
transformer, mlp = ICLTransformerClassifier(n_heads=1, **small), ICLMLPClassifier(**small)
vanilla = ICLTransformerClassifier(architecture="vanilla", **small)
shared = {"n_members": 1, "random_state": 0}
classifiers = {
    "few_shot_transformer": FewShotClassifier(transformer, group=0, order=1, n_context=2, **shared),
    "few_shot_mlp": FewShotClassifier(mlp, group=0, n_context=2, **shared),
    "few_shot_vanilla": FewShotClassifier(vanilla, group=0, **shared),
    "few_shot_two_ids": FewShotClassifier(mlp, group=[0, 3], class_weight="balanced", **shared),
}
classifiers["few_shot_crossed"] = FewShotClassifier(mlp, group=0, crossed=[3, 4], **shared)
for name, model in classifiers.items():
    models[name] = model.fit(table, labels[:90])
    arrays[name] = model.predict_proba(table[::9])

amounts = rng.poisson(rng.gamma(1, 3, 10).repeat(9))
for name, model, target in [
    ("few_shot_regressor", FewShotRegressor(transformer, group=0, order=1, **shared), amounts),
    (
        "few_shot_regressor_mlp",
        FewShotRegressor(mlp, group=0, **shared),
        rng.lognormal(amounts / 4),
    ),
]:
    models[name] = model.fit(table, target)
    arrays[name] = model.predict(table[::9])

classes = np.arange(60) // 6
points = rng.normal(size=(10, 2))[classes] + 0.5 * rng.normal(size=(60, 2))
episodes = EpisodeTasks(points, classes, n_classes=3)
for name, Classifier in (("transformer", ICLTransformerClassifier), ("mlp", ICLMLPClassifier)):
    model = Classifier(**small | {"width": 1, "depth": 2}).fit_tasks(episodes, n_context=3)
    models[f"{name}_episodes"], arrays[f"{name}_episodes"] = model, model.predict_proba(X[:10])
models["in_context"] = model.with_context(points[::3], classes[::3].astype(str))
arrays |= {"rows": points[:10], "in_context": models["in_context"].predict_proba(points[:10])}

np.savez(folder / "expected.npz", prompts=X[:10], table=table[::9], **arrays)
for name, model in models.items():
    save(model, folder / f"{name}.safetensors")
    (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
    joblib.dump(model, folder / f"{name}.joblib", compress=3)
