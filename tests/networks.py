"""Networks as users write them."""

import torch
from torch import nn

from sklearn_icl.nn import EvidenceMLP, PromptNetwork, TrainingDefaults


class Recurrent(nn.Module):
    """Draws from the global generator when it is built, and at every step."""

    def __init__(self, n_features, n_classes, n_context, width, depth):
        super().__init__()
        self.gru = nn.GRU(n_features + n_classes, width, depth, batch_first=True)
        self.readout = nn.Sequential(nn.Dropout(0.1), nn.Linear(width, n_classes))

    def forward(self, tokens):
        return self.readout(self.gru(tokens)[0][:, -1])


def flat(n_features, n_classes, n_context, width, depth, activation=nn.ReLU):
    return nn.Sequential(
        nn.Flatten(), nn.LazyLinear(width), activation(), nn.Linear(width, n_classes)
    )


class Kernel(PromptNetwork):
    """Nearest neighbours with a learned metric, for many targets at once."""

    many_targets = True
    training_defaults = TrainingDefaults(learning_rate=0.05, steps_per_root_prompt=2)

    def __init__(self, n_features, n_classes, n_context, width, depth):
        super().__init__(n_features, n_classes)
        self.metric = nn.Linear(n_features, width)

    def logits(self, prompts):
        points = self.metric(prompts.features)
        distances = torch.cdist(points[:, prompts.targets], points[:, : prompts.labels.shape[1]])
        return torch.log(0.1 + (self.visible(prompts) * torch.exp(-distances)) @ prompts.labels)

    def visible(self, prompts):
        return prompts.visible


class DerivedMLP(EvidenceMLP):
    """A user's subclass of a default network."""
