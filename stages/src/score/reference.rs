//! What other data is scored against: the pipeline's logged steps, or the guard's centres, which can travel.

use crate::export::penalty_on_centres;
use crate::kinds::{Context, registry};
use anyhow::{Context as _, Result, anyhow};
use gelato_base::arrays::{Arrays, ArraysWriter, Buffer};
use gelato_base::settings::{Field, Values};
use gelato_control::{Dataset, Layout, Schema};
use gelato_learn::geometry::{Embedding, Immersion, Index, PenaltyTable, TablePenalty};
use gelato_learn::model::{Drift, LatentModel, Variance};
use gelato_logs::{ActionCoding, Bounds, Standardiser};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// The name and the contents of each file.
pub type Files = Vec<(&'static str, Vec<u8>)>;

/// The files of one that travels.
const FILES: [&str; 5] = [
    "model.safetensors",
    "variance.safetensors",
    "table.safetensors",
    "scales.safetensors",
    "centres.safetensors",
];

/// How a dataset was read and scaled. It has names and statistics, and no row.
#[derive(Serialize, Deserialize)]
pub(super) struct Reading {
    /// The dataset's, without any that names a file or is handed to a program.
    pub settings: Values,
    pub schema: Schema,
    pub standardiser: Standardiser,
    pub actions: ActionCoding,
    pub exogenous: Vec<usize>,
    /// The columns of an observation before any history.
    columns: usize,
    history: usize,
    bounds: Bounds,
    /// `None` unless it was asked for.
    pub drift: Option<Drift>,
}

pub struct Reference {
    pub(super) reading: Reading,
    pub(super) penalty: TablePenalty,
    /// The dataset's row of each point that is searched. Centres have none.
    pub(super) rows: Option<Buffer<u32>>,
}

fn dataset_fields() -> &'static [Field] {
    &registry().iter().find(|kind| kind.name == "dataset").expect("it is in the registry").fields
}

impl Reading {
    fn new(context: &Context, data: &Dataset, settings: &Values, drift: Option<Drift>) -> Result<Self> {
        let harmless = |field: &Field| {
            // A command that makes a dataset has only some of them.
            let own = settings.get(field.name).unwrap_or(&field.default);
            let is_kept = !field.run_only && !field.private && !field.names_files(own);
            (field.name.to_owned(), if is_kept { own } else { &field.default }.clone())
        };
        let (layout, about) = (data.layout(), &data.about);
        Ok(Self {
            settings: dataset_fields().iter().map(harmless).collect(),
            schema: context.schema(data)?,
            standardiser: about.standardiser.clone(),
            actions: about.actions.clone(),
            exogenous: about.exogenous.clone(),
            columns: layout.reading,
            history: layout.history,
            bounds: layout.bounds,
            drift,
        })
    }

    pub fn layout(&self) -> Layout {
        Layout::new(self.columns, self.history, self.bounds.clone())
    }

    /// Checks the settings that came from a file. One that is newer than the file takes its default.
    fn checked(mut self) -> Result<Self> {
        for field in dataset_fields() {
            let value = self.settings.entry(field.name).or_insert_with(|| field.default.clone());
            *value = field
                .read(value, Path::new(""))
                .map_err(|_| anyhow!("`{}` must be {}", field.name, field.expected()))?;
        }
        Ok(self)
    }
}

impl Reference {
    /// The logged steps behind the penalty in `context`, whose dataset has these `settings`. With `drift`, the
    /// alarm on the model's error is set too.
    pub fn of_logs(context: &Context, settings: &Values, drift: bool) -> Result<Self> {
        let (data, Embedding { rows, .. }, penalty): (Dataset, _, _) =
            (context.input()?, context.input()?, context.penalty()?);
        let drift = drift.then(|| Drift::new(&penalty.immersion.model, &data, &context.device));
        Ok(Self { reading: Reading::new(context, &data, settings, drift)?, penalty, rows: Some(rows) })
    }

    /// The files of one that has at most `most` of the guard's centres in the place of those steps. It is `None`
    /// where the steps are too few to hide each among others.
    pub fn files(context: &Context, settings: &Values, most: usize) -> Result<Option<Files>> {
        let (data, full): (Dataset, _) = (context.input()?, context.penalty()?);
        let Some((guard, centres)) = penalty_on_centres(&data, context.input()?, &full, most)? else {
            return Ok(None);
        };
        let Immersion { model, variance, device } = &guard.immersion;
        let reading = Reading::new(context, &data, settings, Some(Drift::new(model, &data, device)))?;
        let ([table, scales], mut own) = (guard.table.arrays(), ArraysWriter::default());
        own.describe(&reading).matrix("codes", &centres);
        let arrays = FILES.into_iter().zip([model.arrays(), variance.arrays(), table, scales, own]);
        arrays.map(|(name, arrays)| Ok((name, arrays.into_bytes()?))).collect::<Result<_>>().map(Some)
    }

    /// Reads those files, each of which `file` gives by its name.
    pub fn read(file: &dyn Fn(&str) -> Result<Vec<u8>>) -> Result<Self> {
        let [model, variance, table, scales, centres] =
            FILES.map(|name| Arrays::from_bytes(file(name)?).with_context(|| format!("`{name}`")));
        let (device, centres) = (gelato_nn::host(), centres?);
        let (model, variance) = (LatentModel::read(&model?, &device)?, Variance::read(&variance?, &device)?);
        let (table, index) =
            (PenaltyTable::read(&table?, &scales?)?, Index::exact(&centres.matrix("codes")?));
        let penalty = TablePenalty::new(table, index, Immersion { model, variance, device });
        Ok(Self { reading: centres.description::<Reading>()?.checked()?, penalty, rows: None })
    }
}
