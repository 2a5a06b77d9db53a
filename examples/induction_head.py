"""
An induction head forms
=======================

To copy a label, an interleaved transformer needs two blocks to work together. In the first, each
label reads the features just before it. In the second, the query reads the labels of examples that
are like itself. Until both have formed, the loss stays on a plateau, where the network can only
guess between the two labels that occur in the prompt.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from sklearn_icl import ICLTransformerClassifier, split_prompts
from sklearn_icl.tasks import BurstyClusterTasks

tasks = BurstyClusterTasks(n_features=8, n_classes=8, n_clusters=2048, burstiness=3)
X, y = tasks.sample(200, n_context=6, random_state=1)
model = ICLTransformerClassifier(
    architecture="interleaved",
    loss_at="query",
    n_heads=2,
    validation_fraction=None,
    warm_start=True,
    random_state=0,
)
losses, maps, ends = [], {}, []
for stage, n_steps in (("before", 100), ("after", 900)):
    model.set_params(max_steps=n_steps).fit_tasks(tasks, n_context=6)
    losses += [batch["train_loss"] for epoch in model.history_ for batch in epoch["batches"]]
    maps[stage] = model.attention_maps(X)  # (prompt, block, head, reader, token read)
    ends.append(len(losses))

_, labels, _ = split_prompts(X, n_context=6, n_classes=8)
for stage, weights in maps.items():
    looks_back = weights[:, 0, :, 1::2, :-1:2].diagonal(0, 2, 3).mean((0, 2))
    finds_label = (weights[:, 1, :, -1, 1::2] * (labels == y[:, None])[:, None]).sum(2).mean(0)
    print(f"{stage}, by head: a label gives {looks_back.round(2)} to its own features,")
    print(f"    and the query gives {finds_label.round(2)} to the right labels")
heads = looks_back.argmax(), finds_label.argmax()  # those that end up doing the work

layout = [["loss", "before 0", "before 1"], ["loss", "after 0", "after 1"]]
figure, axes = plt.subplot_mosaic(
    layout, figsize=(10, 5.6), width_ratios=[1.5, 1, 1], layout="constrained"
)
axes["loss"].plot(losses, lw=0.8)
axes["loss"].axhline(np.log(2), color="black", ls="-.", lw=1, label="guessing between two labels")
axes["loss"].axvline(ends[0], color="grey", ls=":", label="where the upper maps are taken")
axes["loss"].set(xlabel="training steps", ylabel="training loss")
axes["loss"].legend()
names = [each for k in labels[0] for each in ("ABCDEFGH"[k].lower(), "ABCDEFGH"[k])]
names.append(f"{'abcdefgh'[y[0]]}?")
for stage, weights in maps.items():
    for block in range(2):
        ax = axes[f"{stage} {block}"]
        image = ax.imshow(weights[0, block, heads[block]], cmap="Blues", vmin=0, vmax=1)
        ax.set_xticks(range(len(names)), names, fontsize="small")
        ax.set_yticks(range(len(names)), names, fontsize="small")
        ax.set(title=f"{stage}, block {block + 1}", xlabel="token read", ylabel="reader")
figure.colorbar(image, ax=[axes["before 1"], axes["after 1"]], label="attention weight", shrink=0.7)
figure.supxlabel("Small letters are features, and capitals their labels.", fontsize="medium")

Path("output").mkdir(exist_ok=True)
figure.savefig("output/induction_head.png", dpi=100)
print("Saved output/induction_head.png")
