"""A model's card in plain words."""

from collections.abc import Mapping

from skin_models.analysis.answer import COVERAGE
from skin_models.data.diagnoses import full_name
from skin_models.models.card import Card, Scores
from skin_models.models.recipe import MEMBERS, RANDOM, SHIPPED
from skin_models.models.registry import architecture
from skin_models.render.wording import UNCALIBRATED, reported_scores


def card_paragraphs(card: Card) -> dict[str, str]:
    """A card in plain words, under headings."""
    about, data = architecture(card.model).about, card.data
    split, scores = reported_scores(card)
    low, high = scores.balanced_accuracy_interval
    unit = "lesions" if data.split_by_lesion else "files"
    removals = "; ".join(
        f"{score:.0%} without the {branch}" for branch, score in card.val_without_branch.items()
    )
    paragraphs = {
        "What it is": about.summary,
        "How often it is right": (
            f"On {scores.images:,} {split} images, from {unit} that it did not train on, its top "
            f"answer was right {scores.accuracy:.0%} of the time. With every diagnosis counting "
            f"equally (balanced accuracy) that is {scores.balanced_accuracy:.0%}, with a 95% "
            f"interval of {low:.0%} to {high:.0%}."
        ),
        "Why that is too high": overlap(card),
        "Do its percentages hold?": _calibration(card),
        "At other clinics": _at_other_clinics(card),
        "What the paper reports": about.claimed_accuracy
        and (
            f"{about.claimed_accuracy:.1%} accuracy. The paper does not say that it keeps a "
            "lesion on one side of its split, so its figure and ours cannot be compared."
        ),
        "How it was trained": _training(card),
        "Does each part matter?": removals
        and (
            f"Balanced accuracy on val is {card.scores['val'].balanced_accuracy:.0%}. Switching a "
            f"part off, with no retraining, gives {removals}."
        ),
    }
    return {heading: text for heading, text in paragraphs.items() if text}


def _training(card: Card) -> str:
    training, data = card.training, card.data
    source = "HAM10000" if data.name.lower() == "ham10000" else f"“{data.name}”"
    if training.recipe.starting_weights == MEMBERS:
        return f"The votes were weighted on {data.images['val']:,} val images of {source}."
    minutes = f"{training.minutes:g}" if training.minutes else "under 0.1"
    start = {RANDOM: "random weights", SHIPPED: "the shipped weights"}.get(
        training.recipe.starting_weights, f"the pretrained weights {training.starting_weights}"
    )
    return (
        f"On {data.images['train']:,} images of {source}, from {start}, for "
        f"{minutes} minutes on a {' and a '.join(training.devices)}, with the "
        f"recipe “{training.recipe_name}”."
    )


def _calibration(card: Card) -> str:
    split, scores = reported_scores(card)
    if not scores.differential or not scores.calibration_error_interval:
        return UNCALIBRATED
    (low, high), coverage = scores.calibration_error_interval, scores.differential.coverage
    worst, error = min(coverage, key=lambda label: coverage[label]), scores.calibration_error or 0
    return (
        f"On {split} images, the top answer's probability was {100 * error:.0f} points "
        f"({100 * low:.0f} to {100 * high:.0f}) from how often that answer was right. The "
        f"differential listed {scores.differential.mean_size:.1f} diagnoses on average. It aims to "
        f"hold each diagnosis {COVERAGE}% of the time, and did worst for {full_name(worst)}, at "
        f"{coverage[worst]:.0%}."
    )


def _at_other_clinics(card: Card) -> str:
    if not card.outside:
        return "Not measured. Expect less with another clinic's images."
    split, scores = reported_scores(card)
    home = scores.classes["MEL"].auc
    figures = [f"{home:.2f} on its own {split} images"] if home is not None else []
    figures += (
        f"{other.auc:.2f} ({other.interval[0]:.2f} to {other.interval[1]:.2f}) on the "
        f"{other.images:,} outside images of “{other.name}”"
        for other in card.outside
    )
    return (
        f"Its melanoma AUC is {', and '.join(figures)}. That is how often it ranks a melanoma "
        "above another lesion: 0.5 is chance, and 1 is perfect."
    )


def credits_line(card: Card) -> str:
    parts = (architecture(card.model).about.citation, card.data.credit, f"Weights: {card.licence}")
    return ". ".join(part for part in parts if part)


def overlap(card: Card) -> str:
    return bool(card.data.seen_before) * (
        f"It builds on the shipped weights, which trained on {card.data.seen_before:,} of its val "
        "and test images."
    )


def class_table(scores: Scores) -> list[list[str]]:
    """With its headings first."""
    grid = [["class", "images", "sensitivity", "specificity", "precision", "F1", "AUC"]]
    for name, row in scores.classes.items():
        figures = row.sensitivity, row.specificity, row.precision, row.f1, row.auc
        grid.append([name, str(row.images), *("n/a" if n is None else f"{n:.3f}" for n in figures)])
    return grid


def comparison(cards: Mapping[str, Card]) -> list[list[str]]:
    """A column for each card, with the headings first."""

    def score(card: Card, split: str) -> str:
        if not (scores := card.scores.get(split)):
            return "n/a"
        low, high = scores.balanced_accuracy_interval
        return f"{scores.balanced_accuracy:.0%} ({low:.0%} to {high:.0%})"

    def facts(card: Card) -> dict[str, object]:
        kind, training = architecture(card.model), card.training
        first = next(iter(training.recipe.descents), None)
        return {
            "model": kind.about.title,
            "dataset": card.data.name,
            **{f"{split} balanced accuracy": score(card, split) for split in ("val", "test")},
            "recipe": training.recipe_name,
            "minutes": training.minutes,
            "epochs": f"{sum(training.epochs.values()):g}",
            "learning rate": f"{first.learning_rate:g}" if first else "",
            "batch size": first.batch if first else "",
            "seed": training.seed,
            **{choice.label: card.options.get(name) for name, choice in kind.choices.items()},
        }

    columns = [facts(card) for card in cards.values()]
    names = dict.fromkeys(name for column in columns for name in column)
    return [["", *cards], *([name, *(str(one.get(name, "")) for one in columns)] for name in names)]
