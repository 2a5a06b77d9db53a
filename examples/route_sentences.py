"""
Routing sentences from a handful of labels
==========================================

A shop sets up four queues with a name and three sentences each, and trains nothing. Its customers
also write about other things, and those sentences should go to no queue.

.. image:: /diagrams/route_sentences.png
   :alt: Each sentence's probabilities for the four queues and for "none of these"

This needs the extra ``text``, and downloads the default encoder, of 130 MB. The sentences in
``intents.csv`` were written and labelled by a language model.
"""

# sphinx_gallery_thumbnail_path = "diagrams/route_sentences.png"
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from sklearn_icl import InContextClassifier

data = pd.read_csv(Path(__file__).with_name("intents.csv"))
has_queue = data["intent"].isin(["refund", "delivery", "password", "damage"])
shown = data[has_queue].groupby("intent").head(3)
unknown = data[~has_queue].groupby("intent").head(1).head(6).assign(intent="none of these")
asked = pd.concat([data[has_queue].drop(shown.index), unknown])

router = InContextClassifier(descriptions="labels", other="none of these", other_share=0.3)
proba = router.fit(shown["sentence"], shown["intent"]).predict_proba(asked["sentence"])
print(f"accuracy, with unknown intents: {router.score(asked['sentence'], asked['intent']):.2f}")

figure, ax = plt.subplots(figsize=(9, 5), layout="constrained")
picture = ax.imshow(proba, vmin=0, vmax=1, aspect="auto", cmap="Blues")
figure.colorbar(picture, label="probability")
ax.set_xticks(range(len(router.classes_)), router.classes_, rotation=30, ha="right")
ax.set_yticks(range(len(asked)), asked["sentence"] + " (" + asked["intent"] + ")")
Path("output").mkdir(exist_ok=True)
figure.savefig("output/route_sentences.png", dpi=100)
print("Saved output/route_sentences.png")
