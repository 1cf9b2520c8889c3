//! `extends`: finding the files that a file, or a value of a sweep, builds on.

use super::document::{Document, Given};
use super::layer::Layer;
use crate::{Error, Place};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// The name and the text of each pipeline that is built in.
type Bundled = &'static [(&'static str, &'static str)];

/// The layers of a file: those that it extends, and then its own.
pub fn read(path: &Path, bundled: Bundled) -> Result<Vec<Layer>, Error> {
    let mut lineage = Lineage { bundled, ..Lineage::default() };
    lineage.add(&Document::open(path)?, path.canonicalize().unwrap_or_default())?;
    Ok(lineage.layers)
}

#[derive(Default)]
struct Lineage {
    bundled: Bundled,
    /// Each file is here once, after all that it extends.
    layers: Vec<Layer>,
    /// The files whose bases are being read.
    open: Vec<PathBuf>,
}

impl Lineage {
    fn add(&mut self, document: &Document, file: PathBuf) -> Result<(), Error> {
        let mut layer = Layer { file: Some(file.clone()), ..Layer::parse(document)? };
        self.open.push(file);
        self.add_bases(&mut layer)?;
        for choice in layer.axes.iter_mut().flat_map(|axis| &mut axis.choices) {
            let mut own = Self { layers: Vec::new(), open: self.open.clone(), bundled: self.bundled };
            own.add_bases(&mut choice.own)?;
            if let Some(axis) = own.layers.iter().flat_map(|base| &base.axes).next() {
                return Err(Error::invalid("a value of a sweep cannot extend a file that has a sweep")
                    .at(&axis.place));
            }
            choice.bases = own.layers;
        }
        self.open.pop();
        self.layers.push(layer);
        Ok(())
    }

    /// Takes `extends` out of a layer, and adds the files that it names.
    fn add_bases(&mut self, layer: &mut Layer) -> Result<(), Error> {
        let Some(at) = layer.top.iter().position(|given| given.name == "extends") else { return Ok(()) };
        let Given { value, place, .. } = layer.top.remove(at);
        for name in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
            let Value::String(name) = name else {
                let message =
                    "`extends` must be the name of a file or of a bundled pipeline, or a list of them";
                return Err(Error::invalid(message).at(&place));
            };
            let (document, file) = find(name, &place, self.bundled)?;
            if self.open.contains(&file) {
                return Err(Error::invalid(format!("`{name}` extends itself, in a cycle")).at(&place));
            }
            if self.layers.iter().all(|known| known.file.as_ref() != Some(&file)) {
                self.add(&document, file)?;
            }
        }
        Ok(())
    }
}

fn find(name: &str, place: &Place, bundled: Bundled) -> Result<(Document, PathBuf), Error> {
    let path = place.folder.join(name);
    match (bundled.iter().find(|(own, _)| *own == name), path.canonicalize()) {
        (Some(&(_, text)), _) => Ok((
            Document {
                name: format!("<{name}>").into(),
                text: text.to_owned(),
                folder: place.folder.clone(),
            },
            name.into(),
        )),
        (None, Ok(file)) => Ok((Document::open(&path).map_err(|error| error.at(place))?, file)),
        (None, Err(_)) => {
            let missing = Error::invalid(format!("there is no file or bundled pipeline `{name}` to extend"));
            Err(missing.at(place).suggest(name, bundled.iter().map(|&(name, _)| name)))
        }
    }
}
