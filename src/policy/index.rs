//! Parses `specs/index.json`, an object that maps each area name to its spec paths.

use std::collections::BTreeMap;

use miette::SourceOffset;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};

use super::{Area, Error, Pattern, Source};
use crate::finding::Location;

const FORMAT_HELP: &str = r#"write it as { "billing": "specs/billing.md" }"#;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a path or a list of paths")]
enum Paths {
    One(String),
    Many(Vec<String>),
}

/// A map that rejects duplicate keys. Serde's default would silently keep only the last value.
struct Index(BTreeMap<String, Paths>);

impl<'de> Deserialize<'de> for Index {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(BTreeMap::new()))
    }
}

impl<'de> Visitor<'de> for Index {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, paths)) = map.next_entry::<String, _>()? {
            if self.0.insert(name.clone(), paths).is_some() {
                return Err(de::Error::custom(format!("the area `{name}` is given twice")));
            }
        }
        Ok(self)
    }
}

pub(super) fn parse_areas(source: &Source) -> Result<BTreeMap<String, Area>, Error> {
    let Index(index) = serde_json::from_str(&source.text).map_err(|error| {
        source.create_error(SourceOffset::from_location(&source.text, error.line(), error.column()), error, FORMAT_HELP)
    })?;
    let area = |(name, paths)| {
        let paths = match paths {
            Paths::One(path) => vec![path],
            Paths::Many(paths) => paths,
        };
        let specs = paths.iter().map(|path| Pattern::parse_anchored(path)).collect::<Result<_, _>>();
        let specs = specs.map_err(|cause| source.create_error((0, 0), cause, FORMAT_HELP))?;
        Ok((name, Area { specs, mode: None, origin: None, location: Location { path: source.name.clone(), line: 1 } }))
    };
    index.into_iter().map(area).collect()
}
