"""Judges an SVM's coefficients in extended precision, and draws hard problems for it."""

import warnings
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from gpubench import SVC
from gpubench.errors import InputError
from tests.engines.regimes import draw_case, pick

ROUNDING = 2e-3
"""What the manual allows rounding to add to a decision."""


def kernel_matrix(params, a, b):
    a, b = np.longdouble(a), np.longdouble(b)
    if params["kernel"] == "rbf":
        return np.exp(-params["gamma"] * ((a[:, None] - b[None]) ** 2).sum(axis=2))
    if params["kernel"] == "linear":
        return a @ b.T
    return (params["gamma"] * (a @ b.T) + params["coef0"]) ** params["degree"]


def pair_betas(model, y):
    """For each pair of classes: its rows, their signs and their betas."""
    sign = -1 if len(model.classes_) == 2 else 1
    by_other = np.zeros((len(model.classes_) - 1, len(y)))
    by_other[:, model.support_] = sign * model.dual_coef_
    members = [np.flatnonzero(y == label) for label in model.classes_]
    for first, second in combinations(range(len(members)), 2):
        rows = np.concatenate([members[first], members[second]])
        beta = np.r_[by_other[second - 1, members[first]], by_other[first, members[second]]]
        yield rows, np.where(y[rows] == model.classes_[first], 1, -1), beta


class Judgement(NamedTuple):
    gap: float
    """The worst of the pairs' violations of optimality: libsvm's stopping test."""
    decisions: np.ndarray
    """Of the unseen rows, by pair, with the intercept that optimality asks for."""
    unique: np.ndarray
    """By pair: whether that intercept is the only one, but for betas a rounding off a bound."""


def judge(model, params, x, y, weights, unseen):
    if params["kernel"] == "linear":
        x, unseen = (np.longdouble(rows) - np.median(x, axis=0) for rows in (x, unseen))
    train, test = kernel_matrix(params, x, x), kernel_matrix(params, unseen, x)
    costs = params["C"] * (np.ones(len(y)) if weights is None else weights)
    gaps, decisions, unique = [], [], []
    for rows, signs, beta in pair_betas(model, y):
        lower, upper = np.minimum(signs * costs[rows], 0), np.maximum(signs * costs[rows], 0)
        feasible = ((lower <= beta) & (beta <= upper)).all()
        feasible &= abs(beta.sum()) <= 1e-9 * abs(beta).sum()
        gradient = signs - train[np.ix_(rows, rows)] @ beta
        up, low = beta < upper, beta > lower
        ends = gradient[up].max(), gradient[low].min()
        gaps.append(ends[0] - ends[1] if feasible else np.inf)
        rounding = 1e-11 * costs[rows].max()
        clearly_free = (beta < upper - rounding) & (beta > lower + rounding)
        unique.append(clearly_free.any() or not (up & low).any())
        intercept = gradient[up & low].mean() if (up & low).any() else np.mean(ends)
        decisions.append(test[:, rows] @ beta + intercept)
    sign = -1 if len(model.classes_) == 2 else 1
    return Judgement(float(max(gaps)), sign * np.float64(decisions).T, np.array(unique))


class SvmProblem(NamedTuple):
    """`params` and `case` as we get them, and the same problem at a scale that suits libsvm."""

    params: dict
    case: tuple
    plain_params: dict
    plain_case: tuple


