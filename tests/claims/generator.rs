//! Generates equivalent test code for one set of claims, in any of the styles that a `Language` lists.
//!
//! Each claim creates a cart with a price, adds an item, and asserts the refund after a number of days.

/// The values of `COLUMNS` for one claim.
pub type Row = [u32; 4];

const COLUMNS: [&str; 4] = ["price", "extra", "days", "cents"];
const MAX_HELPER_DEPTH: usize = 4;

/// The templates of one language. Each list holds equivalent variants, the simplest first.
///
/// In every template, `$name` is a new identifier that is unique in the repository, and `$index` is the number of the
/// file. A multi-line value is indented like the line of its placeholder.
pub struct Language {
    /// The paths and contents of files that every repository needs, such as a manifest.
    pub project_files: &'static [(&'static str, &'static str)],
    pub paths: &'static [&'static str],
    /// A file with `$declarations` and `$tests`.
    pub file: &'static str,
    /// A test that cites `rules/$index` and runs `$body`. If it contains `$table`, it must bind the variables `price`,
    /// `extra`, `days` and `cents` to each row in turn.
    pub tests: &'static [Variant],
    /// One row of `$table`, with `$price`, `$extra`, `$days` and `$cents`. Rows are separated by commas.
    pub row: &'static str,
    /// An expression equal to `$value`, which is also `$hexadecimal` and `$predecessor` plus one.
    pub numbers: &'static [Variant],
    /// Passes `$price`, `$extra`, `$days` and `$cents` to a helper that runs `$body` with the same four variables.
    pub helper: Variant,
    /// An expression that creates a cart with `$price`.
    pub constructors: &'static [&'static str],
    /// Statements that assign `$constructor` to `$cart` and add `$extra` to it.
    pub setup: &'static str,
    /// Assigns `$cart` from a function of `a` and `b` that runs `$body`, called with `$price` and `$extra`.
    pub factory: Variant,
    /// An expression that computes the refund of `$cart` after `$days`.
    pub calls: &'static [&'static str],
    /// A statement that assigns `$value` to the new local `$variable`.
    pub assignment: &'static str,
    /// A statement that asserts that the field `cents` of `$result` equals `$cents`.
    pub assertions: &'static [&'static str],
}

/// The template of some code, and of the top-level declaration that it needs. Both get the same `$name`.
pub struct Variant {
    code: &'static str,
    declaration: &'static str,
}

impl Variant {
    pub const fn new(code: &'static str) -> Self {
        Self::with_declaration(code, "")
    }

    pub const fn with_declaration(code: &'static str, declaration: &'static str) -> Self {
        Self { code, declaration }
    }
}

struct Generator<'a> {
    language: &'a Language,
    file_index: usize,
    choices: std::iter::Cycle<std::slice::Iter<'a, u8>>,
    declarations: String,
    name_count: usize,
}

/// Returns the path and content of a test file that makes the claims of `rows` for the clause `rules/{file_index}`.
/// `choices` selects the variants and is repeated as needed. Fewer and smaller choices give simpler code.
pub fn generate_test_file(language: &Language, file_index: usize, rows: &[Row], choices: &[u8]) -> (String, String) {
    let choices = choices.iter().cycle();
    let mut generator = Generator { language, file_index, choices, declarations: String::new(), name_count: 0 };
    let path = generator.expand_any(language.paths, &[]);
    let (mut rows, mut tests) = (rows.to_vec(), Vec::new());
    while !rows.is_empty() {
        let row_count = 1 + generator.choose_index(rows.len());
        let group: Vec<_> = (0..row_count).map(|_| rows.remove(generator.choose_index(rows.len()))).collect();
        tests.push(generator.generate_test(&group));
    }
    let declarations = std::mem::take(&mut generator.declarations);
    (path, generator.expand_template(language.file, &[("declarations", &declarations), ("tests", &tests.join("\n"))]))
}

