//! The JavaScript test runners.

use strum::VariantArray;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, VariantArray)]
pub enum Tool {
    Vitest,
    Jest,
    Mocha,
    Playwright,
    Node,
    Bun,
    Deno,
    Ava,
    #[default]
    Other,
}

impl Tool {
    pub const fn get_name(self) -> &'static str {
        match self {
            Self::Vitest => "Vitest",
            Self::Jest => "Jest",
            Self::Mocha => "Mocha",
            Self::Playwright => "Playwright",
            Self::Node => "node:test",
            Self::Bun => "Bun",
            Self::Deno => "Deno",
            Self::Ava => "AVA",
            Self::Other => "Other",
        }
    }

    pub fn from_name(name: &str) -> Self {
        Self::VARIANTS.iter().copied().find(|tool| tool.get_name() == name).unwrap_or_default()
    }
}
