"""`InContextClassifier`, which predicts from a support of labelled examples, in NumPy.

Its stages, in order. None changes an earlier one, and `features` runs the first three.

1. `geometry` merges copies, scales the rows and offers several views of them. It knows no labels.
2. `examples` attaches the labels and weights, with `outliers` weighted down.
3. `base_scores` scores the classes in each view, and tests each score by leaving examples out.
4. `gating` is the pretrained network, which turns those tests into mixture weights.
5. `mixture` combines the scores of a query by these weights, and applies the `priors`.

Shapes throughout: n examples, Q queries, K classes, V views and S base scores in each view.
"""
