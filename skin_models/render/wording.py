"""The sentences that go with an answer, wherever it is shown."""

from collections.abc import Sequence
from statistics import fmean

from skin_models.analysis.answer import SENSITIVITY, Answer
from skin_models.analysis.case_mix import EQUAL, HAM10000, CaseMix, prevalences
from skin_models.analysis.zones import HeatShares
from skin_models.data.diagnoses import FULL_NAMES, full_name
from skin_models.models.card import Card, Scores
from skin_models.models.consensus import SHARED_MISTAKES as SHARED_MISTAKES
from skin_models.models.registry import architecture
from skin_models.models.views import Curve

UNSEEN = "Hatched: the model did not see this part."
TRAINED_ON = "The shipped models trained on this lesion, so their answers flatter them."
UNCALIBRATED = (
    "This model is uncalibrated, so its percentages may be far off and it has no differential. "
    "That takes a run with at least 9 val images of each class."
)


def percent(share: float) -> str:
    """Never 0% or 100%, which would claim a certainty that no model has."""
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def cautions(classes: Sequence[str], case_mix: CaseMix = EQUAL) -> tuple[str, str]:
    limits = (
        "It picks among seven diagnoses, cannot name invasive squamous cell carcinoma, and is "
        "untested on nails, mucosa and dark skin."
        if set(classes) == set(FULL_NAMES)
        else f"It picks among its {len(classes)} classes, and is untested on anything unlike its "
        "training images."
    )
    assumed = "equally common diagnoses" if case_mix == EQUAL else _mix_name(case_mix)
    return (
        f"For teaching, and not a diagnosis. The figures assume {assumed}: they are not this "
        "patient's risk, and none rules out cancer.",
        limits,
    )


def _mix_name(case_mix: CaseMix) -> str:
    return "HAM10000's case mix" if case_mix == HAM10000 else "your own case mix"


def mix_shares(classes: Sequence[str], case_mix: CaseMix) -> str:
    shares = zip(classes, 100 * prevalences(case_mix, classes), strict=True)
    listed = ", ".join(f"{full_name(label)} {share:.3g}%" for label, share in shares)
    return "" if case_mix == EQUAL else f"The case mix: {listed}."


def despite_the_mix(subject: str, case_mix: CaseMix) -> str:
    """Without it, the differential and the alert would seem to contradict the probabilities."""
    return "" if case_mix == EQUAL else f"{subject} still assumes equally common diagnoses."


def headline(answer: Answer) -> str:
    title = architecture(answer.card.model).about.title
    whose = f"{title}'" if title.endswith("s") else f"{title}'s"
    under = "" if answer.case_mix == EQUAL else f", under {_mix_name(answer.case_mix)}"
    return f"{whose} top answer{under}"


def differential_record(card: Card) -> str:
    split, scores = reported_scores(card)
    if not scores.differential:
        return UNCALIBRATED
    held = fmean(scores.differential.coverage.values())
    return (
        f"The differential held the truth for {held:.0%} of {split} images, averaged over classes."
    )


def malignancy(answer: Answer) -> tuple[str, str]:
    """The alert's state, and what that is worth."""
    found, (split, scores) = answer.malignancy, reported_scores(answer.card)
    if not found or not scores.malignancy:
        return "No malignancy alert is set for this model.", "No answer of it excludes cancer."
    shown, limit = percent(found.probability), percent(found.threshold)
    side = "above" if found.raised else "below"
    state = (
        f"Malignant or premalignant: {shown}, {'just ' * (shown == limit)}{side} the alert "
        f"threshold of {limit}."
    )
    missed, false_alarms = scores.malignancy.missed, scores.malignancy.false_alarms
    if found.raised:
        meaning = (
            f"The alert is also raised by {false_alarms:.0%} of benign {split} images."
            if false_alarms
            else ""
        )
    else:
        counted = ["MEL"] if "MEL" in missed and scores.classes["MEL"].images else list(missed)
        meaning = (
            f"This does not exclude cancer: the threshold is set to catch {SENSITIVITY}%, "
            f"and missed {sum(missed[label] for label in counted)} of "
            f"{sum(scores.classes[label].images for label in counted)} {split} "
            f"{'melanomas' if counted == ['MEL'] else 'images of that group'}."
        )
    unmoved = despite_the_mix("The sum", answer.case_mix)
    return state, f"{meaning} {unmoved}".strip()


