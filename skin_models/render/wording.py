"""The sentences that go with an answer and with a card, wherever they are shown."""

from collections.abc import Sequence

from skin_models.analysis.result import Analysis
from skin_models.data.diagnoses import FULL_NAMES, full_name
from skin_models.models.card import Card, Scores
from skin_models.models.recipe import RANDOM, SHIPPED
from skin_models.models.registry import architecture

UNSEEN = "Hatched: the model did not see this part."


def percent(share: float) -> str:
    """Never 0% or 100%, which would claim a certainty that no model has."""
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def cautions(classes: Sequence[str]) -> tuple[str, str]:
    limits = (
        "It picks among seven diagnoses for any picture, cannot name invasive squamous cell "
        "carcinoma, and is untested on nails, mucosa and dark skin."
        if set(classes) == set(FULL_NAMES)
        else f"It picks among its {len(classes)} classes for any picture, and is "
        "untested on anything unlike its training images."
    )
    return (
        "For teaching, and not a diagnosis. The figures assume equally common diagnoses: they are "
        "not this patient's risk, and none rules out cancer.",
        limits,
    )


def answer_as_text(analysis: Analysis) -> str:
    rows = (
        f"{percent(analysis.probabilities[label]):>5}  {full_name(label)}"
        for label in analysis.ranking
    )
    return "\n".join([analysis.model.about.title, *rows, "", *cautions(analysis.model.classes)])


def reported_scores(card: Card) -> tuple[str, Scores]:
    split = "test" if "test" in card.scores else "val"
    return split, card.scores[split]


def track_record(card: Card) -> str:
    split, scores = reported_scores(card)
    sentence = f"On {split} images: balanced accuracy {scores.balanced_accuracy:.0%}"
    if "MEL" in card.classes and (melanomas := scores.classes["MEL"].images):
        row = card.classes.index("MEL")
        missed = melanomas - scores.confusion[row][row]
        sentence += f", and it missed {missed} of {melanomas} melanomas"
    return f"{sentence}."


def card_paragraphs(card: Card) -> dict[str, str]:
    """A card in plain words, under headings."""
    about, training, data = architecture(card.model).about, card.training, card.data
    split, scores = reported_scores(card)
    low, high = scores.balanced_accuracy_interval
    source = "HAM10000" if data.name.lower() == "ham10000" else f"“{data.name}”"
    unit = "lesions" if data.split_by_lesion else "files"
    start = {RANDOM: "random weights", SHIPPED: "the shipped weights"}.get(
        training.recipe.starting_weights, f"the pretrained weights {training.starting_weights}"
    )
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
        "At other clinics": _at_other_clinics(card),
        "What the paper reports": about.claimed_accuracy
        and (
            f"{about.claimed_accuracy:.1%} accuracy. The paper does not keep each lesion's images "
            "on one side of its split, so its figure and ours cannot be compared."
        ),
        "How it was trained": (
            f"On {data.images['train']:,} images of {source}, from {start}, for "
            f"{training.minutes:g} minutes on a {' and a '.join(training.devices)}, with the "
            f"recipe “{training.recipe_name}”."
        ),
        "Does each part matter?": removals
        and (
            f"Balanced accuracy on val is {card.scores['val'].balanced_accuracy:.0%}. Switching a "
            f"part off, with no retraining, gives {removals}."
        ),
    }
    return {heading: text for heading, text in paragraphs.items() if text}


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
