//! Caches the content of each data file, and each parsed text of at least `MIN_CACHED_TEXT_BYTES`, for one revision.

use std::sync::{Arc, Mutex};

use xxhash_rust::xxh3::xxh3_128;

use super::DataFormat;
use crate::project::Project;
use crate::syntax::{Expr, Source, data};
use crate::trace::term::{SourceRange, Term};
use crate::util::locks::lock;
use crate::util::memo::Memo;
use crate::util::text::decode;

/// A shorter text is parsed on each use. Such texts are often inline strings that are used once.
const MIN_CACHED_TEXT_BYTES: usize = 1024;

/// Longer texts are parsed one at a time, because the syntax tree of one takes up to 50 times its size.
const MAX_CONCURRENT_TEXT_BYTES: usize = 1 << 20;
static LARGE_DOCUMENT_LOCK: Mutex<()> = Mutex::new(());

#[derive(Default)]
struct DataCache {
    contents_by_path: Memo<Option<Term>>,
    /// Parsed texts, keyed by their format and hash.
    expressions: Memo<Option<Arc<Expr>>>,
}

/// Returns the content of the file at `path`: a string if it is text, and otherwise a digest of its bytes.
pub fn load_content_term(project: &Project, path: &str) -> Option<Term> {
    project.extensions.get_or_default::<DataCache>().contents_by_path.get_or_compute(path, || {
        let bytes = project.read_bytes(path)?;
        let may_be_text = encoding_rs::Encoding::for_bom(&bytes).is_some() || str::from_utf8(&bytes).is_ok();
        let text = may_be_text.then(|| decode(&bytes));
        let Some(text) = text.filter(|text| !text.contains('\0') && !text.contains("\u{FFFD}")) else {
            return Some(Term::new_digest(xxh3_128(&bytes), SourceRange::from_source(&Source::new(path, ""))));
        };
        drop(bytes);
        let range = SourceRange::from_source(&Source::new(path, text));
        Some(Term::new_string(range.text(), range.clone()))
    })
}

/// Parses `text`, whose hash is `text_hash`, as `format`.
pub fn parse_text(project: &Project, format: DataFormat, text: &str, text_hash: u128) -> Option<Arc<Expr>> {
    let parse = || {
        let _guard = (text.len() > MAX_CONCURRENT_TEXT_BYTES).then(|| lock(&LARGE_DOCUMENT_LOCK));
        let expr = match format {
            DataFormat::Json => data::parse_json(text),
            DataFormat::Yaml => data::parse_yaml(text).map(data::summarize_if_large),
            DataFormat::Toml => data::parse_toml(text).map(data::summarize_if_large),
            DataFormat::Csv(delimiter) => data::parse_csv(text, delimiter),
        };
        expr.map(Arc::new)
    };
    if text.len() < MIN_CACHED_TEXT_BYTES {
        return parse();
    }
    let cache = project.extensions.get_or_default::<DataCache>();
    cache.expressions.get_or_compute(&format!("{format:?} {text_hash:x}"), parse)
}
