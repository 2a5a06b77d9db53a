"""`InContextRegressor`, which shares the stages of the classifier up to the relevance.

Gaussian `processes` predict the target on several `scales`. They are the experts, whose quantiles
the `predictor` averages. Shapes: E experts, Q queries and L levels.
"""
