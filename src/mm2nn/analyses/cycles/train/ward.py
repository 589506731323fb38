"""Ward's method for any number of shapes: in batches that are thinned cluster by cluster, and then merged."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, fcluster, to_tree, ward
from scipy.spatial.distance import pdist

from mm2nn.common.parallel import parallel_map
from mm2nn.ir.columns import Indices, Numbers

AT_ONCE, BATCH = 4_000, 2_000
BATCH_CLUSTERS, KEPT_OF_EACH = 16, 12
COMPONENTS = 24
MOST_SUGGESTED, BRANCHES_TRIED = 16, 48
APART = 2.3  # the distance of two groups over the sum of their spreads; the halves of an even spread have 1.7
FEWEST = 3
JITTER, FAINT = 0.01, 0.015  # of a shape's length; of its spread


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Ward's linkage of a representative subset of the shapes."""

    rows: Indices  # the shapes of the final merge, among which rare ones are far commoner than among all
    points: Numbers
    linkage: Numbers

    def cut(self, count: int) -> Indices:
        return np.asarray(fcluster(self.linkage, count, "maxclust") - 1)

    def suggested(self) -> Indices:
        """Branches part where they lie apart, however few shapes one of them has."""
        root = to_tree(self.linkage)
        least = self.linkage[-min(BRANCHES_TRIED, len(self.linkage)), 2]

        def groups(node: ClusterNode) -> list[list[int]]:
            if node.is_leaf() or node.dist < least or not node.dist:
                return [node.pre_order()]
            return _merge_near(groups(node.left) + groups(node.right), self.points)

        found, labels = groups(root), np.full(len(self.points), -1)
        if sum(len(members) >= FEWEST for members in found) > MOST_SUGGESTED:
            return self.cut(MOST_SUGGESTED)
        for label, members in enumerate(sorted(found, key=len, reverse=True)):
            labels[members] = label if len(members) >= FEWEST or not label else -1
        return labels


def build_hierarchy(shapes: Numbers, random: np.random.Generator) -> Hierarchy:
    """Builds the linkage; of many shapes, on their leading principal components."""
    sample = shapes[:: len(shapes) // 20_000 + 1].astype(np.float64)
    centre = sample.mean(axis=0)
    axes = np.linalg.eigh((sample - centre).T @ (sample - centre))[1][:, -COMPONENTS:]
    points = (shapes @ axes.astype(shapes.dtype)) if len(shapes) > AT_ONCE else shapes
    rows = np.arange(len(shapes))
    while len(rows) > AT_ONCE:
        batches = np.array_split(random.permutation(rows), -(-len(rows) // BATCH))
        kept = parallel_map([(_thin, points[batch]) for batch in batches], locally=len(batches) < 20)
        rows = np.sort(np.concatenate([batch[own] for batch, own in zip(batches, kept, strict=True)]))
    return Hierarchy(rows, shapes[rows].astype(np.float64), ward(pdist(points[rows])))


def _thin(points: Numbers) -> Indices:
    """The first few of each cluster; the batch is in random order."""
    labels = fcluster(ward(pdist(points)), BATCH_CLUSTERS, "maxclust")
    return np.concatenate([np.flatnonzero(labels == label)[:KEPT_OF_EACH] for label in np.unique(labels)])


def _merge_near(groups: list[list[int]], points: Numbers) -> list[list[int]]:
    while len(groups) > 1:
        pairs = ((_separation(points[a], points[groups[j]]), i, j) for i, a in enumerate(groups) for j in range(i))
        separation, i, j = min(pairs)
        if separation >= APART:
            break
        groups = [*(group for k, group in enumerate(groups) if k not in (i, j)), groups[i] + groups[j]]
    return groups


def _separation(first: Numbers, second: Numbers) -> float:
    """Along the line through their means, less the distance that noise alone would put between two such samples."""
    line, slope = first.mean(axis=0) - second.mean(axis=0), np.gradient(first.mean(axis=0) + second.mean(axis=0))
    # Where the samples fall shifts a shape a little, and that is no other shape.
    line -= slope * np.clip(line @ slope / (slope @ slope + 1e-300), -JITTER * len(line), JITTER * len(line))
    sizes = np.array([len(first), len(second)])
    scatter = (len(first) * first.var(axis=0).sum() + len(second) * second.var(axis=0).sum()) / max(sizes.sum() - 2, 1)
    distance = np.sqrt(max(line @ line - 1.5 * scatter * (1 / sizes).sum(), 0))
    spreads = np.array([(group @ line).std() for group in (first, second)]) / (np.linalg.norm(line) + 1e-300)
    spreads[sizes < 2 * FEWEST] = max(spreads.max(), np.sqrt(scatter / first.shape[1]))
    return float(distance / (spreads.sum() + FAINT * np.sqrt(len(line))))