def heat_note(shares: HeatShares) -> str:
    if shares.on_the_frame:
        return (
            f"{shares.frame:.0%} of the heat lies on the picture's edge or its vignette, so the "
            "model may be reading the camera and not the lesion."
        )
    if not shares.lesion_area:
        return "No lesion could be outlined to compare the heat with."
    note = (
        f"{shares.lesion:.0%} of the heat is inside the lesion, which fills "
        f"{shares.lesion_area:.0%} of the view."
    )
    if shares.skin > shares.lesion:
        note += f" {shares.skin:.0%} is on the skin around it, which can be a real clue."
    return note


def agreement(answers: Sequence[Answer]) -> str:
    """How far some models' top answers agree."""
    voters: dict[str, list[str]] = {}
    for answer in answers:
        voters.setdefault(answer.top, []).append(architecture(answer.card.model).about.title)
    if len(voters) == 1:
        return f"All {len(answers)} models put {full_name(answers[0].top)} first."
    camps = (
        f"{len(names)} put{'s' * (len(names) == 1)} {full_name(label)} first ({', '.join(names)})"
        for label, names in sorted(voters.items(), key=lambda camp: -len(camp[1]))
    )
    return f"The models disagree: {'; '.join(camps)}."


def alert_agreement(answers: Sequence[Answer]) -> str:
    raised = sum(bool(answer.malignancy and answer.malignancy.raised) for answer in answers)
    return (
        f"{raised or 'None'} of {len(answers)} {'is' if raised < 2 else 'are'} above the threshold "
        f"for malignant or premalignant{'' if raised else ', which does not exclude cancer'}."
    )


def curve_note(curve: Curve) -> str:
    if curve.baseline:
        return f"dashed: {curve.baseline[0]}"
    return "both axes are logarithmic" if curve.logarithmic else ""


def weighing(answer: Answer) -> list[str]:
    """Everything that must be read with an answer's probabilities."""
    listed = ", ".join(map(full_name, answer.differential or ()))
    differential = f"Differential: {listed}. {despite_the_mix('It', answer.case_mix)}".strip()
    return [
        *answer.notices,
        f"{differential} " * bool(listed) + differential_record(answer.card),
        " ".join(malignancy(answer)).strip(),
        *cautions(answer.card.classes, answer.case_mix),
    ]


def answer_as_text(answer: Answer) -> str:
    rows = (
        f"{percent(answer.probabilities[label]):>5}  {full_name(label)}" for label in answer.ranking
    )
    return "\n".join([architecture(answer.card.model).about.title, *rows, "", *weighing(answer)])


def reported_scores(card: Card) -> tuple[str, Scores]:
    split = "test" if "test" in card.scores else "val"
    return split, card.scores[split]


def track_record(card: Card) -> str:
    split, scores = reported_scores(card)
    sentence = f"On {split} images: balanced accuracy {scores.balanced_accuracy:.0%}"
    if "MEL" in card.classes and (melanomas := scores.classes["MEL"].images):
        row = card.classes.index("MEL")
        missed = melanomas - scores.confusion[row][row]
        sentence += f", and its top answer missed {missed} of {melanomas} melanomas"
    return f"{sentence}."


def duration(seconds: float) -> str:
    """As roughly as an estimate deserves."""
    if seconds < 55:
        return f"{max(5, 5 * round(seconds / 5))} seconds"
    amount, unit = (seconds / 60, "minute") if seconds < 5400 else (seconds / 3600, "hour")
    rounded = round(2 * amount) / 2 if amount < 5 else round(amount)
    return f"{rounded:g} {unit}{'s' * (rounded != 1)}"
