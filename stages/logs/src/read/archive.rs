//! A file of named numeric arrays, whatever its format.

use super::number::NumberType;
use crate::{Frame, Spec, limits};
use anyhow::{Context, Result, ensure};
use gelato_base::arrays::Matrix;
use gelato_base::memory;

/// About this many numbers are decoded at a time, so that reading needs little memory of its own.
pub const BLOCK: usize = 1 << 20;

/// Receives an array in order, some whole rows at a time.
pub type Sink<'a> = &'a mut dyn FnMut(&[f64]) -> Result<()>;

/// What an array's header says.
pub struct Header {
    pub shape: Vec<usize>,
    pub number: NumberType,
}

impl Header {
    /// Refuses a shape that needs more than `room` bytes, the most that the file could hold.
    pub fn new(name: &str, shape: &[u64], number: NumberType, room: u64) -> Result<Self> {
        let claimed = shape.iter().fold(number.size as u64, |bytes, &size| bytes.saturating_mul(size));
        ensure!(claimed <= room, "`{name}` claims the shape {shape:?}, which is more than the file holds");
        Ok(Self { shape: shape.iter().map(|&size| size as usize).collect(), number })
    }
}

/// The names that are `prefix` and a number, in the numbers' order.
pub fn numbered<'a>(names: &'a [String], prefix: &str) -> Vec<(usize, &'a str)> {
    let mut found: Vec<_> =
        names.iter().filter_map(|name| Some((name.strip_prefix(prefix)?.parse().ok()?, &name[..]))).collect();
    found.sort_unstable();
    found
}

pub trait Archive {
    /// The names of the arrays and groups at the top.
    fn names(&self) -> &[String];
    fn header(&self, name: &str) -> Result<Header>;
    fn stream(&self, name: &str, sink: Sink) -> Result<()>;

    /// Fails if room was reserved for rows that were never written, as a logger that crashed leaves.
    fn check_written(&self, _name: &str) -> Result<()> {
        Ok(())
    }

    /// The first of `names` that is there, in any letter case.
    fn find(&self, names: &[&str]) -> Option<&str> {
        names
            .iter()
            .find_map(|wanted| self.names().iter().find(|name| name.eq_ignore_ascii_case(wanted)))
            .map(String::as_str)
    }

    /// The image in each row of an array of three or more dimensions, and whether its channels come last.
    fn frame(&self, name: &str) -> Result<Option<(Frame, bool)>> {
        let shape = self.header(name)?.shape;
        let frame = (shape.len() > 2).then(|| Frame::of_shape(&shape[1..])).transpose();
        frame.with_context(|| {
            format!("`{name}` has shape {shape:?}, but should have one row or one frame for each step")
        })
    }

    /// The length of an array's first axis, and the numbers under each of its places. A scalar has one of each.
    fn extent(&self, name: &str) -> Result<(usize, usize)> {
        let shape = self.header(name)?.shape;
        let (rows, cols) = (shape.first().copied().unwrap_or(1), shape.iter().skip(1).product());
        ensure!(cols > 0, "`{name}` has shape {shape:?}, but should have one row for each step");
        limits::check_cells(rows, cols).with_context(|| format!("`{name}` is too large"))?;
        Ok((rows, cols))
    }

    /// An array's rows and columns. A list is one column, a scalar one row of it, and a frame one row.
    fn size(&self, name: &str) -> Result<(usize, usize)> {
        let (frame, (rows, cols)) = (self.frame(name)?, self.extent(name)?);
        if frame.is_none() {
            limits::check_size(rows, cols).with_context(|| format!("`{name}` is too large"))?;
        }
        Ok((rows, cols))
    }

    /// One column of integers is a choice among discrete actions.
    fn spec(&self, observations: &str, actions: &str) -> Result<Spec> {
        let Header { shape, number } = self.header(actions)?;
        ensure!(shape.len() <= 2, "`{actions}` has shape {shape:?}, but should have one row for each step");
        let ((_, obs_dim), (_, action_dim)) = (self.size(observations)?, self.size(actions)?);
        let discrete = action_dim == 1 && number.is_integer();
        let spec = if discrete {
            Spec::discrete(obs_dim, None)
        } else {
            Spec::continuous(obs_dim, action_dim, None)
        };
        Ok(spec.seeing(self.frame(observations)?.map(|(frame, _)| frame)))
    }

    /// Hands over an array's rows, after checking that every number is usable.
    fn each_row(&self, name: &str, visit: &mut dyn FnMut(usize, &[f32])) -> Result<()> {
        let (rows, cols) = self.size(name)?;
        let interleaved = self.frame(name)?.filter(|&(_, channels_last)| channels_last);
        let (mut row, mut narrowed) = (0, vec![0.0; cols]);
        self.stream(name, &mut |block| {
            for values in block.chunks_exact(cols) {
                for (col, &value) in values.iter().enumerate() {
                    narrowed[interleaved.map_or(col, |(frame, _)| frame.place(col))] =
                        limits::check_value(value)
                            .with_context(|| format!("`{name}`, row {row}, column {col}"))?;
                }
                visit(row, &narrowed);
                row += 1;
            }
            Ok(())
        })?;
        ensure!(row == rows, "`{name}` claims {rows} rows, but holds {row}");
        Ok(())
    }

    fn matrix(&self, name: &str) -> Result<Matrix> {
        let (rows, cols) = self.size(name)?;
        memory::check(memory::NUMBER * (rows * cols) as f64, &format!("`{name}`"), "use a part of the data")?;
        let mut values = Vec::with_capacity(rows * cols);
        self.each_row(name, &mut |_, row| values.extend_from_slice(row))?;
        Ok(Matrix::new(values, cols))
    }

    fn column(&self, name: &str) -> Result<Vec<f32>> {
        let (_, cols) = self.size(name)?;
        ensure!(cols == 1, "`{name}` has {cols} columns, but should have one");
        let mut values = Vec::new();
        self.each_row(name, &mut |_, row| values.push(row[0]))?;
        Ok(values)
    }

    fn flags(&self, name: &str) -> Result<Vec<bool>> {
        let flag = |(row, value): (usize, f32)| {
            ensure!(
                value == 0.0 || value == 1.0,
                "`{name}`, row {row}: {value} is not a flag, which is 0 or 1"
            );
            Ok(value == 1.0)
        };
        self.column(name)?.into_iter().enumerate().map(flag).collect()
    }
}
