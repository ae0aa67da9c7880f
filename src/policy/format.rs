//! The `format` node, which names specs that have IDs of their own.

use serde::Serialize;

use super::node::Node;
use super::{Error, Pattern};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FormatKind {
    #[serde(rename = "openspec")]
    OpenSpec,
    SpecKit,
    Kiro,
}

/// A directory of specs in one tool's format.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct SpecFormat {
    pub kind: FormatKind,
    pub root: String,
}

impl FormatKind {
    pub const ALL: [Self; 3] = [Self::OpenSpec, Self::SpecKit, Self::Kiro];

    pub fn get_name(self) -> &'static str {
        match self {
            Self::OpenSpec => "openspec",
            Self::SpecKit => "spec-kit",
            Self::Kiro => "kiro",
        }
    }

    pub fn get_default_root(self) -> &'static str {
        match self {
            Self::OpenSpec => "openspec",
            Self::SpecKit => "specs",
            Self::Kiro => ".kiro/specs",
        }
    }
}

impl SpecFormat {
    pub(super) fn parse(node: Node) -> Result<Self, Error> {
        let parse_root = |path: &str| match Pattern::parse_anchored(path)? {
            pattern if pattern.is_glob() => Err(format!("`root` must be one directory, and `{path}` is a glob")),
            pattern => Ok(pattern.as_str().to_owned()),
        };
        let (name, root) = node.parse_string_with_property("root", parse_root)?;
        let kind =
            FormatKind::ALL.into_iter().find(|kind| kind.get_name().eq_ignore_ascii_case(name)).ok_or_else(|| {
                let names = FormatKind::ALL.map(FormatKind::get_name).join("`, `");
                node.create_error(format!("unknown format `{name}`"), format!("the formats are `{names}`"))
            })?;
        Ok(Self { kind, root: root.unwrap_or_else(|| kind.get_default_root().to_owned()) })
    }
}
