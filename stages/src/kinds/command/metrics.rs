//! Reading the metrics that a program wrote.

use anyhow::{Context, Result, ensure};
use gelato_base::error::hinted;
use gelato_engine::kind::Metrics;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use std::path::Path;

/// What a program may write to give its stage metrics.
pub const FILE: &str = "metrics.json";
/// Every plan reads them.
const MOST_BYTES: u64 = 16 << 20;
const MOST_LEVELS: usize = 64;

pub fn read(file: &Path) -> Result<Metrics> {
    ensure!(
        file.metadata()?.len() <= MOST_BYTES,
        hinted(
            format!("the program's `{FILE}` is larger than {} MiB", MOST_BYTES >> 20),
            "write long series to a file of another name"
        )
    );
    // Python writes `NaN` for a loss that diverged, which is JSON5 and not JSON.
    let parse = || {
        let text = std::fs::read_to_string(file)?;
        Levels(MOST_LEVELS).deserialize(&mut json5::Deserializer::from_str(&text))?;
        anyhow::Ok(json5::from_str(&text)?)
    };
    parse().with_context(|| format!("the program's `{FILE}` is not a JSON object that can be stored"))
}

/// Passes over a value of at most this many levels. The parser has no limit of its own, and would run out of stack.
#[derive(Clone, Copy)]
struct Levels(usize);

impl Levels {
    fn inner<E: de::Error>(self) -> Result<Self, E> {
        let too_deep = || E::custom(format!("it nests more than {MOST_LEVELS} levels deep"));
        self.0.checked_sub(1).map(Self).ok_or_else(too_deep)
    }
}

impl<'de> DeserializeSeed<'de> for Levels {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! pass_over {
    ($($method:ident($($ty:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $ty)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Levels {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a value of JSON")
    }

    pass_over!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self.inner()?)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_key::<IgnoredAny>()?.is_some() {
            entries.next_value_seed(self.inner()?)?;
        }
        Ok(())
    }
}
