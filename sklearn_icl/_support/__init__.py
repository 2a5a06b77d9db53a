"""`InContextClassifier`, which predicts from a support of labelled examples, in NumPy.

`regression` has the regressor. The classifier's stages follow in order. None changes an earlier
one, and `features` runs the third to the fifth.

1. `rows` reads X, with `frames` for a data frame and `texts` for the vectors of texts.
2. `distinct` merges copies, with their labels and weights, and makes a coarser support of any
   near copies. `predictor` sends each query to the right one.
3. `geometry` scales the rows and offers several views of them. It knows no labels.
4. `relevance` weighs the columns and blocks by the labels.
5. `base_scores` scores the classes in each view and by any `descriptions`, and tests each score.
6. `gating` is the pretrained network, which turns those tests into mixture weights.
7. `mixture` combines the scores of a query by these weights, and applies the `priors`.

A `state` holds all that is stored. A trained model joins in through `interfaces`, and `tags` get
one predictor each. The regressor shares the first four stages, with bins of its target as classes.

Shapes throughout: n examples, Q queries, K classes, V views and S base scores in each view.
"""
