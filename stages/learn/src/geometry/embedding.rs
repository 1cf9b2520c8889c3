//! Every logged step as a point `e = E(μ_E(s), a)`.

use crate::model::{Dynamics, LatentModel};
use anyhow::{Result, ensure};
use burn::tensor::Device;
use gelato_base::arrays::{Arrays, ArraysWriter, Buffer, Matrix};
use gelato_control::Dataset;
use gelato_nn as nn;

pub struct Embedding {
    /// The points that are searched.
    pub codes: Matrix,
    /// The dataset's row of each.
    pub rows: Buffer<u32>,
    /// Held-out steps. They are not searched, so they show how far unseen data lies from the rest.
    pub held_out: Matrix,
}

impl Embedding {
    pub fn new(model: &LatentModel, data: &Dataset, device: &Device) -> Result<Self> {
        let embed = |rows: &[u32]| {
            nn::map_rows(rows.len(), model.code_dim(), |shard| {
                let rows: Vec<usize> = rows[shard].iter().map(|&row| row as usize).collect();
                model.embed(
                    model.start(nn::tensor(&data.states(&rows), device)),
                    nn::tensor(&data.actions(&rows), device),
                )
            })
        };
        let rows = data.rows(|row| !data.is_held_out(row));
        let (codes, held_out) = (embed(&rows), embed(&data.rows(|row| data.is_held_out(row))));
        ensure!(
            codes.values().iter().chain(held_out.values()).all(|x| x.is_finite()),
            "the model maps a logged step to a code that is not finite"
        );
        Ok(Self { codes, rows: rows.into(), held_out })
    }

    /// At most `count` held-out codes, evenly spread.
    pub fn held_out_sample(&self, count: usize) -> Matrix {
        let total = self.held_out.rows();
        self.held_out.select((0..count.min(total)).map(|i| i * total / count.min(total)))
    }

    pub fn arrays(&self) -> ArraysWriter<'_> {
        let mut out = ArraysWriter::default();
        out.matrix("codes", &self.codes).slice("rows", &self.rows).matrix("held_out", &self.held_out);
        out
    }

    pub fn read(arrays: &Arrays) -> Result<Self> {
        Ok(Self {
            codes: arrays.matrix("codes")?,
            rows: arrays.buffer("rows")?,
            held_out: arrays.matrix("held_out")?,
        })
    }
}
