//! Safetensors files: named arrays, and one JSON description under the metadata key `gelato`.

use super::Matrix;
use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use safetensors::tensor::{Metadata, View};
use safetensors::{Dtype, SafeTensors};
use serde::{Serialize, de::DeserializeOwned};
use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{BufReader, Read};
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

// A single key, because safetensors writes several in an order that changes from run to run.
const DESCRIPTION: &str = "gelato";

type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// A type that arrays are stored in.
pub trait Element: Pod {
    const DTYPE: Dtype;
}

impl Element for f32 {
    const DTYPE: Dtype = Dtype::F32;
}

impl Element for u32 {
    const DTYPE: Dtype = Dtype::U32;
}

impl Element for u8 {
    const DTYPE: Dtype = Dtype::U8;
}

/// A slice that is owned, or lies in a file until it is first changed.
#[derive(Clone)]
pub enum Buffer<T> {
    Owned(Vec<T>),
    Mapped(Bytes, Range<usize>),
}

impl<T: Pod> Buffer<T> {
    pub fn to_mut(&mut self) -> &mut Vec<T> {
        match self {
            Self::Owned(values) => values,
            Self::Mapped(..) => {
                *self = Self::Owned(self.to_vec());
                self.to_mut()
            }
        }
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Owned(values) => values,
            Self::Mapped(bytes, range) => bytemuck::cast_slice(&(**bytes).as_ref()[range.clone()]),
        }
    }
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(values: Vec<T>) -> Self {
        Self::Owned(values)
    }
}

impl<T: Pod + PartialEq> PartialEq for Buffer<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Pod + std::fmt::Debug> std::fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (**self).fmt(f)
    }
}

/// A safetensors file, open for reading.
pub struct Arrays {
    bytes: Bytes,
    start: usize,
    header: Metadata,
}

impl Arrays {
    /// Maps a file of the cache.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            // SAFETY: the cache replaces files by renaming and never writes to a published one.
            Self::from_bytes(unsafe { memmap2::Mmap::map(&std::fs::File::open(path)?)? })
        };
        open().with_context(|| format!("cannot read `{}`", path.display()))
    }

    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        let (length, header) =
            SafeTensors::read_metadata(bytes.as_ref()).context("not a whole safetensors file")?;
        Ok(Self { bytes: Arc::new(bytes), start: 8 + length, header })
    }

    pub fn description<T: DeserializeOwned>(&self) -> Result<T> {
        let text = self.header.metadata().as_ref().and_then(|map| map.get(DESCRIPTION));
        Ok(serde_json::from_str(text.context("the file has no description")?)?)
    }

    pub fn is_described(&self) -> bool {
        self.header.metadata().as_ref().is_some_and(|map| map.contains_key(DESCRIPTION))
    }

    pub fn contains(&self, name: &str) -> bool {
        self.header.info(name).is_some()
    }

    pub fn buffer<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        let info = self.header.info(name).with_context(|| format!("there is no array `{name}`"))?;
        ensure!(info.dtype == T::DTYPE, "`{name}` holds {}, not {}", info.dtype, T::DTYPE);
        let range = self.start + info.data_offsets.0..self.start + info.data_offsets.1;
        let bytes = &(*self.bytes).as_ref()[range.clone()];
        Ok(match bytemuck::try_cast_slice::<u8, T>(bytes) {
            Ok(_) => Buffer::Mapped(self.bytes.clone(), range),
            Err(_) => Buffer::Owned(bytemuck::pod_collect_to_vec(bytes)),
        })
    }

    /// Reads an array of two dimensions, or one of a single dimension as a row.
    pub fn matrix(&self, name: &str) -> Result<Matrix> {
        let values = self.buffer(name)?;
        match self.header.info(name).map(|info| &info.shape[..]) {
            Some(&[cols] | &[_, cols]) if cols > 0 => Ok(Matrix::new(values, cols)),
            _ => anyhow::bail!("`{name}` is not a table of numbers"),
        }
    }
}

/// The description in a file's header. The arrays are neither read nor checked.
pub fn read_description<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let mut file = std::fs::File::open(path)?;
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let header: serde_json::Value =
        serde_json::from_reader(BufReader::new(file.take(u64::from_le_bytes(length))))?;
    Ok(serde_json::from_str(
        header["__metadata__"][DESCRIPTION].as_str().context("the file has no description")?,
    )?)
}

struct Array<'a> {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Cow<'a, [u8]>,
}

impl View for Array<'_> {
    fn dtype(&self) -> Dtype {
        self.dtype
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn data(&self) -> Cow<'_, [u8]> {
        Cow::Borrowed(&self.bytes)
    }

    fn data_len(&self) -> usize {
        self.bytes.len()
    }
}

/// The contents of a safetensors file, gathered for writing. Large arrays are borrowed.
#[derive(Default)]
pub struct ArraysWriter<'a> {
    arrays: Vec<(String, Array<'a>)>,
    description: Option<HashMap<String, String>>,
}

impl<'a> ArraysWriter<'a> {
    pub fn describe(&mut self, description: &impl Serialize) -> &mut Self {
        let text = serde_json::to_string(description).expect("descriptions are plain data");
        self.description = Some(HashMap::from([(DESCRIPTION.to_owned(), text)]));
        self
    }

    pub fn slice<T: Element>(&mut self, name: &str, values: &'a [T]) -> &mut Self {
        self.add::<T>(name, vec![values.len()], bytemuck::cast_slice(values).into())
    }

    pub fn matrix(&mut self, name: &str, matrix: &'a Matrix) -> &mut Self {
        self.add::<f32>(
            name,
            vec![matrix.rows(), matrix.cols()],
            bytemuck::cast_slice(matrix.values()).into(),
        )
    }

    pub fn copy<T: Element>(&mut self, name: &str, shape: &[usize], values: &[T]) -> &mut Self {
        self.add::<T>(name, shape.to_vec(), bytemuck::cast_slice(values).to_vec().into())
    }

    fn add<T: Element>(&mut self, name: &str, shape: Vec<usize>, bytes: Cow<'a, [u8]>) -> &mut Self {
        self.arrays.push((name.to_owned(), Array { dtype: T::DTYPE, shape, bytes }));
        self
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        Ok(safetensors::serialize(self.arrays, self.description)?)
    }

    pub fn write(self, path: &Path) -> Result<()> {
        let write = || {
            // The library makes its file private. A cache may be shared, so it gets the usual mode.
            let usual = std::fs::File::create(path)?.metadata()?.permissions();
            safetensors::serialize_to_file(self.arrays, self.description, path)?;
            anyhow::Ok(std::fs::set_permissions(path, usual)?)
        };
        write().with_context(|| format!("cannot write `{}`", path.display()))
    }
}
