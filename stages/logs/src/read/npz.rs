//! NumPy's `.npz` files as archives of numbers.

use super::archive::{Archive, BLOCK, Header, Sink};
use super::number::{Class, NumberType};
use crate::limits;
use anyhow::{Context, Result, anyhow};
use gelato_base::error::hinted;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use std::cell::RefCell;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use zip::ZipArchive;

pub struct Npz {
    zip: RefCell<ZipArchive<File>>,
    size: u64,
    names: Vec<String>,
}

impl Npz {
    pub fn open(path: &Path) -> Result<Self> {
        let mut zip = ZipArchive::new(File::open(path)?).map_err(|error| {
            anyhow!(hinted(format!("{error}"), "it is not a whole NPZ file; copy or save it again"))
        })?;
        let mut names = Vec::new();
        for i in 0..zip.len() {
            names.extend(zip.by_index_raw(i)?.name()?.strip_suffix(".npy").map(str::to_owned));
        }
        Ok(Self { zip: RefCell::new(zip), size: std::fs::metadata(path)?.len(), names })
    }

    /// Hands over an array's header, whether it is in Fortran order, and its bytes.
    fn with_array<T>(
        &self,
        name: &str,
        read: impl FnOnce(Header, bool, &mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let mut zip = self.zip.borrow_mut();
        let mut member =
            zip.by_name(&format!("{name}.npy")).with_context(|| format!("cannot open the array `{name}`"))?;
        let room = member.size().min(self.size.saturating_mul(limits::MAX_COMPRESSION));
        let header = NpyHeader::from_reader(&mut member).with_context(|| format!("`{name}` is damaged"))?;
        let number = number_type(&header.dtype()).with_context(|| {
            hinted(format!("`{name}` does not hold plain numbers"), "save it as an array of floats")
        })?;
        read(Header::new(name, header.shape(), number, room)?, header.order() == Order::Fortran, &mut member)
    }
}

fn number_type(dtype: &DType) -> Option<NumberType> {
    let DType::Plain(plain) = dtype else { return None };
    let class = match plain.type_char() {
        TypeChar::Float => Class::Float,
        TypeChar::Int => Class::Signed,
        TypeChar::Uint => Class::Unsigned,
        TypeChar::Bool => Class::Bool,
        _ => return None,
    };
    NumberType::new(class, plain.num_bytes()?, plain.endianness() == Endianness::Big)
}

impl Archive for Npz {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn header(&self, name: &str) -> Result<Header> {
        self.with_array(name, |header, _, _| Ok(header))
    }

    fn stream(&self, name: &str, sink: Sink) -> Result<()> {
        let (rows, cols) = self.extent(name)?;
        self.with_array(name, |Header { number, shape }, fortran, bytes| {
            // Where a row's `col`th number lies when the first axis runs fastest.
            let reversed = |col: usize| {
                shape
                    .iter()
                    .skip(1)
                    .rfold((0, col), |(at, rest), size| (at * size + rest % size, rest / size))
                    .0
            };
            let mut take = |count: usize| {
                let mut block = Vec::new();
                bytes
                    .take((count * number.size) as u64)
                    .read_to_end(&mut block)
                    .with_context(|| format!("`{name}` is damaged"))?;
                anyhow::ensure!(block.len() == count * number.size, "`{name}` is cut off");
                Ok(block)
            };
            // In Fortran order no row is whole until the last column has been read.
            let whole = if fortran { take(rows * cols)? } else { Vec::new() };
            let stride = (BLOCK / cols).max(1);
            for block in (0..rows).step_by(stride).map(|start| start..(start + stride).min(rows)) {
                let raw = if fortran {
                    let places = block
                        .flat_map(|row| (0..cols).map(move |col| (reversed(col) * rows + row) * number.size));
                    places.flat_map(|at| &whole[at..at + number.size]).copied().collect()
                } else {
                    take(block.len() * cols)?
                };
                sink(&number.decode(&raw).collect::<Vec<_>>())?;
            }
            // The checksum is compared only once the end has been seen.
            bytes.read(&mut [0]).map(drop).with_context(|| format!("`{name}` is damaged"))
        })
    }
}
