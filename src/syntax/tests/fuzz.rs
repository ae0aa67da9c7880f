//! Fuzzes lowering with mutated source code. The seeds are fixed, so failures are reproducible.

use super::create_module;
use crate::syntax::{ExprWalker, data};
use crate::util::fuzz::for_each_mutation;

pub const ITERATION_COUNT: u64 = 1500;
const FUZZ_FRAGMENTS: &[&str] = &[
    "(", ")", "[", "]", "{", "}", "'", "\"", "'''", "`", "${", "f'{", "\\", "\n", "\r", "\t", "    ", "#", "//", "/*",
    "/", "<", ">", "=>", ":", ",", ";", "@", "*", "!", "=", ".", "é", "\u{feff}", "\0", "\\u{", "\\N{", "0x", "1e",
    "def ", "class ", "lambda ", "else", "case ", "type ", "import", "export ",
];

pub fn assert_spans_in_bounds(path: &str, samples: &[(&str, &str)]) {
    let samples: Vec<_> = samples.iter().map(|(source, _)| *source).collect();
    for_each_mutation(ITERATION_COUNT, &samples, FUZZ_FRAGMENTS, |text| {
        let module = create_module(path, text);
        assert!(text.is_empty() || !module.language.differs_only_in_formatting(text, &format!("a\n{text}")));
        let chunks = module.chunks().iter().map(|chunk| (module.get_chunk_text(chunk), module.lower_chunk(chunk)));
        for (source_text, body) in chunks.chain([(text, module.lower_with_types())]) {
            for span in ExprWalker::from_body(&body).map(|expr| expr.span) {
                assert!(source_text.get(span.start as usize..span.end as usize).is_some(), "{span:?} in {text:?}");
            }
        }
    });
}

#[test]
fn mutated_data_is_parsed_or_rejected() {
    let samples = ["{\"a\": [1, -2.5e3]}", "a: &b [1, !c d]\n<<: *b", "[a]\nb = 0x1", "a,\"b\""];
    for_each_mutation(ITERATION_COUNT, &samples, FUZZ_FRAGMENTS, |text| {
        for value in
            [data::parse_json(text), data::parse_yaml(text), data::parse_toml(text), data::parse_csv(text, b',')]
                .iter()
                .flatten()
        {
            assert!(ExprWalker::from_expr(value).all(|part| part.span.end as usize <= text.len()), "{text:?}");
        }
    });
}
