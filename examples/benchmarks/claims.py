"""Regenerate the manual's page "The paper's claims, measured". A killed run resumes."""

from _claims_devices import decomposition, floor, truncation
from _claims_rates import architectures, intrinsic_dimension, theorems
from _page import Page


def check_architectures(page, risks, guessing, alpha):
    mlp, transformer = risks["paper MLP"], risks["paper transformer"]
    page.states("the claim of optimality does not cover it", alpha < 0.8)
    page.states(
        "no better than guessing up to 16,000 tasks", mlp.iloc[:-1].min() > guessing - 0.005
    )
    page.states("more than halves that risk with 200,000", mlp.iloc[-1] < guessing / 2)
    page.states("The transformer is better than the MLP at every T", (transformer < mlp).all())
    shares = [risks[f"default {kind}"] / risks[f"paper {kind}"] for kind in ("transformer", "MLP")]
    page.states(
        "less than a hundredth of the risk", all(each.dropna().iloc[-1] < 0.01 for each in shares)
    )


def check_theorems(page, fits):
    mlp, transformer = fits.xs("MLP", level=1), fits.xs("transformer", level=1)
    rough, smooth = fits.loc[1.25], fits.loc[2.5]
    page.states("clearly steeper than the theorem's at d = 9", (fits.high < fits.paper_slope).all())
    rate, beyond = fits.paper_slope_continuous, (1.25, "MLP")
    contains = (fits.low <= rate) & (rate <= fits.high)
    page.states("Three of the intervals contain the slope", contains.drop(beyond).all())
    page.states(
        "that of the MLP at β = 1.25 lies wholly beyond it", fits.high[beyond] < rate[beyond]
    )
    page.states("steeper for the smoother function", (smooth.slope < rough.slope).all())
    page.states("although the intervals overlap", (smooth.high > rough.low).all())
    page.states("the MLP has the lower risk for both values", (mlp.risk < transformer.risk).all())


def check_dimension(page, fits):
    names = ("p = 1, r = 1", "p = 12, r = 1", "p = 3, r = 1, coiled", "p = 12, r = 1, coiled")
    line, wide, coil, wide_coil = (fits.xs(name, level=1) for name in names)
    solid = fits.xs("p = 3, r = 3", level=1)
    for few, many in ((line, wide), (coil, wide_coil)):
        page.states("less than one and a half times the risk", (many.risk < 1.5 * few.risk).all())
        page.states("clearly steeper than the rate for p", (many.high < many.ambient).all())
    page.states("clearly shallower than for the line", (solid.low > line.high).all())
    page.states("over three times the risk", wide_coil.risk["MLP"] > 3 * wide.risk["MLP"])
    short, wide_short = (each.low > each.intrinsic for each in (coil, wide_coil))
    page.states("its slopes fall short of the rate for r", short["MLP"] and wide_short["MLP"])
    page.states(
        "does worse with three coiled features than with twelve",
        coil.risk["transformer"] > wide_coil.risk["transformer"],
    )


def check_floor(page, risks):
    smooth, clamp = risks["smooth floor"], risks["clamp"]
    rises = all(list(each) == sorted(each) for each in (smooth, clamp))
    page.states("with either kind, the risk rises with eps", rises)
    page.states("costs less than the smooth floor at every eps", (clamp < smooth).all())
    page.states("less than half as much at 0.1", clamp[2] < smooth[2] / 2)
    page.states("is far too large at this d", clamp[-1] > 10 * clamp[0])


def check_truncation(page, best):
    page.states("honest prediction is best at every B", (best["Bayes probabilities"] == 1).all())
    page.states("B = 2 prefers a much sharper one", best["hard labels"][2] > 2)


def check_decomposition(page, parts):
    overfitting = parts.generalisation_proxy
    page.states("far more than approximation", (overfitting > 3 * parts.approximation_proxy).all())
    page.states("it shrinks as T grows", overfitting.is_monotonic_decreasing)
    page.states("larger than the risk itself", (parts.optimisation_proxy > parts.risk).all())


page = Page("claims", __doc__)
if page.measures("Transformer against MLP"):
    check_architectures(page, *architectures(page))
if page.measures("The theorems on their own terms"):
    check_theorems(page, theorems(page))
if page.measures("Intrinsic dimension"):
    check_dimension(page, intrinsic_dimension(page))
if page.measures("The floor"):
    check_floor(page, floor(page))
if page.measures("The truncation"):
    check_truncation(page, truncation(page))
if page.measures("The three terms of Theorem 7"):
    check_decomposition(page, decomposition(page))
page.write()
