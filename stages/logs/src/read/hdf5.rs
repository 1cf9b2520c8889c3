//! HDF5 files as archives of numbers.

use super::archive::{Archive, BLOCK, Header, Sink};
use super::number::{Class, NumberType};
use crate::limits;
use anyhow::{Context, Result, anyhow, ensure};
use gelato_base::error::hinted;
use hdf5_reader::error::Error;
use hdf5_reader::group::Group;
use hdf5_reader::{
    ByteOrder, Dataset, Datatype, FilterRegistry, H5Type, Hdf5File, OpenOptions, SliceInfo, SliceInfoElem,
};
use std::path::Path;
use std::rc::Rc;

/// The number that h5py registered for its LZF filter.
const LZF: u16 = 32000;

/// One group of a file.
pub struct Hdf5 {
    file: Rc<Hdf5File>,
    group: Group,
    names: Vec<String>,
}

impl Hdf5 {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let size = std::fs::metadata(path)?.len();
            let options =
                OpenOptions::default().with_chunk_cache_bytes(1 << 20).with_filter_registry(filters());
            let file = Hdf5File::open_with_options(path, options)?;
            let claimed = file.superblock().eof_address;
            ensure!(claimed <= size, "the file is cut off: it has {size} of its {claimed} bytes");
            Self::at(file.root_group()?, Rc::new(file))
        };
        open().map_err(|error| {
            anyhow!(hinted(format!("{error}"), "it is not a whole HDF5 file; copy or download it again"))
        })
    }

    fn at(group: Group, file: Rc<Hdf5File>) -> Result<Self> {
        let (groups, arrays) = group.member_names()?;
        Ok(Self { file, group, names: [groups, arrays].concat() })
    }

    pub fn group(&self, name: &str) -> Result<Self> {
        Self::at(self.group.group(name)?, self.file.clone())
    }

    /// An attribute of the group, as text or as a number.
    pub fn attribute(&self, name: &str) -> Option<serde_json::Value> {
        let attribute = self.group.attribute(name).ok()?;
        attribute.read_string().map(Into::into).or_else(|_| attribute.read_as_f64().map(Into::into)).ok()
    }

    fn array(&self, name: &str) -> Result<Dataset> {
        let (groups, last) = name.rsplit_once('/').unwrap_or(("", name));
        let mut groups = groups.split('/').filter(|group| !group.is_empty());
        let array = match groups.next() {
            Some(first) => self
                .group
                .group(first)
                .and_then(|first| groups.try_fold(first, |outer, name| outer.group(name))?.dataset(last)),
            None => self.group.dataset(last),
        };
        array.with_context(|| format!("cannot open the array `{name}`"))
    }
}

fn filters() -> FilterRegistry {
    let mut filters = FilterRegistry::new();
    filters.register(
        LZF,
        Box::new(|filter, bytes, _| {
            // h5py records a chunk's size third among the filter's values. LZF shrinks nothing 100-fold.
            let size = filter
                .client_data
                .get(2)
                .map_or(usize::MAX, |&size| size as usize + 8)
                .min(100 * bytes.len());
            lzf::decompress(bytes, size).map_err(|error| Error::InvalidData(format!("LZF: {error}")))
        }),
    );
    filters
}

impl Archive for Hdf5 {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn header(&self, name: &str) -> Result<Header> {
        let array = self.array(name)?;
        let number = number_type(array.dtype()).with_context(|| format!("`{name}` does not hold numbers"))?;
        let room = self.file.storage().len().saturating_mul(if array.chunks().is_some() {
            limits::MAX_COMPRESSION
        } else {
            1
        });
        Header::new(name, array.shape(), number, room)
    }

    fn check_written(&self, name: &str) -> Result<()> {
        let (array, (rows, _)) = (self.array(name)?, self.extent(name)?);
        let Some(chunk) = array.chunks().filter(|_| rows > 0 && array.ndim() > 0) else { return Ok(()) };
        // Chunks that were never written read as zeros. Counting chunks decompresses them all, so
        // it is done only when the last row gives cause.
        let mut last = SliceInfo::all(array.ndim());
        last.selections[0] = SliceInfoElem::Index(rows as u64 - 1);
        if array.read_slice::<Number>(&last)?.iter().all(|number| number.0 == 0.0) {
            let needed: u64 = array
                .shape()
                .iter()
                .zip(chunk)
                .map(|(size, chunk)| size.div_ceil(chunk.max(1).into()))
                .product();
            let held = array.iter_chunks()?.count() as u64;
            ensure!(
                held >= needed,
                hinted(
                    format!(
                        "`{name}` claims {rows} rows, but only {held} of its {needed} chunks were written"
                    ),
                    "cut the arrays to the rows that were logged"
                )
            );
        }
        Ok(())
    }

    fn stream(&self, name: &str, sink: Sink) -> Result<()> {
        let (array, (rows, cols)) = (self.array(name)?, self.extent(name)?);
        let damaged = || format!("`{name}` is damaged");
        if rows * cols <= BLOCK {
            return sink(
                &array
                    .read_array_uncached::<Number>()
                    .with_context(damaged)?
                    .iter()
                    .map(|number| number.0)
                    .collect::<Vec<_>>(),
            );
        }
        // Whole chunks, so that none is decompressed twice.
        let chunk = array.chunks().and_then(|chunk| chunk.first().copied()).unwrap_or(1).max(1) as usize;
        let stride = (BLOCK / cols).max(1).next_multiple_of(chunk);
        for start in (0..rows).step_by(stride) {
            let mut slice = SliceInfo::all(array.ndim());
            slice.selections[0] =
                SliceInfoElem::Slice { start: start as u64, end: (start + stride).min(rows) as u64, step: 1 };
            let (block, _) =
                array.read_slice::<Number>(&slice).with_context(damaged)?.into_raw_vec_and_offset();
            sink(&block.into_iter().map(|number| number.0).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

/// h5py stores booleans as an enumeration.
fn number_type(dtype: &Datatype) -> Option<NumberType> {
    let (class, size, order) = match *dtype {
        Datatype::FloatingPoint { size, byte_order } => (Class::Float, size, byte_order),
        Datatype::FixedPoint { size, signed, byte_order } => {
            (if signed { Class::Signed } else { Class::Unsigned }, size, byte_order)
        }
        Datatype::Enum { ref base, .. } => return number_type(base),
        _ => return None,
    };
    NumberType::new(class, size.into(), order == ByteOrder::BigEndian)
}

/// Lets the library hand over a number of any stored type.
#[derive(Clone)]
struct Number(f64);

impl H5Type for Number {
    fn hdf5_type() -> Datatype {
        f64::hdf5_type()
    }

    fn element_size(dtype: &Datatype) -> usize {
        number_type(dtype).map_or(1, |number| number.size)
    }

    fn from_bytes(bytes: &[u8], dtype: &Datatype) -> Result<Self, Error> {
        let value = number_type(dtype).and_then(|number| number.decode(bytes).next());
        value.map(Self).ok_or_else(|| Error::InvalidData("not a number".into()))
    }

    fn decode_vec(raw: &[u8], dtype: &Datatype, count: usize) -> Option<Result<Vec<Self>, Error>> {
        Some(Ok(number_type(dtype)?.decode(raw).take(count).map(Self).collect()))
    }
}
