"""The minimum cut. This is the only module that calls PyMaxflow, which is under the GPL."""

import numpy as np
from numpy.typing import NDArray

from vosboard.optional import import_optional


def find_minimum_cut(
    gains: NDArray[np.float64], edges: NDArray[np.int32], penalties: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Return whether each node is foreground in the labeling of minimum energy.

    A foreground node lowers the energy by its gain, and each of the (edges, 2) `edges` whose nodes
    differ raises it by its penalty. A tie is resolved as background. `gains` must not be empty.
    """
    graph = import_optional("maxflow", "The aggregation method").Graph[float](
        len(gains), len(edges)
    )
    nodes = graph.add_nodes(len(gains))
    if len(edges):
        graph.add_edges(edges[:, 0], edges[:, 1], penalties, penalties)
    # Undecided nodes stay with the source, so the source is the background.
    graph.add_grid_tedges(nodes, np.maximum(-gains, 0), np.maximum(gains, 0))
    graph.maxflow()
    return np.asarray(graph.get_grid_segments(nodes), np.bool_)
