//! Graph geodesics (Chen et al., 2019): shortest paths over short straight edges. Unlike a spline that
//! is bent from the straight line, they find the way around what lies between far-apart points.

use super::Index;
use super::curve::Curves;
use burn::tensor::{Device, Tensor};
use gelato_base::arrays::Matrix;
use gelato_nn as nn;
use petgraph::algo::{astar, dijkstra};
use petgraph::graph::{NodeIndex, UnGraph};

/// An edge is measured in this many pieces, so that it cannot step over a thin ridge.
const PIECES: usize = 4;

pub struct Roadmap {
    points: Matrix,
    graph: UnGraph<(), f32>,
}

impl Roadmap {
    /// Joins each point to its `k` nearest, by an edge as long as its image under `map`.
    pub fn new(
        points: Matrix,
        k: usize,
        map: &(dyn Fn(Tensor<2>) -> Tensor<2> + Sync),
        device: &Device,
    ) -> Self {
        let found = Index::exact(&points).search(&points, k + 1);
        let pairs = (0..)
            .zip(found)
            .flat_map(|(a, near)| near.into_iter().map(move |b| [b.row.min(a), b.row.max(a)]));
        let mut edges: Vec<[u32; 2]> = pairs.filter(|[a, b]| a != b).collect();
        edges.sort_unstable();
        edges.dedup();
        let lengths = nn::map_rows(edges.len(), 1, |shard| {
            let end = |i: usize| {
                nn::tensor(&points.select(edges[shard.clone()].iter().map(|edge| edge[i] as usize)), device)
            };
            Curves::straight(end(0), end(1)).lengths(map, PIECES)
        });
        let graph =
            UnGraph::from_edges(edges.iter().zip(lengths.values()).map(|(&[a, b], &length)| (a, b, length)));
        Self { points, graph }
    }

    /// The distance from one point to each. It is infinite where no path leads.
    pub fn distances(&self, from: usize) -> Vec<f32> {
        let found = dijkstra(&self.graph, NodeIndex::new(from), None, |edge| *edge.weight());
        self.graph.node_indices().map(|node| found.get(&node).copied().unwrap_or(f32::INFINITY)).collect()
    }

    /// The points along the shortest path, from which the solver can go on.
    pub fn path(&self, from: usize, to: usize) -> Option<Matrix> {
        let arrived = |node: NodeIndex| node.index() == to;
        let (_, nodes) = astar(&self.graph, NodeIndex::new(from), arrived, |edge| *edge.weight(), |_| 0.0)?;
        Some(self.points.select(nodes.into_iter().map(NodeIndex::index)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::Solver;

    /// A plane with a steep round hill of radius about 1 at the origin.
    fn hill(x: Tensor<2>) -> Tensor<2> {
        let height = nn::tanh((x.clone().square().sum_dim(1) - 1.0) * -8.0) * 3.0;
        Tensor::cat(vec![x, height], 1)
    }

    #[test]
    fn it_goes_around_a_hill_that_the_straight_line_is_stuck_on() {
        let device = gelato_nn::test_device();
        let lattice =
            Matrix::from_rows(2, (0..41 * 41).map(|i| [i % 41, i / 41].map(|i| i as f32 / 10.0 - 2.0)));
        let (from, to) = (20 * 41, 20 * 41 + 40);
        let ends = nn::tensor(&lattice.select([from, to]), &device);
        let roadmap = Roadmap::new(lattice, 20, &hill, &device);
        let length = |start| {
            nn::scalar(Solver::default().solve(&hill, &Curves::through(start)).curves.lengths(&hill, 200))
        };
        // Two tangents and an arc, around the hill's foot.
        let around =
            |radius: f32| 2.0 * (4.0 - radius * radius).sqrt() + 2.0 * radius * (radius / 2.0).asin();
        let (by_graph, refined) =
            (roadmap.distances(from)[to], length(nn::tensor(&roadmap.path(from, to).unwrap(), &device)));
        assert!(
            around(1.0) < refined && refined < by_graph && by_graph < around(1.3),
            "{refined} and {by_graph}"
        );
        assert!(length(ends) > 12.0);
    }
}
