"""What `auto` learns from the source: the classes, and the attributes, each with its own clips' weights."""

from dataclasses import dataclass

import torch
from torch import Tensor

from benchmark import LabelSpace, Scale, Task, balanced_votes

FOLDS = 4
SPEAKER_CENTRING = 0.5  # of ratings. All of it would leave nothing to learn from a speaker with one mood


@dataclass(frozen=True)
class TrainingSet:
    """Label columns that are known for the same clips. The rows are train, dev, then the augmented copies."""

    columns: Tensor
    of_classes: bool
    metric: str
    labels: Tensor  # standardised ratings, or the classes' shares
    weight: Tensor  # 0 for a clip that lacks these labels
    scored: Tensor  # the clips, not copies, whose labels are their own
    copies: Tensor  # 0 for train and dev, then 1, 2, ... for each augmentation
    domains: Tensor  # each copy of a corpus is one
    speakers: Tensor  # and so is each copy of a speaker
    folds: Tensor

    @property
    def mean(self) -> Tensor:
        return self.mean_of(self.labels)

    def mean_of(self, values: Tensor) -> Tensor:
        weight = self.weight * self.scored
        return weight @ values / weight.sum()

    def centred(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Less each domain's offset; and that, less each speaker's, which is what is learned from."""
        if self.of_classes:
            values = values - self.mean_of(values) - self._offsets(values, self.domains)
            return values, values - self._offsets(values, self.speakers)
        values = values - group_means(values, self.domains, self.weight)
        return values, values - SPEAKER_CENTRING * group_means(values, self.speakers, self.weight)

    def _offsets(self, values: Tensor, groups: Tensor) -> Tensor:
        """What a group's classes don't explain of its mean, so that one with a single class still teaches."""
        weighted = (self.labels * self.weight[:, None]).T
        classes = torch.linalg.pinv(weighted @ self.labels) @ (weighted @ values)
        return group_means(values - self.labels @ classes, groups, self.weight)


def group_means(values: Tensor, groups: Tensor, weight: Tensor) -> Tensor:
    """For each row, the weighted mean of its group."""
    count = int(groups.max()) + 1
    sums = values.new_zeros(count, values.shape[1]).index_add_(0, groups, values * weight[:, None])
    totals = weight.new_zeros(count).index_add_(0, groups, weight)
    return (sums / totals.clamp(min=1e-12)[:, None])[groups]


def training_sets(task: Task, scale: Scale) -> list[TrainingSet]:
    """One for the classes that have a clip, and one for the attributes that the same clips are rated for."""
    space, parts = task.space, (task.train, task.dev, *task.augmented)
    labels = scale.apply(torch.cat([part.labels for part in parts]))
    copies = torch.cat([torch.full_like(part.speakers, max(i - 1, 0)) for i, part in enumerate(parts)])
    corpora = torch.cat([part.domains for part in parts])
    # Dev numbers its speakers afresh; negative numbers keep them apart from those of train.
    people = torch.cat([-1 - part.speakers if i == 1 else part.speakers for i, part in enumerate(parts)])
    domains = _numbered(corpora, copies)
    speakers = _numbered(domains, _lone_clips_together(_numbered(corpora, people), copies))
    by_copy = [balanced_votes(space, labels[copies == c], corpora[copies == c]) for c in copies.unique()]
    votes, balance = map(torch.cat, zip(*by_copy, strict=True))

    def training(columns: Tensor, of_classes: bool, values: Tensor, weight: Tensor) -> TrainingSet:
        scored = (copies == 0) & ~labels[:, columns[0]].isnan()
        # Whole corpora are the better test of what carries over, if enough remain to learn from.
        groupings = [corpora, people] if len(corpora[scored].unique()) > 2 else [people]
        for held_out in *groupings, torch.arange(len(labels), device=labels.device):
            folds = _numbered(held_out) % FOLDS
            if not of_classes or _each_class_in_two_folds(values[scored], folds[scored]):
                break
        metric = space.metric if of_classes else "ccc"
        return TrainingSet(
            columns, of_classes, metric, values.nan_to_num(), weight, scored, copies, domains, speakers, folds
        )

    trainings, every = [], torch.arange(space.width, device=labels.device)
    for columns in _rated_together(labels[:, space.attribute_columns]):
        own = labels[:, columns]
        rated, borrowed = ~own[:, 0].isnan(), _class_ratings(space, labels, own)
        weight = torch.where(rated, 1, balance * ~borrowed[:, 0].isnan())
        trainings.append(training(columns, False, own.where(rated[:, None], borrowed), weight))
    classes = every[space.class_columns][(labels[:, space.class_columns] > 0).any(0)]
    if len(classes):
        trainings.append(training(classes, True, votes[:, classes], balance * (copies == 0)))
    return trainings


def _each_class_in_two_folds(members: Tensor, folds: Tensor) -> bool:
    """A class that is held out whole can't be predicted. One with a single clip can't be helped."""
    counts = members.new_zeros(FOLDS, members.shape[1]).index_add_(0, folds, members)
    return bool((((counts > 0).sum(0) > 1) | (counts.sum(0) < 2)).all())


def _numbered(*keys: Tensor) -> Tensor:
    numbers = torch.zeros_like(keys[0])
    for key in keys:
        numbers = (numbers * len(key) + key.unique(return_inverse=True)[1]).unique(return_inverse=True)[1]
    return numbers


def _lone_clips_together(people: Tensor, copies: Tensor) -> Tensor:
    """Centring a clip on itself, as for an unknown speaker, would only shrink it."""
    clips = people[copies == 0].bincount(minlength=len(people))
    return people.masked_fill(clips[people] == 1, -1)


def _rated_together(ratings: Tensor) -> list[Tensor]:
    rated = ~ratings.isnan().T
    by_clips: dict[bytes, list[int]] = {}
    for column in rated.any(1).nonzero().flatten().tolist():
        by_clips.setdefault(rated[column].cpu().numpy().tobytes(), []).append(column)
    return [torch.tensor(columns, device=ratings.device) for columns in by_clips.values()]


def _class_ratings(space: LabelSpace, labels: Tensor, ratings: Tensor) -> Tensor:
    """Each clip's class's mean ratings, which stand in for its own. NaN if there are none."""
    members = labels[:, space.class_columns].nan_to_num()
    sums, counts = members.T @ ratings.nan_to_num(), members.T @ (~ratings.isnan()).float()
    return (members @ sums) / (members @ counts)
