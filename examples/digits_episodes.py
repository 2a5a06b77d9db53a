"""
Few-shot episodes of digits
===========================

Each episode shows nine images of three digits, under class slots shuffled for that episode, and
asks for a tenth. Training uses the digits 0 to 5 and testing 6 to 9, so the network must learn to
compare images and cannot memorise digits. Nearest centroid is the classical answer.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss

from sklearn_icl import ICLTransformerClassifier, make_prompts

N_CLASSES, N_CONTEXT = 3, 9
images, digit_of = load_digits(return_X_y=True)
rng = np.random.default_rng(0)


def draw_episodes(digits, n_episodes):
    """Return images (T, N + 1, 64) and their slots; every slot occurs in every context."""
    slots = rng.integers(N_CLASSES, size=(n_episodes, N_CONTEXT + 1))
    slots[:, :N_CLASSES] = np.arange(N_CLASSES)
    slots[:, :-1] = rng.permuted(slots[:, :-1], axis=1)
    rows = np.empty_like(slots)
    for episode in range(n_episodes):
        for slot, digit in enumerate(rng.choice(digits, N_CLASSES, replace=False)):
            here = slots[episode] == slot
            rows[episode, here] = rng.choice(
                np.flatnonzero(digit_of == digit), here.sum(), replace=False
            )
    return images[rows], slots


def shuffle_pixels(episodes):
    """Six digits are few. With each episode's pixels in a new order, no pixel can be favoured."""
    order = rng.random((len(episodes), 1, 64)).argsort(2)
    return np.take_along_axis(episodes, order, axis=2)


def as_prompts(episodes, slots):
    return make_prompts(episodes[:, :-1], slots[:, :-1], episodes[:, -1], classes=range(N_CLASSES))


def centroid_distances(episodes, slots):
    members = np.eye(N_CLASSES)[slots[:, :-1]]
    centroids = members.swapaxes(1, 2) @ episodes[:, :-1] / members.sum(1)[..., None]
    return ((episodes[:, -1:] - centroids) ** 2).sum(2)


train, train_slots = draw_episodes(range(6), 6_000)
test, test_slots = draw_episodes(range(6, 10), 2_000)
y_train, y_test = train_slots[:, -1], test_slots[:, -1]

model = ICLTransformerClassifier(exchangeable=True, random_state=0)
model.fit(as_prompts(shuffle_pixels(train), train_slots), y_train)

# Nearest centroid gets probabilities from a softmax with a temperature fitted in training.
distances = centroid_distances(train, train_slots)
temperature = minimize_scalar(
    lambda t: log_loss(y_train, softmax(-distances / t, axis=1)), bounds=(10, 2000)
).x
predictions = {
    "transformer": model.predict_proba(as_prompts(test, test_slots)),
    "nearest centroid": softmax(-centroid_distances(test, test_slots) / temperature, axis=1),
}
print("on unseen digits  accuracy  log loss")
for name, proba in predictions.items():
    print(f"{name:16}  {(proba.argmax(1) == y_test).mean():8.3f}  {log_loss(y_test, proba):8.3f}")

figure, axes = plt.subplots(3, N_CONTEXT + 1, figsize=(9, 3.6), layout="constrained")
for (episode, position), ax in np.ndenumerate(axes):
    ax.imshow(test[episode, position].reshape(8, 8), cmap="gray_r")
    proba, title = predictions["transformer"][episode], f"slot {test_slots[episode, position]}"
    if position == N_CONTEXT:
        title = f"query: slot {proba.argmax()},\np = {proba.max():.2f}"
    ax.set_title(title, fontsize="small")
    ax.set(xticks=[], yticks=[])
Path("output").mkdir(exist_ok=True)
figure.savefig("output/digits_episodes.png", dpi=110)
print("Saved output/digits_episodes.png")
