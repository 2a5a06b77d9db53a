"""The pretrained classifier on a fixed sentence encoder, beside SetFit, which fine-tunes it."""

import time
from tempfile import TemporaryDirectory

import _pools
import _sources
import numpy as np
import pandas as pd
import torch
from _report import Report, mean_and_error
from sklearn.metrics import accuracy_score, log_loss

from sklearn_icl import InContextClassifier

report = Report(__doc__)
N_EXAMPLES, N_DRAWS = 8, 5


def fixed_encoder(texts, labels, queries, seed):
    from sentence_transformers import SentenceTransformer

    name, revision = _pools.MINILM
    encode = SentenceTransformer(name, revision=revision).encode
    return InContextClassifier().fit(encode(texts), labels).predict_proba(encode(queries))


def setfit(texts, labels, queries, seed):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    name, revision = _pools.MINILM
    model = SetFitModel.from_pretrained(name, revision=revision)
    with TemporaryDirectory() as folder:
        arguments = TrainingArguments(folder, seed=seed, save_strategy="no", report_to="none")
        Trainer(model, arguments, Dataset.from_dict({"text": texts, "label": labels})).train()
    return model.predict_proba(queries, as_numpy=True)


def run(method, table, seed):
    shown = table.groupby("label").sample(N_EXAMPLES, random_state=seed)
    asked = table.drop(shown.index).groupby("label").sample(30, random_state=seed)
    start = time.process_time()
    proba = method(list(shown["input"]), list(shown["label"]), list(asked["input"]), seed)
    seconds = time.process_time() - start
    return log_loss(asked["label"], proba), accuracy_score(asked["label"], proba.argmax(1)), seconds


torch.set_num_threads(1)
if report.quick:  # which needs neither an encoder nor a download
    X, y, _ = _pools.made_up()
    table = pd.DataFrame({"input": list(X), "label": y}).query("label < 3")
    methods = {
        "made up": lambda X, y, queries, _: InContextClassifier().fit(X, y).predict_proba(queries)
    }
else:
    table = _sources.questions()
    table["label"] = table["family"].factorize()[0]
    methods = {"InContextClassifier()": fixed_encoder, "SetFit": setfit}
rows = []
for name, method in methods.items():
    loss, accuracy, seconds = np.transpose([run(method, table, seed) for seed in range(N_DRAWS)])
    row = {
        "method": name,
        "log loss": mean_and_error(loss, 2),
        "accuracy": mean_and_error(accuracy, 2),
    }
    rows.append(row | {"seconds": f"{np.median(seconds):.1f}"})
report.table("fine_tuning", rows)
