"""A penalty of one's own: the distance to the nearest logged step. It needs `pip install scipy`."""

import numpy as np
from scipy.spatial import KDTree

from gelato.stage import job, serve_penalty

data = job().transitions()
logged = np.hstack([data["observations"], data["actions"]])
scale = logged.std(axis=0)
tree = KDTree(logged / scale)
serve_penalty(lambda observations, actions, _: 3 * tree.query(np.hstack([observations, actions]) / scale)[0])
