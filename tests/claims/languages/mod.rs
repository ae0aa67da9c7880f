//! The templates from which the property tests generate code. A new language is one module and one entry of `LANGUAGES`.

pub mod go;
pub mod java;
mod python;
pub mod rust;
mod typescript;

use crate::generator::Language;

pub const LANGUAGES: &[Language] =
    &[go::LANGUAGE, java::LANGUAGE, python::LANGUAGE, rust::LANGUAGE, typescript::LANGUAGE];
