"""
Where a textbook transformer looks
==================================

Fit the vanilla transformer, and draw what each head reads in one prompt.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from sklearn_icl import ICLTransformerClassifier, split_prompts, truncated_kl
from sklearn_icl.tasks import GaussianMixtureTasks

tasks = GaussianMixtureTasks(n_features=2, n_classes=3)
X, y = tasks.sample(10_000, n_context=8, random_state=0)
model = ICLTransformerClassifier(architecture="vanilla", random_state=0).fit(X, y)

X_new, _ = tasks.sample(2_000, n_context=8, random_state=1)
print(f"KL risk: {truncated_kl(tasks.bayes_proba(X_new), model.predict_proba(X_new)):.3f}")
maps = model.attention_maps(X_new)  # (prompt, block, head, reader, token read)
context, labels, queries = split_prompts(X_new)
nearest = np.linalg.norm(context - queries[:, None], axis=2).argmin(1)
print("Mean weight that the query gives its nearest example, by block and head (even: 0.11):")
print(maps[np.arange(len(maps)), :, :, -1, nearest].mean(0).round(2))

names = [*("ABC"[label] for label in labels[0]), "?"]
figure, axes = plt.subplots(*maps.shape[1:3], figsize=(9, 4.8), layout="constrained")
for (block, head), ax in np.ndenumerate(axes):
    image = ax.imshow(maps[0, block, head], cmap="Blues", vmin=0, vmax=1)
    ax.set_xticks(range(len(names)), names)
    ax.set_yticks(range(len(names)), names)
    ax.set_title(f"block {block + 1}, head {head + 1}", fontsize="medium")
figure.supxlabel("token read, by its label; ? is the query")
figure.supylabel("reading token")
figure.colorbar(image, ax=axes, label="attention weight", shrink=0.8)

Path("output").mkdir(exist_ok=True)
figure.savefig("output/attention_maps.png", dpi=110)
print("Saved output/attention_maps.png")
