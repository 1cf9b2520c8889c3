//! The grid world of the paper's Section 6.1: four rooms joined by doors, each with a block inside.

use super::episode::{Episode, Ground, Step};
use gelato_base::sampling::{Seed, Stream};
use gelato_logs::Ending;
use petgraph::graph::{NodeIndex, UnGraph};

pub const SIZE: usize = 15;
pub const STEP_LIMIT: usize = 10;
/// Up, down, left and right.
pub const MOVES: [(isize, isize); 4] = [(0, 1), (0, -1), (-1, 0), (1, 0)];
const LONGEST_MOVE: usize = 3;

/// A column and a row, counted from the bottom left.
pub type Cell = (usize, usize);

pub fn is_free((x, y): Cell) -> bool {
    // Each room is seven cells wide, and the eighth is a wall.
    let (across, up) = (x % 8, y % 8);
    let wall = (across == 7 && up != 3) || (up == 7 && across != 3);
    let block = (2..=4).contains(&across) && (2..=4).contains(&up);
    x < SIZE && y < SIZE && !wall && !block
}

pub fn free_cells() -> Vec<Cell> {
    (0..SIZE * SIZE).map(|i| (i % SIZE, i / SIZE)).filter(|&cell| is_free(cell)).collect()
}

/// A cell's observation, in `[-1, 1]²`.
pub fn position((x, y): Cell) -> [f32; 2] {
    [x, y].map(|i| 2.0 * i as f32 / (SIZE - 1) as f32 - 1.0)
}

fn beside((x, y): Cell, (dx, dy): (isize, isize)) -> Option<Cell> {
    x.checked_add_signed(dx).zip(y.checked_add_signed(dy)).filter(|&cell| is_free(cell))
}

/// The fewest single steps from a cell to each of [`free_cells`].
pub fn walking_distances(from: Cell) -> Vec<f32> {
    let cells = free_cells();
    let node = |(x, y): Cell| NodeIndex::new(y * SIZE + x);
    let steps =
        cells.iter().flat_map(|&cell| MOVES.map(|by| Some((node(cell), node(beside(cell, by)?))))).flatten();
    let distances =
        petgraph::algo::dijkstra(&UnGraph::<(), ()>::from_edges(steps), node(from), None, |_| 1.0);
    cells.iter().map(|&cell| distances[&node(cell)]).collect()
}

#[derive(Clone)]
pub(super) struct Walk {
    cell: Cell,
    noise: Stream,
}

impl Episode for Walk {
    fn new(seed: u32) -> Self {
        let (cells, mut noise) = (free_cells(), Seed::new(seed.into()).stream("four-rooms", 0));
        Self { cell: cells[noise.below(cells.len())], noise }
    }

    fn observation(&self) -> Vec<f32> {
        position(self.cell).to_vec()
    }

    fn step(&mut self, action: &[f32]) -> Step {
        for _ in 0..=self.noise.below(LONGEST_MOVE) {
            self.cell = beside(self.cell, MOVES[action[0] as usize % MOVES.len()]).unwrap_or(self.cell);
        }
        Step { observation: self.observation(), reward: 0.0, ending: Ending::Continues }
    }

    fn ground(at: [f32; 2]) -> Ground {
        let [x, y] = at.map(|x| ((x + 1.0) / 2.0 * (SIZE - 1) as f32).round());
        match (x.min(y) < 0.0 || x.max(y) >= SIZE as f32, is_free((x as usize, y as usize))) {
            (true, _) => Ground::Outside,
            (false, true) => Ground::Floor,
            (false, false) => Ground::Obstacle,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_goes_one_to_three_cells_and_stops_at_a_wall() {
        let ends = |cell, action| {
            let end = |seed| {
                let mut walk = Walk { cell, ..Walk::new(seed) };
                walk.step(&[action]);
                walk.cell
            };
            (0..40).map(end).collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(ends((0, 0), 3.0), [(1, 0), (2, 0), (3, 0)].into());
        assert_eq!(ends((5, 0), 3.0), [(6, 0)].into());
        assert_eq!(ends((3, 5), 0.0), [(3, 6), (3, 7), (3, 8)].into());
    }

    #[test]
    fn the_way_across_a_wall_leads_through_its_door() {
        let cells = free_cells();
        assert_eq!(cells.len(), 4 * (49 - 9) + 4);
        assert_eq!(walking_distances((6, 0))[cells.iter().position(|&cell| cell == (8, 0)).unwrap()], 8.0);
    }
}
