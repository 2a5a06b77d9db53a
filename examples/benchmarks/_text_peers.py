"""SetFit and logistic regression on texts. Each gives vectors, on which a head is then fitted."""

import time
from tempfile import TemporaryDirectory

from _sources import FOLDER
from joblib import Memory
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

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


@Memory(FOLDER, verbose=0).cache  # this takes hours in all, so a killed run resumes
def fine_tuned_vectors(encoder, prefix, texts, labels, queries, seed):
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(encoder[0], revision=encoder[1], device="cpu")
    texts, queries = ([prefix + text for text in each] for each in (texts, queries))
    quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
    with TemporaryDirectory() as folder:
        trainer = Trainer(model, TrainingArguments(folder, seed=seed, **quiet))
        start = time.process_time()
        trainer.train_embeddings(texts, labels)
    vectors = [model.encode(each) for each in (texts, queries)]
    return *vectors, time.process_time() - start
