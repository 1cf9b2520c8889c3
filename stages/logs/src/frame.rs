//! Observations that are images.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

/// The shape of an image. It is stored as one row, channel by channel and then line by line.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub channels: usize,
    pub height: usize,
    pub width: usize,
}

impl Frame {
    pub const SIDES: RangeInclusive<usize> = 8..=128;
    const CHANNELS: RangeInclusive<usize> = 1..=4;

    /// The frame that one step of an array holds, and whether its channels come last. No side is as
    /// short as the channels are few, so the order is never in doubt.
    pub fn of_shape(shape: &[usize]) -> Result<(Self, bool)> {
        let ([channels, height, width], last) = match *shape {
            [height, width] => ([1, height, width], false),
            [channels, height, width] if Self::CHANNELS.contains(&channels) => {
                ([channels, height, width], false)
            }
            [height, width, channels] if Self::CHANNELS.contains(&channels) => {
                ([channels, height, width], true)
            }
            _ => bail!("a frame has a height, a width, and at most {} channels", Self::CHANNELS.end()),
        };
        ensure!(
            Self::SIDES.contains(&height) && Self::SIDES.contains(&width),
            "a frame's sides are from {} to {} pixels",
            Self::SIDES.start(),
            Self::SIDES.end()
        );
        Ok((Self { channels, height, width }, last))
    }

    pub fn shape(self) -> [usize; 3] {
        [self.channels, self.height, self.width]
    }

    pub fn size(self) -> usize {
        self.shape().iter().product()
    }

    /// Where the `i`th number of a frame whose channels come last belongs.
    pub fn place(self, i: usize) -> usize {
        i % self.channels * self.height * self.width + i / self.channels
    }
}

impl std::fmt::Display for Frame {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "frames of {} × {} × {}", self.height, self.width, self.channels)
    }
}
