"""
A recurrent network of your own
===============================
"""

from sklearn.model_selection import GridSearchCV
from torch import nn

from sklearn_icl import ICLTransformerClassifier, make_truncated_kl_scorer
from sklearn_icl.tasks import GaussianMixtureTasks


class Network(nn.Module):
    def __init__(self, n_features, n_classes, n_context, width, depth):
        super().__init__()
        self.gru = nn.GRU(n_features + n_classes, width, depth, batch_first=True)
        self.readout = nn.Linear(width, n_classes)

    def forward(self, tokens):  # (B, N + 1, p + K) to logits (B, K)
        states, _ = self.gru(3 * (tokens - 0.5))  # centred inputs learn far sooner
        return self.readout(states[:, -1])


tasks = GaussianMixtureTasks(n_features=2, n_classes=3)
X, y = tasks.sample(6_000, n_context=6, random_state=0)
model = ICLTransformerClassifier(architecture=Network, depth=1, learning_rate=0.02, random_state=0)
scorer = make_truncated_kl_scorer(oracle=tasks.bayes_proba)
search = GridSearchCV(model, {"width": [8, 32]}, scoring=scorer, cv=2, n_jobs=-1).fit(X, y)
print("KL risk at widths 8 and 32:", -search.cv_results_["mean_test_score"].round(3))
