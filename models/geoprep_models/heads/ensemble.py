"""The head of format-1 `habitat` runs. It is loaded, and no longer fitted."""

import numpy as np
import torch
from torch import Tensor

from geoprep.runtime.jit import kernel
from geoprep_models.heads.base import Fitted, Head

FLOOR = 0.01  # added to each member's probabilities, so that neither can veto a class
MOST_DEPTH = 10
_ROWS_AT_ONCE = 128


class Ensemble(Fitted, Head):
    """A weighted geometric mean of a logistic regression and a forest.

    The linear map gives the regression's logits and then the forest's inputs. A leaf is its own two children.
    """

    weight: Tensor
    bias: Tensor
    forest_share: Tensor
    offset: Tensor  # rules out the classes that training never met
    roots: Tensor
    depths: Tensor
    feature: Tensor
    threshold: Tensor
    children_of: Tensor  # (node, at or under the threshold / over it)
    votes: Tensor  # (node, class), already divided by the number of trees

    def __init__(self) -> None:
        numbers = {name: torch.zeros(0) for name in ("weight", "bias", "forest_share", "offset", "threshold", "votes")}
        places = {name: torch.zeros(0, dtype=torch.int64) for name in ("roots", "depths", "feature", "children_of")}
        super().__init__(**numbers, **places)

    def finish(self, projected: Tensor, position: Tensor | None = None) -> Tensor:
        logits, inputs = projected[:, : len(self.offset)], projected[:, len(self.offset) :]
        compiled = inputs.device.type == "cpu" and not torch.compiler.is_compiling()
        votes = self._compiled_votes(inputs) if compiled else self.traced_votes(inputs)
        members = (logits.softmax(dim=1) + FLOOR).log(), (votes + FLOOR).log()
        return members[0] + self.forest_share * (members[1] - members[0]) + self.offset

    def traced_votes(self, inputs: Tensor) -> Tensor:
        """In tensor operations, for accelerators and ONNX."""
        nodes = self.roots.expand(inputs.shape[0], -1)
        for _ in range(MOST_DEPTH):
            over = inputs.gather(1, self.feature[nodes]) > self.threshold[nodes]
            nodes = self.children_of.flatten()[2 * nodes + over.long()]
        return self.votes[nodes].sum(dim=1)

    def _compiled_votes(self, inputs: Tensor) -> Tensor:
        out = torch.zeros(len(inputs), len(self.offset))
        places = (part.numpy().view(np.uint64) for part in (self.roots, self.feature, self.children_of.flatten()))
        numbers = (part.numpy() for part in (self.depths, self.threshold, self.votes, out))
        _descend(inputs.detach().contiguous().numpy(), *places, *numbers)
        return out


@kernel
def _descend(
    inputs: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    children: np.ndarray,
    depths: np.ndarray,
    threshold: np.ndarray,
    votes: np.ndarray,
    out: np.ndarray,
) -> None:
    """Many rows go down a tree abreast, without branching, so that their look-ups overlap."""
    nodes = np.empty(_ROWS_AT_ONCE, np.uint64)
    for start in range(0, len(inputs), _ROWS_AT_ONCE):
        rows, sums = inputs[start : start + _ROWS_AT_ONCE], out[start : start + _ROWS_AT_ONCE]
        for tree in range(len(roots)):
            nodes[:] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(rows)):
                    node = nodes[row]
                    nodes[row] = children[node + node + np.uint64(rows[row, feature[node]] > threshold[node])]
            for row in range(len(rows)):
                for label in range(votes.shape[1]):
                    sums[row, label] += votes[nodes[row], label]
