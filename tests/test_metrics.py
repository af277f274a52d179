import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from skin_models.training.metrics import score

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.choice(3, 200, p=[0.7, 0.2, 0.1])
PROBABILITIES = RANDOM.dirichlet([1, 1, 1], 200) * 0.75 + 0.25 * np.eye(3)[LABELS]


def test_scores_agree_with_scikit_learn():
    scores, answers = score(LABELS, PROBABILITIES, "abc", range(200)), PROBABILITIES.argmax(1)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(LABELS, answers)
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(LABELS, answers))
    assert scores.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(LABELS, answers)
    )
    assert scores.confusion == metrics.confusion_matrix(LABELS, answers).tolist()
    for index, row in enumerate(scores.classes.values()):
        specificity = metrics.recall_score(index != LABELS, answers != index)
        auc = metrics.roc_auc_score(index == LABELS, PROBABILITIES[:, index])
        assert (row.precision, row.sensitivity, row.f1, row.specificity, row.auc) == pytest.approx(
            (precision[index], recall[index], f1[index], specificity, auc)
        )


def test_more_images_of_the_same_lesions_do_not_narrow_the_interval():
    once = score(LABELS, PROBABILITIES, "abc", range(200))
    again = np.repeat(np.arange(200), 5)
    repeated = score(LABELS[again], PROBABILITIES[again], "abc", again)
    low, high = once.balanced_accuracy_interval
    assert low < once.balanced_accuracy < high
    assert repeated.balanced_accuracy_interval == pytest.approx((low, high))


@pytest.mark.parametrize("right", [0, 5, 7])
def test_few_lesions_get_at_least_the_exact_binomial_interval(right):
    probabilities = np.eye(2)[(np.arange(7) >= right).astype(int)]
    scores = score(np.zeros(7, int), probabilities, "ab", list("tuvwxyz"))
    low, high = scores.balanced_accuracy_interval
    exact = binomtest(right, 7).proportion_ci()
    assert (low, high >= exact.high - 1e-9) == (pytest.approx(exact.low), True)


def test_an_absent_class_has_no_figures_and_does_not_count():
    scores = score(np.array([0, 0, 2]), np.eye(3)[[0, 0, 2]], "abc", ["x", "y", "z"])
    assert scores.balanced_accuracy == 1
    assert (scores.classes["b"].sensitivity, scores.classes["b"].auc) == (None, None)
