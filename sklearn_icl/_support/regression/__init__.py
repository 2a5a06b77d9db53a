"""`InContextRegressor`, which shares the stages of the classifier up to the relevance.

Gaussian `processes` predict the target on several `scales`. They are the experts, whose quantiles
the `predictor` averages by weights from a small `gating` network. Shapes: E experts and L levels.
"""