def draw_problem(seed, most_rows, most_steps):
    rng = np.random.default_rng([seed, 1])
    rows = int(np.exp(rng.uniform(np.log(24), np.log(most_rows))))
    plain = draw_case(rng, rows, pick(rng, 1, 2, 5, 12, 40))
    params = {
        "kernel": pick(rng, "rbf", "rbf", "rbf", "linear", "poly"),
        "C": 10 ** rng.uniform(-3, 6),
        "gamma": 10 ** rng.uniform(-6, 1),
        "degree": pick(rng, 2, 3),
        "coef0": pick(rng, 0.0, 1.0),
        "max_iter": most_steps,
        "decision_function_shape": "ovo",
    }
    # A power of two, so that scaling loses nothing: about 1e-25 to 1e25.
    scale, dtype = 2.0 ** pick(rng, 0, rng.integers(-83, 84)), pick(rng, np.float32, np.float64)
    far = 10 ** rng.uniform(1, 4 if dtype is np.float32 else 9)
    offset = 0 if params["kernel"] == "poly" else pick(rng, 0, far)
    x, unseen = (dtype(values + offset) for values in (plain.x, plain.unseen[:200]))
    plain = plain._replace(x=np.float64(x) - offset, unseen=np.float64(unseen) - offset)
    about = f"{plain.about}, {dtype.__name__} times {scale:.0e} at {offset:.0e}, {params}"
    case = plain._replace(about=about, x=x * dtype(scale), unseen=unseen * dtype(scale))
    scaled = "C" if params["kernel"] == "linear" else "gamma"
    return SvmProblem(params | {scaled: params[scaled] / scale**2}, case, params, plain)


def fit_and_decide(kind, params, case):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = kind(**params).fit(case.x, case.y, case.weights)
    return model, model.decision_function(case.unseen).reshape(len(case.unseen), -1)


def attempt(problem, device="cpu"):
    """Our model and its decisions, or None if the problem is refused."""
    try:
        return fit_and_decide(SVC, problem.params | {"device": device}, problem.case)
    except InputError:
        return None


def assert_solves_or_refuses(problem, outcome):
    assert_solves(problem, *outcome) if outcome else assert_refusal_is_fair(problem)


def assert_refusal_is_fair(problem):
    """Only a kernel whose values times C leave float64 under three digits may be refused."""
    case = problem.plain_case
    costs = problem.plain_params["C"] * (1 if case.weights is None else case.weights.max())
    largest = abs(kernel_matrix(problem.plain_params, case.x, case.x)).max()
    assert largest * costs * len(case.y) ** 0.5 > 1e13, problem.case.about


def assert_solves(problem, model, decisions):
    """It is optimal, predicts by its coefficients, and agrees with libsvm where that is optimal."""
    params, case, plain_params, plain = problem
    ours = judge(model, params, case.x, case.y, case.weights, case.unseen)
    largest = abs(kernel_matrix(plain_params, plain.x, plain.x)).max()
    largest_term = largest * abs(model.dual_coef_).max() * plain_params["C"] / params["C"]
    rounding = 0.05 if largest_term > 1e11 else ROUNDING
    np.testing.assert_allclose(
        decisions, ours.decisions, rtol=2 * rounding, atol=2 * rounding, err_msg=case.about
    )
    # Tiny decisions, as under a tiny C, must get their signs right too.
    typical = np.median(abs(ours.decisions), axis=0)
    # A polynomial kernel is exactly 0 between disjoint rows, where only a rounding is left.
    tie = 1e-12 + (1e-9 if params["kernel"] == "poly" else 1e-13) * largest_term
    clear = abs(ours.decisions) > np.maximum(0.1 * typical, tie)
    assert (np.sign(decisions) == np.sign(ours.decisions))[clear].all(), case.about

    try:
        libsvm, expected = fit_and_decide(svm.SVC, plain_params, plain)
    except ValueError:  # Its float32 kernel values overflowed.
        libsvm = None
    if model.n_iter_.max() >= params["max_iter"]:
        assert not libsvm or libsvm.n_iter_.max() > params["max_iter"] / 20 or (
            judge(libsvm, plain_params, plain.x, plain.y, plain.weights, plain.unseen).gap > 0.01
        ), case.about  # fmt: skip
        return
    assert ours.gap < model.tol + 2 * rounding, case.about
    if libsvm and (theirs := judge(libsvm, plain_params, *plain[1:5])).gap < 2 * model.tol:
        differs = (np.sign(decisions) != np.sign(expected)) & (abs(expected) > 0.05)
        assert (differs & ours.unique & theirs.unique).mean() <= 0.01, case.about
