"""SetFit and logistic regression on texts. Each gives vectors, on which a head is then fitted."""

import math
import time
from tempfile import TemporaryDirectory

import numpy as np
from _sources import FOLDER
from joblib import Memory
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

LEAST_PAIRS = 20 * 16  # twenty steps
HEADS = {
    f"C={C}, centred={is_centred}": make_pipeline(
        StandardScaler(with_mean=is_centred, with_std=False),
        Normalizer(),
        LogisticRegression(C=C, max_iter=1000),
    )
    for C in (0.3, 1, 3, 10, 30, 100, 1000)
    for is_centred in (False, True)
}


def frozen_vectors(encoder, prefix, texts, labels, queries, seed):
    """Return the examples' and the queries' vectors, and the seconds that they took."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(encoder[0], revision=encoder[1], device="cpu")
    start = time.process_time()
    vectors = [model.encode(each, prompt=prefix) for each in (texts, queries)]
    return *vectors, time.process_time() - start


def n_iterations(labels):
    """By default SetFit takes as many pairs as differ in class, which can be a single step."""
    n_pairs = len(labels) ** 2 - (np.bincount(labels) ** 2).sum()
    return None if n_pairs >= LEAST_PAIRS else math.ceil(LEAST_PAIRS / 2 / len(labels))


@Memory(FOLDER, verbose=0).cache  # this takes hours in all, so a killed run resumes
def setfit_vectors(encoder, prefix, texts, labels, queries, seed):
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(encoder[0], revision=encoder[1], device="cpu")
    texts, queries = ([prefix + text for text in each] for each in (texts, queries))
    quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
    with TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder, num_iterations=n_iterations(labels), seed=seed, **quiet
        )
        trainer = Trainer(model, arguments)
        start = time.process_time()
        trainer.train_embeddings(texts, labels)
    vectors = [model.encode(each) for each in (texts, queries)]
    return *vectors, time.process_time() - start
