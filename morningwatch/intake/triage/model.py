"""The linear model: fitted to labelled reports, kept between runs, and asked about new ones."""

import io
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from morningwatch.intake.triage import features, memory
from morningwatch.intake.triage.lessons import MIN_EXAMPLES, Lesson, Text
from morningwatch.intake.triage.rules import Kind

# Fitting takes seconds, and a few more labels hardly move it. They decide their near copies meanwhile.
_SHARE_THAT_MAY_WAIT = 0.05
# Familiarity rises from 0 to 1 across each range of similarity.
_TYPICAL = (0.85, 1.15)
_NEIGHBOURLY = (0.15, 0.22)
_CONSTANT = 0.3


class Model(NamedTuple):
    """Arrays only."""

    lessons: Any
    """The key of each."""
    products: Any
    """Those with enough lessons to have columns of their own."""
    owners: Any
    """For each lesson, its place in `products`, or -1."""
    vocabulary: Any
    rarity: Any
    own_columns: Any
    values: Any
    columns: Any
    ends: Any
    """With the two above, the lessons' rows."""
    kinds: Any
    weights: Any
    intercepts: Any

    def opinions(self, reports: Sequence[Text]) -> list[tuple[dict[Kind, float], float]]:
        """Each report's log-probability of each kind, and how familiar the report is."""
        shared = features.rows(_cells(reports), self.vocabulary, self.rarity)
        owners = _owners(reports, self.products)
        scores = _with_own_columns(shared, owners, self.own_columns)[0] @ self.weights.T + self.intercepts
        if len(self.kinds) == 2:  # One score, which is for the second kind.
            scores = np.hstack([np.zeros_like(scores), scores])
        odds = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
        by_kind = [dict(zip(self.kinds.tolist(), row, strict=True)) for row in odds.tolist()]
        return list(zip(by_kind, self._familiarity(shared, owners).tolist(), strict=True))

    def _familiarity(self, reports: Any, owners: Any) -> Any:
        """0 for a row that reads nothing like its product's lessons, and 1 for a typical one."""
        lessons = sparse.csr_array(
            (self.values, self.columns, self.ends), (len(self.lessons), len(self.rarity))
        )
        familiar = np.zeros(len(owners))
        for owner in set(owners.tolist()):
            peers = lessons if owner < 0 else lessons[self.owners == owner]
            centre = peers.sum(axis=0) / peers.shape[0]
            least_typical = max(np.percentile(peers @ centre, 10), 1e-9)
            own = np.flatnonzero(owners == owner)
            familiar[own] = np.interp(reports[own] @ centre / least_typical, _TYPICAL, (0, 1))
            # A report in a minority's template is far from the centre, yet has close neighbours.
            doubtful = own[familiar[own] < 1]
            for block in np.array_split(doubtful, len(doubtful) // 500 + 1):
                neighbours = np.sort((peers @ reports[block].T).toarray(), axis=0)[-3:].mean(axis=0)
                familiar[block] = np.maximum(familiar[block], np.interp(neighbours, _NEIGHBOURLY, (0, 1)))
        return familiar


def kept_or_fitted(name: str, lessons: Sequence[Lesson], history: Sequence[Lesson]) -> Model:
    """`history` holds the lessons, and those that have made way for newer ones."""
    if (stored := memory.recall(name)) and _still_holds(
        kept := Model(**np.load(io.BytesIO(stored))), lessons, history
    ):
        return kept
    fitted, file = fit(lessons), io.BytesIO()
    np.savez(file, **fitted._asdict())
    memory.keep(name, file.getvalue())
    return fitted


def _still_holds(model: Model, lessons: Sequence[Lesson], history: Sequence[Lesson]) -> bool:
    learned = set(model.lessons.tolist())
    waiting = [lesson for lesson in lessons if lesson.key not in learned]
    totals = Counter(lesson.text.product for lesson in lessons)
    news = Counter(lesson.text.product for lesson in waiting)
    return (
        learned <= {lesson.key for lesson in history}
        and set(model.kinds) == {lesson.kind for lesson in lessons}
        and not any(lesson.text.is_corrected for lesson in waiting)
        and all(count <= totals[product] * _SHARE_THAT_MAY_WAIT for product, count in news.items())
    )


def fit(lessons: Sequence[Lesson]) -> Model:
    # Imported here because it takes a second, which a morning that keeps its model should not pay.
    from sklearn.linear_model import LogisticRegression

    texts = [lesson.text for lesson in lessons]
    counts = Counter(text.product for text in texts)
    products = np.array([product for product, count in counts.items() if count >= MIN_EXAMPLES], str)
    vocabulary, rarity = features.vocabulary_of(cells := _cells(texts))
    shared, owners = features.rows(cells, vocabulary, rarity), _owners(texts, products)
    rows, own_columns = _with_own_columns(shared, owners)
    fitted = LogisticRegression(C=15, class_weight="balanced", solver="newton-cg", tol=1e-3)
    fitted.fit(rows, [lesson.kind for lesson in lessons])
    return Model(
        np.array([lesson.key for lesson in lessons]),
        *(products, owners, vocabulary, rarity, own_columns),
        *(shared.data, shared.indices, shared.indptr),
        *(fitted.classes_, fitted.coef_, fitted.intercept_),
    )


def _cells(texts: Sequence[Text]) -> list[bytes]:
    return [features.cells(text.title, text.body) for text in texts]


def _owners(texts: Sequence[Text], products: Any) -> Any:
    places = {product: place for place, product in enumerate(products.tolist())}
    return np.array([places.get(text.product, -1) for text in texts])


def _with_own_columns(shared: Any, owners: Any, own_columns: Any = None) -> tuple[Any, Any]:
    """Repeats each row in columns of its product alone, so that common and local habits are both learned.

    Unless they are given, the columns are those that these rows use.
    """
    rows = sparse.hstack([shared, np.full((len(owners), 1), _CONSTANT, np.float32)], format="csr")
    wanted = np.repeat(owners, np.diff(rows.indptr)) * rows.shape[1] + rows.indices
    if own_columns is None:
        # Asked to count, numpy sorts, which is quicker here than its hashing.
        own_columns, _ = np.unique(wanted[wanted >= 0], return_counts=True)
    own = features.among(own_columns, wanted, rows.data, rows.indptr)
    return sparse.hstack([rows, own], format="csr"), own_columns
