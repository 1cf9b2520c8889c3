//! HDF5 files as archives of numbers.

use super::archive::{Archive, Header, Sink};
use anyhow::{Context, Result, anyhow, ensure};
use hdf5_reader::error::Error;
use hdf5_reader::{ByteOrder, Dataset, Datatype, H5Type, Hdf5File, OpenOptions, SliceInfo, SliceInfoElem};
use std::path::Path;

/// About this many numbers are decoded at a time, so that reading needs little memory of its own.
const BLOCK: usize = 1 << 20;

pub struct Hdf5 {
    file: Hdf5File,
    names: Vec<String>,
}

impl Hdf5 {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let size = std::fs::metadata(path)?.len();
            ensure!(size > 0, "the file is empty");
            let file =
                Hdf5File::open_with_options(path, OpenOptions::default().with_chunk_cache_bytes(1 << 20))?;
            let claimed = file.superblock().eof_address;
            ensure!(claimed <= size, "the file is cut off: it has {size} of its {claimed} bytes");
            let (groups, arrays) = file.root_group()?.member_names()?;
            Ok(Self { file, names: [groups, arrays].concat() })
        };
        open()
            .map_err(|error| anyhow!("{error}\nhint: it is not a whole HDF5 file; copy or download it again"))
    }

    fn array(&self, name: &str) -> Result<Dataset> {
        self.file.dataset(name).with_context(|| format!("cannot open the array `{name}`"))
    }
}

impl Archive for Hdf5 {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn header(&self, name: &str) -> Result<Header> {
        let array = self.array(name)?;
        ensure!(decoder(array.dtype()).is_some(), "`{name}` does not hold numbers");
        Ok(Header { shape: array.shape().iter().map(|&size| size as usize).collect() })
    }

    fn stream(&self, name: &str, sink: Sink) -> Result<()> {
        let (array, (rows, cols)) = (self.array(name)?, self.size(name)?);
        // Whole chunks, so that none is decompressed twice.
        let chunk = array.chunks().and_then(|chunk| chunk.first().copied()).unwrap_or(1).max(1) as usize;
        let stride = (BLOCK / cols).max(1).next_multiple_of(chunk);
        for start in (0..rows).step_by(stride) {
            let mut slice = SliceInfo::all(array.ndim());
            slice.selections[0] =
                SliceInfoElem::Slice { start: start as u64, end: (start + stride).min(rows) as u64, step: 1 };
            let block = array.read_slice::<Number>(&slice).with_context(|| format!("`{name}` is damaged"))?;
            sink(&block.into_iter().map(|Number(value)| value).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

/// A number of any stored type. h5py stores booleans as an enumeration.
#[derive(Clone)]
struct Number(f64);

/// The size of a stored number, its byte order, and how its bits become a value.
type Decoder = (usize, ByteOrder, fn(u64) -> f64);

fn decoder(dtype: &Datatype) -> Option<Decoder> {
    let (size, order, convert): (_, _, fn(u64) -> f64) = match *dtype {
        Datatype::FloatingPoint { size: 4, byte_order } => {
            (4, byte_order, |bits| f32::from_bits(bits as u32).into())
        }
        Datatype::FloatingPoint { size: 8, byte_order } => (8, byte_order, f64::from_bits),
        Datatype::FixedPoint { size: size @ 1..=8, signed: false, byte_order } => {
            (size, byte_order, |bits| bits as f64)
        }
        Datatype::FixedPoint { size: 1, byte_order, .. } => (1, byte_order, |bits| (bits as i8).into()),
        Datatype::FixedPoint { size: 2, byte_order, .. } => (2, byte_order, |bits| (bits as i16).into()),
        Datatype::FixedPoint { size: 4, byte_order, .. } => (4, byte_order, |bits| (bits as i32).into()),
        Datatype::FixedPoint { size: 8, byte_order, .. } => (8, byte_order, |bits| bits as i64 as f64),
        Datatype::Enum { ref base, .. } => return decoder(base),
        _ => return None,
    };
    Some((size.into(), order, convert))
}

fn decode(bytes: &[u8], (_, order, convert): Decoder) -> Number {
    let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
    Number(convert(if order == ByteOrder::BigEndian {
        bytes.iter().fold(0, append)
    } else {
        bytes.iter().rfold(0, append)
    }))
}

impl H5Type for Number {
    fn hdf5_type() -> Datatype {
        f64::hdf5_type()
    }

    fn element_size(dtype: &Datatype) -> usize {
        decoder(dtype).map_or(1, |(size, ..)| size)
    }

    fn from_bytes(bytes: &[u8], dtype: &Datatype) -> Result<Self, Error> {
        decoder(dtype)
            .map(|decoder| decode(bytes, decoder))
            .ok_or_else(|| Error::InvalidData("not a number".into()))
    }

    fn decode_vec(raw: &[u8], dtype: &Datatype, count: usize) -> Option<Result<Vec<Self>, Error>> {
        let decoder = decoder(dtype)?;
        Some(Ok(raw.chunks_exact(decoder.0).take(count).map(|bytes| decode(bytes, decoder)).collect()))
    }
}
