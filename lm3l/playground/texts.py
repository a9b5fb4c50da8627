"""What each lesson says, whatever the scene."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Lesson:
    title: str
    prose: str
    task: str
    formulas: tuple[str, ...]  # LaTeX, short enough for a phone.
    symbols: str


LESSONS = {
    "pairs": Lesson(
        "Comparable pairs",
        "Two points are **comparable** when one is at least as good on both features, and "
        "better on one. They **clash** when the better point has the lower class. The "
        "**non-monotonicity index (NMI)** is the share of all pairs that clash; on the right, "
        "LM3L has moved the points, and later lessons show how.",
        "Click a yellow point near the top right, give it the lowest class, and watch NMI rise.",
        (
            r"x_i \succ x_j \iff x_i \ge x_j \text{ and } x_i \ne x_j",
            r"\mathrm{NMI} = \frac{\#\{(i, j) : x_i \succ x_j,\ y_i < y_j\}}{n(n-1)/2}",
        ),
        "There are $n$ points. Point $i$ has the features $x_i$ and the class $y_i$, and "
        r"$\ge$ must hold in every feature that has a direction.",
    ),
    "rotation": Lesson(
        "Why not any map?",
        "A metric learner moves the points with a linear map, so that similar classes lie close. "
        "To an ordinary one a rotation is harmless, as it changes no distance. But it changes "
        "which point is above which, and so makes **false pairs**: an order that the data never "
        "had.",
        "Turn the rotation to 90°. How many of the real pairs are left?",
        (
            r"L = \begin{pmatrix} \cos\theta & -\sin\theta \\ \sin\theta & \cos\theta "
            r"\end{pmatrix}",
            r"\text{false pair: } Lx_i \succ Lx_j \text{ but not } x_i \succ x_j",
        ),
        r"The map $L$ turns the plane by the angle $\theta$, and $\succ$ means “is above”.",
    ),
    "m-matrix": Lesson(
        "M-matrices",
        "LM3L allows only **M-matrices**: maps that multiply each feature by s, then subtract a "
        "little of each feature, as B says. Their **cone**, the directions that stay comparable, "
        "never leaves the quadrant that was comparable before, so no pair is ever false. The "
        "price is that real pairs outside the cone are lost.",
        "Lower s until it meets ρ(B), its limit. NMI is now 0, but is that good news?",
        (
            r"L = sI - B, \quad B \ge 0, \quad s > \rho(B)",
            r"L\delta \ge 0 \implies \delta \ge 0",
        ),
        r"$\delta$ is the difference between two points, and the cone is every $\delta$ with "
        r"$L\delta \ge 0$. $\rho(B)$ is the largest eigenvalue of $B$. The edges of the cone are "
        r"the columns of $L^{-1}$, which has no negative entry. Here $s$ may come within a "
        r"millionth of $\rho(B)$; LM3L itself stays 1% away.",
    ),
    "triplets": Lesson(
        "The triplet loss",
        "A **triplet** is an anchor and two of its K neighbours: one of a class similar to the "
        "anchor's, and one of a more distant class. The distant one should lie farther away by the "
        "**margin λ**, which puts it outside the blue ring. If it does not, the triplet is "
        "**active** and adds to the loss, which LM3L tries to lower.",
        "Lower the margin λ to 0, then click about for an anchor with no active triplet.",
        (
            r"\mathrm{loss} = \sum_{(i, j, l)} \big[\, d_{ij}^2 - d_{il}^2 + \lambda \,\big]_+",
            r"y_i \le y_j < y_l \ \text{ or } \ y_i \ge y_j > y_l",
        ),
        r"$i$ is the anchor, and $j$ and $l$ are among its $K$ nearest points before any map. "
        r"$d_{ij} = \lVert L(x_i - x_j) \rVert$ is the distance after the map, and "
        r"$[z]_+ = \max(z, 0)$.",
    ),
    "training": Lesson(
        "Training",
        "LM3L starts from the map that changes nothing. In each **epoch** it visits every anchor "
        "and nudges the map to lower the loss, never leaving the M-matrices. The **learning rate "
        "η0** is the size of the first nudges.",
        "Press Play. Then find an η0 that is too slow, and one that is unstable.",
        (
            r"(s, B) \leftarrow (s, B) - \eta \, \nabla\, \mathrm{loss}_i",
            r"B \leftarrow \max(B, 0), \quad s \leftarrow \max\!\big(s, \tfrac{\rho(B)}{0.99}\big)",
        ),
        r"$\mathrm{loss}_i$ is the loss of one anchor. The rate $\eta$ starts at $\eta_0$, grows "
        "by 1% after an epoch that lowers the loss, and halves after any other. An epoch that "
        "ends above the starting loss is undone.",
    ),
    "classify": Lesson(
        "Classifying",
        "The background shows the class that a new point would be given. Improving a feature "
        "should never lower it, and an **order break** is a place where it does. LM3L promises "
        "no false pairs among the points, but it promises nothing about predictions.",
        "Choose Monotone boosting, which never breaks the order that it sees. Does that hold "
        "under the learned distance?",
        (
            r"d(x, x') = \lVert L(x - x') \rVert",
            r"\text{break: } x' \succ x \text{ but } f(x') < f(x)",
        ),
        "$f$ is the predicted class. $L$ is the identity for the Euclidean distance and LM3L's "
        "map for the learned one. Both are drawn over the original features, and breaks are "
        "sought between the neighbouring cells of a grid.",
    ),
}


PLANES_NOTE = "The grid is the same square in both planes, each zoomed to fit."


def link_notice(*, is_table: bool, is_sample: bool) -> str:
    sentence = "To share this scene, copy the page's address."
    if is_sample:
        return f"{sentence} It names the sample, but not your changes on the other pages."
    if is_table:
        return f"{sentence} It names the two features, but each reader must load your file."
    return sentence
