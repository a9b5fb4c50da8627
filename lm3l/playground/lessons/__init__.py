"""The lessons, in order. Their names are public, as links hold them."""

from lm3l.playground.lessons import classify, m_matrix, pairs, rotation, training, triplets

LESSONS = {
    "pairs": pairs.LESSON,
    "rotation": rotation.LESSON,
    "m-matrix": m_matrix.LESSON,
    "triplets": triplets.LESSON,
    "training": training.LESSON,
    "classify": classify.LESSON,
}
