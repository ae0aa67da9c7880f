//! The registry of supported languages. Only `cli` imports it.

mod go;
mod java;
mod javascript;
mod python;
mod rust;
mod token_syntax;

use crate::claims::Languages;

pub static LANGUAGES: Languages = Languages {
    frontends: &[
        // One line for each language.
        &python::Python,
        &javascript::JavaScript,
        &rust::Rust,
        &java::Java,
        &go::Go,
    ],
    token_syntax: token_syntax::TOKEN_SYNTAX,
    token_runners: Some(&token_syntax::TOKEN_RUNNERS),
};

#[cfg(test)]
mod tests;