impl Generator<'_> {
    fn choose_index(&mut self, length: usize) -> usize {
        self.choices.next().map_or(0, |choice| usize::from(*choice) % length)
    }

    fn generate_name(&mut self) -> String {
        self.name_count += 1;
        let suffix = self.choose_index(256);
        format!("n{}_{}_{suffix}", self.file_index, self.name_count)
    }

    fn expand_variant(&mut self, variant: &Variant, values: &[(&str, &str)]) -> String {
        let (name, index) = (self.generate_name(), self.file_index.to_string());
        let values = [values, &[("name", &name), ("index", &index)]].concat();
        if !variant.declaration.is_empty() {
            self.declarations += &(substitute_placeholders(variant.declaration, &values) + "\n");
        }
        substitute_placeholders(variant.code, &values)
    }

    fn expand_template(&mut self, template: &'static str, values: &[(&str, &str)]) -> String {
        self.expand_variant(&Variant::new(template), values)
    }

    fn expand_any(&mut self, templates: &[&'static str], values: &[(&str, &str)]) -> String {
        let template = templates[self.choose_index(templates.len())];
        self.expand_template(template, values)
    }

    fn generate_test(&mut self, rows: &[Row]) -> String {
        let rows: Vec<_> = rows.iter().map(|row| row.map(|value| self.generate_number(value))).collect();
        let rows = rows.iter().map(|row| row.each_ref().map(String::as_str));
        let test = &self.language.tests[self.choose_index(self.language.tests.len())];
        if [test.code, test.declaration].concat().contains("$table") {
            let table: Vec<_> = rows.map(|row| self.expand_template(self.language.row, &name_columns(row))).collect();
            let body = self.generate_claim(COLUMNS, 0);
            self.expand_variant(test, &[("table", &table.join(", ")), ("body", &body)])
        } else {
            let claims: Vec<_> = rows.map(|row| self.generate_claim(row, 0)).collect();
            self.expand_variant(test, &[("body", &claims.join("\n"))])
        }
    }

    fn generate_number(&mut self, value: u32) -> String {
        let variant = &self.language.numbers[self.choose_index(self.language.numbers.len())];
        let (decimal, hexadecimal, predecessor) = (value.to_string(), format!("{value:#x}"), (value - 1).to_string());
        self.expand_variant(
            variant,
            &[("value", &decimal), ("hexadecimal", &hexadecimal), ("predecessor", &predecessor)],
        )
    }

    fn generate_claim(&mut self, row: [&str; 4], helper_depth: usize) -> String {
        let language = self.language;
        if helper_depth < MAX_HELPER_DEPTH && self.choose_index(4) == 3 {
            let body = self.generate_claim(COLUMNS, helper_depth + 1);
            return self.expand_variant(&language.helper, &[&name_columns(row)[..], &[("body", &body)]].concat());
        }
        let ([price, extra, days, cents], cart) = (row, self.generate_name());
        let mut statements = vec![if self.choose_index(2) == 0 {
            self.generate_setup(&cart, price, extra)
        } else {
            let body = self.generate_setup(&cart, "a", "b");
            let values = [("cart", cart.as_str()), ("price", price), ("extra", extra), ("body", &body)];
            self.expand_variant(&language.factory, &values)
        }];
        let mut result = self.expand_any(language.calls, &[("cart", &cart), ("days", days)]);
        if self.choose_index(2) == 1 {
            let variable = self.generate_name();
            statements.push(self.expand_template(language.assignment, &[("variable", &variable), ("value", &result)]));
            result = variable;
        }
        statements.push(self.expand_any(language.assertions, &[("result", &result), ("cents", cents)]));
        statements.join("\n")
    }

    fn generate_setup(&mut self, cart: &str, price: &str, extra: &str) -> String {
        let constructor = self.expand_any(self.language.constructors, &[("price", price)]);
        self.expand_template(self.language.setup, &[("cart", cart), ("constructor", &constructor), ("extra", extra)])
    }
}

fn name_columns(row: [&str; 4]) -> [(&'static str, &str); 4] {
    std::array::from_fn(|index| (COLUMNS[index], row[index]))
}

/// Replaces each `$key` in `template` with its value, indented like the line that contains it.
fn substitute_placeholders(template: &str, values: &[(&str, &str)]) -> String {
    let substitute_line = |line: &str| {
        let line_break = format!("\n{}", &line[..line.len() - line.trim_start().len()]);
        let used_values = values.iter().filter(|(key, _)| line.contains(key));
        used_values.fold(line.to_owned(), |text, (key, value)| {
            text.replace(&format!("${key}"), &value.replace('\n', &line_break))
        })
    };
    template.split('\n').map(substitute_line).collect::<Vec<_>>().join("\n")
}
