"""Store a small object of each kind and form, with what it computes, in the current format.

Run this when the stored state changes. Never replace the files of a released version.
"""

import pickle
import sys
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import realistic
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_icl as icl
from sklearn_icl import ICLMLPClassifier as MLP
from sklearn_icl import ICLTransformerClassifier as Transformer
from sklearn_icl import experiments, nn, tasks
from sklearn_icl._core.formats import FORMAT_VERSION

sys.path.insert(0, str(Path(__file__).parents[1]))  # a pickle names its class as the tests see it
from made_up_texts import DESCRIPTIONS, sentences, word_counts
from networks import Kernel, Recurrent, flat
from stored_objects import input_of, output_of

folder = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
folder.mkdir()
small = {"width": 4, "depth": 1, "max_steps": 12, "random_state": 0}
asymmetric = {"exchangeable": False, "symmetric_classes": False, **small}
paper = {"architecture": "paper", "constraints": icl.PaperConstraints(max_nonzero=60), **small}

mixtures = tasks.GaussianMixtureTasks(2, 3)
X, y = mixtures.sample(200, 3, random_state=0)
labels = np.array(["a", "b", "c"])[y]
inputs = {"prompts": X[:10]}
models = {
    "transformer": Transformer(n_heads=1, **small).fit(X, y),
    "transformer_asymmetric": Transformer(n_heads=1, **asymmetric).fit(X, labels),
    "transformer_paper": Transformer(n_heads=1, **paper).fit(X, y),
    "transformer_vanilla": Transformer(architecture="vanilla", **small).fit(X, y),
    "transformer_interleaved": Transformer(architecture="interleaved", **small).fit(X, y),
    "mlp_vanilla": MLP(architecture="vanilla", **small).fit(X, labels),
    "mlp": MLP(**small).fit(X, y),
    "mlp_asymmetric": MLP(**asymmetric).fit(X, labels),
    "mlp_paper": MLP(**paper).fit(X, y),
    "mlp_stream": MLP(**small).fit_tasks(mixtures, n_context=3),
    "mlp_warm": MLP(warm_start=True, **small).fit(*mixtures.sample(99, 5, 1)).fit(X, y),
    "own_network": MLP(architecture=Recurrent, **small).fit(X, y),
    "own_subclass": MLP(architecture=Kernel, **small).fit(X, y),
    "own_function": MLP(architecture=partial(flat), **small).fit(X, y),
}
for name in nn.__all__:
    if name.endswith(("Transformer", "MLP", "MetricNetwork")):
        models[f"class_{name}"] = MLP(architecture=getattr(nn, name), **small).fit(X, y)

with_offset = X + 1e6 * (np.arange(X.shape[1]) % 5 == 0)
for name, features, more in [
    ("mlp_offset", with_offset, {}),
    ("mlp_scaled_labels", StandardScaler().fit_transform(X), {}),
    ("mlp_plain_rows", X[:, -5:-3], {"n_context": 0}),
]:
    models[name], inputs[f"{name}_input"] = MLP(**small, **more).fit(features, y), features[:10]

on_modular = tasks.ModularTasks(2, 3).sample(1000, 3, random_state=0)
oblique = tasks.GaussianMixtureTasks(17, 2, n_informative=1, separation=3).sample(300, 7, 0)
for name, Classifier in (("transformer", Transformer), ("mlp", MLP)):
    exchangeable = {"exchangeable": name == "mlp", "max_steps": 150}
    models[f"{name}_bank"] = Classifier(**small | exchangeable, parts=["rules", "bank"]).fit(
        *on_modular
    )
    assert models[f"{name}_bank"].module_.bank is not None
    models[f"{name}_metric_added"] = model = Classifier(
        **small | {"width": 1}, parts=["metric"]
    ).fit(*oblique)
    assert model.module_.metric is not None
    inputs[f"{name}_metric_added_input"] = oblique[0][:10]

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
inputs["table"], keyed = table[::9], np.c_[table, np.arange(90)]
transformer, mlp = Transformer(n_heads=1, **small), MLP(**small)
shared = {"n_members": 1, "random_state": 0}
classifier = partial(icl.FewShotClassifier, group=0, **shared)
regressor = partial(icl.FewShotRegressor, group=0, **shared)
for name, model in {
    "few_shot_transformer": classifier(transformer, order=1, n_context=2),
    "few_shot_mlp": classifier(mlp, n_context=2),
    "few_shot_vanilla": classifier(Transformer(architecture="vanilla", **small)),
    "few_shot_own_network": classifier(MLP(architecture=Recurrent, **small)),
    "few_shot_two_ids": classifier(mlp, group=[0, 3], class_weight="balanced"),
    "few_shot_crossed": classifier(mlp, crossed=[3, 4]),
}.items():
    models[name] = model.fit(table, labels[:90])
