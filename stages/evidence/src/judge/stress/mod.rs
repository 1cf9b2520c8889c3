//! What becomes of a controller where the plant is not as it was logged.

mod identified;
mod networks;

use super::Change;

const GAINS: [(Change, f32); 2] = [(Change::Weaker, 0.8), (Change::Stronger, 1.2)];
/// A sensor's offset, in its standard deviations.
const OFFSET: f32 = 0.1;
