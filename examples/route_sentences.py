"""
Routing sentences to new intents
================================

A network learns from twelve intents of a voice assistant how sentence embeddings vary within an
intent. A shop then sets up four queues with two sentences each, and trains nothing.

This needs the extra ``text``, and downloads a sentence-transformers model of 90 MB. The sentences
in ``intents.csv`` were written and labelled by a language model. Use your own, and more of them.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sentence_transformers import SentenceTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_icl import ICLTransformerClassifier, InContextClassifier
from sklearn_icl.tasks import EpisodeTasks

encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
embed = FunctionTransformer(lambda sentences: encoder.encode(list(sentences)))

data = pd.read_csv(Path(__file__).with_name("intents.csv"))
is_new = data["intent"].isin(["refund", "delivery", "password", "damage"])
old, new = data[~is_new], data[is_new]
tasks = EpisodeTasks(embed.transform(old["sentence"]), old["intent"], n_classes=4)
model = ICLTransformerClassifier(random_state=0).fit_tasks(tasks, n_context=12)

shown = new.groupby("intent").head(2)
asked = new.drop(shown.index)
router = make_pipeline(embed, InContextClassifier(model)).fit(shown["sentence"], shown["intent"])
proba = router.predict_proba(asked["sentence"])
print(f"accuracy on new intents: {router.score(asked['sentence'], asked['intent']):.2f}")

figure, ax = plt.subplots(figsize=(8, 5), layout="constrained")
figure.colorbar(ax.imshow(proba, vmin=0, vmax=1, aspect="auto"), label="probability")
ax.set_xticks(range(len(router.classes_)), router.classes_)
ax.set_yticks(range(len(asked)), asked["sentence"] + " (" + asked["intent"] + ")")
Path("output").mkdir(exist_ok=True)
figure.savefig("output/route_sentences.png", dpi=100)
print("Saved output/route_sentences.png")