model = classifier(mlp, crossed=3, key=6).fit(keyed, labels[:90])
models["few_shot_key"] = model.with_context(keyed[:20], labels[20:40]).without_context(9)
inputs["few_shot_key_input"] = keyed[::9]

amounts = rng.poisson(rng.gamma(1, 3, 10).repeat(9))
models["few_shot_regressor"] = regressor(transformer, order=1).fit(table, amounts)
models["few_shot_regressor_mlp"] = regressor(mlp).fit(table, rng.lognormal(amounts / 4))

classes = np.arange(60) // 6
points = 0.8 * rng.random((10, 2))[classes] + 0.2 * rng.random((60, 2))
episodes, inputs["rows"] = tasks.EpisodeTasks(points, classes, n_classes=3), points[:10]
for name, Classifier in (("transformer", Transformer), ("mlp", MLP)):
    model = Classifier(**small | {"width": 1, "depth": 2})
    models[f"{name}_episodes"] = model.fit_tasks(episodes, n_context=3)
models["in_context"] = model.with_context(points[::3], classes[::3].astype(str))
for name in ("mlp", "mlp_vanilla"):
    models[f"in_context_{name}"] = models[name].with_context(points[:18:6], [7, 8, 9])
for name, model in (("pretrained", None), ("with_metric", models["mlp_episodes"])):
    classifier_of_rows = icl.InContextClassifier(model, other=-1)
    classifier_of_rows.fit(points[::3], classes[::3], X_unlabeled=points[1::3])
    models[f"in_context_{name}"] = classifier_of_rows
for name, model, queries, truth in realistic.classifiers():
    models[f"in_context_{name}"] = model
    inputs |= {f"in_context_{name}_input": queries, f"in_context_{name}_truth": truth}

# Only pickles hold what follows, and they name its classes.
scorer, vanilla = icl.make_truncated_kl_scorer(), MLP(architecture="vanilla", **small)
by_groups = icl.FewShotSplit(2, group=0, n_context=2, random_state=0)
forward = icl.ForwardSplit(2, order=1, horizon=10)
objects = {
    "search": GridSearchCV(
        make_pipeline(icl.PromptPreprocessor(StandardScaler()), vanilla),
        {"iclmlpclassifier__architecture": [nn.VanillaMLP, nn.PaperMLP]},
        scoring=icl.make_truncated_kl_scorer(oracle=mixtures.bayes_proba),
        cv=2,
    ).fit(X, y),
    "search_by_groups": GridSearchCV(
        classifier(mlp), {"n_context": [2]}, scoring=scorer, cv=by_groups
    ).fit(table, labels[:90]),
    "search_forward": GridSearchCV(
        regressor(mlp, order=1), {"n_context": [2]}, scoring=icl.make_crps_scorer(), cv=forward
    ).fit(table, amounts),
    "per_prompt": experiments.PerPromptClassifier(LogisticRegression()).fit(X, y),
    "report": icl.architecture_report(models["transformer_paper"], X),
    "display": experiments.ReliabilityDisplay(experiments.reliability(models["mlp"], X, y)),
    "defaults": nn.TrainingDefaults(learning_rate=0.1),
    "EpisodeTasks": episodes,
    "FinitePoolTasks": tasks.FinitePoolTasks(mixtures, 4),
}
inputs |= {"search_by_groups_input": table, "search_forward_input": table}
objects |= {name: getattr(tasks, name)() for name in {*tasks.__all__} - {*objects, "TaskFamily"}}

(folder / "objects").mkdir()
for name, each in objects.items():
    (folder / "objects" / f"{name}.pickle").write_bytes(pickle.dumps(each, protocol=4))
for name, model in models.items():
    icl.save(model, folder / f"{name}.safetensors")
    (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
for name in ("transformer", "in_context", "few_shot_key", "few_shot_regressor"):
    joblib.dump(models[name], folder / f"{name}.joblib", compress=3)
everything = (models | objects).items()
outputs = {name: output_of(each, input_of(name, inputs)) for name, each in everything}
np.savez_compressed(folder / "expected.npz", **inputs, **outputs)

# Its queries are texts, and its encoder must be handed over, so it has a folder of its own.
(folder / "texts").mkdir()
of_texts = icl.InContextClassifier(encoder=word_counts, descriptions=DESCRIPTIONS)
of_texts.partial_fit(*sentences(8, seed=0), classes=[*DESCRIPTIONS]).remove(2)
icl.save(of_texts, folder / "texts" / "model.safetensors")
(folder / "texts" / "model.pickle").write_bytes(pickle.dumps(of_texts, protocol=4))

# These predict something else than classes.
(folder / "targets").mkdir()
points = rng.random((60, 2))
for name, model, targets in (
    ("tags", icl.InContextClassifier(), points > 0.5),
    ("numbers", icl.InContextRegressor(), points.sum(1)),
):
    icl.save(model.fit(points, targets), folder / "targets" / f"{name}.safetensors")
    (folder / "targets" / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
