"""What a user would write for prompts without this package."""

import numpy as np
import torch
from scipy.special import ndtri, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from skorch import NeuralNetClassifier
from skorch.callbacks import EarlyStopping, LRScheduler
from torch import nn

from sklearn_icl import make_truncated_kl_scorer, split_prompts
from sklearn_icl.experiments import PerPromptClassifier


class Encoder(nn.Module):
    """``nn.TransformerEncoder`` over the examples, read at the query."""

    def __init__(self, n_features, n_classes):
        super().__init__()
        self.sizes = [n_features, n_classes]
        block = nn.TransformerEncoderLayer(
            d_model=64, nhead=4, dim_feedforward=128, dropout=0.0, batch_first=True, norm_first=True
        )
        self.body = nn.Sequential(
            nn.Linear(n_features + n_classes, 64),
            nn.TransformerEncoder(block, num_layers=3, enable_nested_tensor=False),
        )
        self.head = nn.Sequential(nn.LayerNorm(64), nn.Linear(64, n_classes))

    def forward(self, X):
        tokens = X.float().unflatten(1, (-1, sum(self.sizes)))
        return self.head(self.body(3 * tokens - 1.5)[:, -1])


class ShufflingNet(NeuralNetClassifier):
    """Before each step, picks a new query among a prompt's examples and renames its classes."""

    def train_step(self, batch, **fit_params):
        (X, y), (p, k) = batch, self.module_.sizes
        tokens, rows = X.unflatten(1, (-1, p + k)).clone(), torch.arange(len(X))
        tokens[rows, -1, p + y] = 1
        tokens = tokens[rows[:, None], torch.rand(tokens.shape[:2]).argsort(1)]
        tokens[..., p:] = tokens[..., p:].take_along_dim(torch.rand(len(X), 1, k).argsort(2), 2)
        y = tokens[:, -1, p:].argmax(1)
        tokens[:, -1, p:] = 0
        return super().train_step((tokens.flatten(1), y), **fit_params)


def stock_transformer(tasks, *, shuffle=False, max_epochs=None):
    """Shuffling delays overfitting, so that form gets more epochs and more patience."""
    torch.manual_seed(0)
    patience = 3 if shuffle else 1
    return (ShufflingNet if shuffle else NeuralNetClassifier)(
        Encoder(tasks.n_features, tasks.n_classes),
        criterion=nn.CrossEntropyLoss,
        optimizer=torch.optim.AdamW,
        lr=0.002,
        max_epochs=max_epochs or (50 if shuffle else 25),
        iterator_train__shuffle=True,
        callbacks=[
            LRScheduler("ReduceLROnPlateau", monitor="valid_loss", factor=0.3, patience=patience),
            EarlyStopping(patience=2 * patience + 2, load_best=True),
        ],
        verbose=0,
    )


def sklearn_mlp():
    network = MLPClassifier(
        (256, 256), alpha=0.3, early_stopping=True, n_iter_no_change=3, random_state=0
    )
    return make_pipeline(StandardScaler(), network)


class NearestMean(ClassifierMixin, BaseEstimator):
    """For features in (0, 1). Each mean is shrunk to the middle, as by one more example there.

    scikit-learn's NearestCentroid estimates its scale from the few examples, and is too sure.
    """

    def __init__(self, sharpness=1.0, normal_scores=True):
        self.sharpness = sharpness
        self.normal_scores = normal_scores

    def fit(self, X, y):
        self.classes_, counts = np.unique(y, return_counts=True)
        scores = self._standardised(X)
        sums = np.array([scores[y == each].sum(0) for each in self.classes_])
        self.means_, self.variances_ = sums / (counts[:, None] + 1), 1 + 1 / (counts + 1)
        return self

    def predict_proba(self, X):
        distances = ((self._standardised(X)[:, None] - self.means_) ** 2).sum(2) / self.variances_
        return softmax(-self.sharpness * distances - X.shape[1] / 2 * np.log(self.variances_), 1)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(1)]

    def _standardised(self, X):
        return ndtri(X.clip(1e-6, 1 - 1e-6)) if self.normal_scores else (X - 0.5) * 12**0.5


def nearest_class_mean():
    """Its settings are chosen by the log loss on the training prompts."""
    grid = {
        "estimator__sharpness": 2.0 ** np.arange(-2, 1.5, 0.5),
        "estimator__normal_scores": [True, False],
    }
    return GridSearchCV(
        PerPromptClassifier(NearestMean()), grid, scoring=make_truncated_kl_scorer(), cv=2
    )


def class_summaries(context, labels, query, n_classes):
    """The query, and each class's count, mean, nearest example and kernel mass; -1 is padding."""
    members = labels[..., None] == np.arange(n_classes)  # (T, N, K)
    counts = members.sum(1)
    means = members.swapaxes(1, 2) @ context / counts.clip(1)[..., None]
    distances = ((context - query[:, None]) ** 2).mean(2, keepdims=True) / query.var(0).mean()
    to_means = np.where(counts > 0, ((means - query[:, None]) ** 2).mean(2), np.nan)
    nearest = np.where(members, distances, 1e3).min(1)
    masses = [(members * np.exp(-sharpness * distances)).sum(1) for sharpness in (1, 4)]
    shares = [(mass + 0.01) / (mass + 0.01).sum(1, keepdims=True) for mass in masses]
    return np.hstack([query, counts, to_means, nearest, *masses, *shares])


def boosting():
    return HistGradientBoostingClassifier(
        learning_rate=0.05, max_iter=500, max_leaf_nodes=12, early_stopping=True, random_state=0
    )


def boosting_on_summaries(tasks):
    def summarise(X):
        return class_summaries(*split_prompts(X, n_classes=tasks.n_classes), tasks.n_classes)

    return make_pipeline(FunctionTransformer(summarise), boosting())
