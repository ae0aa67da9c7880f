//! Lists the rows of a parameterized test.

use std::rc::Rc;

use super::annotations::AnnotationUse;
use super::classes::JavaClass;
use super::methods::list_methods;
use super::{JavaDialect, create_operation, create_reference, record_framework_effect};

use crate::interpreter::{Args, Interpreter, Value};
use crate::languages::java::imports::find_resource;
use crate::languages::java::syntax::Variable;
use crate::syntax::{Literal, Name, SequenceKind};
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term};

#[derive(Clone, Default)]
pub struct Row {
    pub values: Vec<Value>,
    pub range: Option<SourceRange>,
    /// A term for rows that are not known. It supplies every argument.
    pub symbolic_source: Option<Term>,
}

impl Row {
    fn new(values: Vec<Value>, range: SourceRange) -> Self {
        Self { values, range: Some(range), symbolic_source: None }
    }

    fn from_symbolic(source: Term) -> Self {
        Self { symbolic_source: Some(source), ..Self::default() }
    }
}

/// Returns the rows of `table`, the result of a factory method or the value of a field.
pub fn split_table(interpreter: &mut Interpreter, table: &Value, parameter_count: usize) -> Vec<Row> {
    let Some(items) = interpreter.get_known_items(table).filter(|items| !items.iter().any(Value::is_spread)) else {
        return vec![Row::from_symbolic(interpreter.reify_value(table))];
    };
    let create_row = |item: Value| {
        let range = interpreter.get_value_range(&item);
        let is_tuple = item.as_object().is_some_and(|id| {
            matches!(interpreter.heap.get(id), crate::interpreter::Object::List(SequenceKind::Tuple, _))
        });
        match interpreter
            .get_known_items(&item)
            .filter(|_| item.as_object().is_some() && (is_tuple || parameter_count > 1))
        {
            Some(values) => Row::new(values, range),
            None if parameter_count > 1 => {
                Row { range: Some(range), ..Row::from_symbolic(interpreter.reify_value(&item)) }
            }
            None => Row::new(vec![item], range),
        }
    };
    items.into_iter().map(create_row).collect()
}

/// Splits `line` into trimmed cells. An empty cell without quotes is null.
fn split_cells(line: &str, delimiter: &str, quote: char) -> Vec<Literal> {
    let (mut cells, mut start, mut is_quoted) = (Vec::new(), 0, false);
    for (offset, character) in line.char_indices() {
        is_quoted ^= character == quote;
        if !is_quoted && offset >= start && line[offset..].starts_with(delimiter) {
            cells.push(&line[start..offset]);
            start = offset + delimiter.len();
        }
    }
    let decode = |cell: &str| match cell.strip_prefix(quote).and_then(|it| it.strip_suffix(quote)) {
        Some(text) => Literal::String(text.replace(&format!("{quote}{quote}"), &quote.to_string()).into()),
        None if cell.is_empty() => Literal::Null,
        None => Literal::String(cell.into()),
    };
    cells.into_iter().chain([&line[start..]]).map(str::trim).map(decode).collect()
}

/// Iterates over the lines of `text` that are neither blank nor comments, each with its location in `range`.
fn iter_csv_lines<'a>(text: &'a str, range: &'a SourceRange) -> impl Iterator<Item = (&'a str, SourceRange)> {
    let mut offset = 0;
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).map(move |line| {
        let Some(distance) = range.text()[offset..].find(line) else { return (line, range.clone()) };
        let start = range.start + (offset + distance) as u32;
        offset += distance + line.len();
        (line, SourceRange { source: range.source.clone(), start, end: start + line.len() as u32 })
    })
}

/// Returns the rows of the CSV annotation `source`, or `None` if they cannot be determined exactly.
fn list_csv_rows(interpreter: &mut Interpreter, source: &AnnotationUse) -> Option<Vec<Row>> {
    let mut eval = |name| source.eval_element(interpreter, name);
    let delimiter = match eval("delimiter").into_iter().chain(eval("delimiterString")).next() {
        Some(value) => value
            .as_string()
            .map(ToString::to_string)
            .or_else(|| Some(value.as_term()?.as_literal()?.to_string().trim_matches('\'').to_owned()))?,
        None => ",".to_owned(),
    };
    let is_true = |it: &Value| it.as_term().and_then(Term::as_literal) == Some(&Literal::Bool(true));
    // `split_cells` always trims the cells.
    if !eval("ignoreLeadingAndTrailingWhitespace").iter().all(is_true) {
        return None;
    }
    let custom_quote = match eval("quoteCharacter").pop() {
        Some(character) => character.as_term()?.as_literal()?.to_string().chars().nth(1),
        None => None,
    };
    let has_header = eval("useHeadersInDisplayName").iter().any(is_true);
    let skipped_count = usize::try_from(eval("numLinesToSkip").first().map_or(Some(0), Value::as_int)?).ok()?;
    let (values, blocks, resources, files) = (eval("value"), eval("textBlock"), eval("resources"), eval("files"));
    let create_row = |line: &str, default_quote: char, range: SourceRange| {
        let quote = custom_quote.unwrap_or(default_quote);
        Row::new(
            split_cells(line, &delimiter, quote).into_iter().map(|it| Value::from_literal(it, &range)).collect(),
            range,
        )
    };
    let mut rows = Vec::new();
    for value in values {
        rows.push(create_row(value.as_string()?, '\'', interpreter.get_value_range(&value)));
    }
    for block in blocks {
        rows.extend(
            iter_csv_lines(block.as_string()?, &interpreter.get_value_range(&block))
                .map(|(line, range)| create_row(line, '\'', range)),
        );
    }
    let (project, test_path) = (interpreter.project, &source.class.file.source.path);
    let resources = resources.iter().map(|it| find_resource(project, test_path, it.as_string()?));
    for path in resources
        .chain(files.iter().map(|it| project.find_in_ancestors(test_path, &[it.as_string()?]).into_iter().next()))
    {
        let range = SourceRange::from_source(&project.load_source(&path?)?);
        let header_length: usize = range.text().split_inclusive('\n').take(skipped_count).map(str::len).sum();
        rows.extend(
            iter_csv_lines(&range.text()[header_length..], &range).map(|(line, range)| create_row(line, '"', range)),
        );
    }
    let options = source.create_term(
        interpreter,
        &[
            "value",
            "textBlock",
            "resources",
            "files",
            "delimiter",
            "delimiterString",
            "numLinesToSkip",
            "useHeadersInDisplayName",
        ],
    );
    if !options.args.is_empty() {
        record_framework_effect(interpreter, options, &source.get_range());
    }
    rows.drain(..rows.len().min(has_header.into()));
    (!delimiter.is_empty()).then_some(rows)
}

impl JavaDialect {
    /// Returns the rows that the annotation `source` supplies to `parameter_count` parameters of the test `test_name`,
    /// which runs in `class` on `this`.
    pub(super) fn list_rows(
        &self,
        interpreter: &mut Interpreter,
        source: &AnnotationUse,
        (test_name, parameter_count): (&Name, usize),
        (class, this): (&Rc<JavaClass>, &Value),
    ) -> Vec<Row> {
        let list_table_rows = |interpreter: &mut Interpreter, names: &[&str]| {
            let tables = names.iter().map(|it| self.eval_table(interpreter, source, it.trim(), class, this));
            let tables = tables.collect::<Option<Vec<_>>>()?;
            Some(tables.iter().flat_map(|it| split_table(interpreter, it, parameter_count)).collect())
        };
        let has_only_elements =
            |names: &[&str]| source.annotation.elements.iter().all(|(it, _)| names.contains(&it.as_str()));
        let range = source.get_range();
        let create_row = |literal| Row::new(vec![Value::from_literal(literal, &range)], range.clone());
        let rows = match source.get_name() {
            "NullSource" => Some(vec![create_row(Literal::Null)]),
            "EmptySource" => Some(vec![create_row(Literal::String("".into()))]),
            "NullAndEmptySource" => Some(vec![create_row(Literal::Null), create_row(Literal::String("".into()))]),
            "ValueSource" => {
                let values: Vec<_> = source
                    .annotation
                    .elements
                    .iter()
                    .flat_map(|(name, _)| source.eval_element(interpreter, name))
                    .collect();
                Some(
                    values.into_iter().map(|it| Row::new(vec![it.clone()], interpreter.get_value_range(&it))).collect(),
                )
            }
            "CsvSource" | "CsvFileSource" => list_csv_rows(interpreter, source),
            "EnumSource" if has_only_elements(&["value", "names"]) => {
                let class =
                    source.eval_element(interpreter, "value").pop().filter(|it| it.as_qualified_name().is_some());
                let mut rows = Vec::new();
                for name in source.eval_element(interpreter, "names") {
                    let range = interpreter.get_value_range(&name);
                    let constant = class.as_ref().zip(name.as_string());
                    let constant = constant.map(|(class, name)| interpreter.get_member(class, name, &range));
                    rows.push(Row::new(vec![constant.unwrap_or(name)], range));
                }
                Some(rows).filter(|it| !it.is_empty())
            }
            "MethodSource" | "FieldSource" => {
                let mut values = source.eval_element(interpreter, "value");
                values.resize(values.len().max(1), Value::from_string(test_name.clone(), &range));
                let names: Option<Vec<_>> = values.iter().map(|it| Some(it.as_string()?.as_str())).collect();
                names.and_then(|names| list_table_rows(interpreter, &names))
            }
            // The annotation of JUnitParams.
            "Parameters" if source.annotation.elements.is_empty() => {
                let (first, rest) = test_name.split_at_checked(1).unwrap_or_default();
                list_table_rows(interpreter, &[&format!("parametersFor{}{rest}", first.to_uppercase())])
            }
            "Parameters" if has_only_elements(&["value"]) => list_csv_rows(interpreter, source),
            "Parameters" if has_only_elements(&["method"]) => {
                let names = source.eval_element(interpreter, "method").pop().and_then(|it| it.as_string().cloned());
                names.and_then(|names| list_table_rows(interpreter, &Vec::from_iter(names.split(','))))
            }
            "ArgumentsSource" => {
                let table = self.call_provider(interpreter, source, this);
                table.map(|it| split_table(interpreter, &it, parameter_count))
            }
            "EnumSource" | "Parameters" => None,
            _ => Some(Vec::new()),
        };
        rows.unwrap_or_else(|| vec![Row::from_symbolic(source.create_term(interpreter, &[]))])
    }

    /// Returns the table of the `ArgumentsProvider` that `source` names, if test code declares it.
    fn call_provider(&self, interpreter: &mut Interpreter, source: &AnnotationUse, this: &Value) -> Option<Value> {
        let range = source.get_range();
        let name = source.class.resolve_span(source.annotation.elements.first()?.1.span);
        let target = self.resolve_type(interpreter, &source.class, name.text().strip_suffix(".class")?, &range);
        let lineage = self.list_lineage(interpreter, &*self.find_class(interpreter, &target)?);
        let factory = list_methods(&lineage, |it| it.name == "provideArguments").into_iter().next()?;
        let provider = self.instantiate_type(interpreter, (&source.class, this), &target, Args::default(), &range);
        let args =
            self.create_arguments(interpreter, &factory.owner, &factory.get_method().parameters, &Row::default());
        Some(factory.invoke_method(interpreter, &provider, args, &range))
    }

    /// Evaluates the factory method or field `reference`, which has the form `name` or `package.Class#name`.
    fn eval_table(
        &self,
        interpreter: &mut Interpreter,
        source: &AnnotationUse,
        reference: &str,
        class: &Rc<JavaClass>,
        this: &Value,
    ) -> Option<Value> {
        let (range, reference) = (source.get_range(), reference.trim_end_matches("()"));
        let (owner, name) = match reference.split_once('#') {
            Some((owner, name)) => {
                let owner = self.resolve_type(interpreter, class, &owner.replace('$', "."), &range);
                (self.find_class(interpreter, &owner)?, name)
            }
            None => (class.clone(), reference),
        };
        if source.get_name() == "FieldSource" {
            return Some(self.resolve_name(interpreter, &owner, this, &name.into(), &range));
        }
        let factories = list_methods(&self.list_lineage(interpreter, &owner), |it| it.name == name && it.has_result());
        Some(factories.first()?.invoke_method(interpreter, this, Args::default(), &range))
    }

    /// Returns the arguments that the framework passes from `row` to `parameters`, which are declared in `class`.
    pub(super) fn create_arguments(
        &self,
        interpreter: &mut Interpreter,
        class: &JavaClass,
        parameters: &[Variable],
        row: &Row,
    ) -> Args {
        let create_argument = |(index, parameter): (usize, &Variable)| {
            let range = class.resolve_span(parameter.span);
            let index_term = Term::new_int(index as i128, range.clone());
            match (&row.symbolic_source, row.values.get(index)) {
                (Some(source), _) => Term::new_op(
                    Intrinsic::Index,
                    vec![Term::new_op(Intrinsic::LoopItem, vec![source.clone()], source.range.clone()), index_term],
                    range,
                )
                .into(),
                (None, Some(value))
                    if parameter.modifiers.annotations.iter().all(|it| it.name.ends_with("Parameter"))
                        && parameter.type_name != "ArgumentsAccessor" =>
                {
                    self.convert_argument(interpreter, class, value, &parameter.type_name)
                }
                (None, Some(_)) => {
                    let mut operands = self.eval_unmodelled_annotations(interpreter, class, &parameter.modifiers);
                    operands.extend(row.values.iter().map(|it| interpreter.reify_value(it)).chain([index_term]));
                    create_operation("converted", operands, &range).into()
                }
                (None, None)
                    if parameter.modifiers.annotations.is_empty()
                        && !parameter.type_name.ends_with("SoftAssertions") =>
                {
                    let parameter_type = self.resolve_type(interpreter, class, &parameter.type_name, &range);
                    interpreter.call_external(
                        &create_reference("inject", &range),
                        &Args::from_positional([parameter_type]),
                        &range,
                    )
                }
                (None, None) => self.eval_field(interpreter, class, parameter, None),
            }
        };
        Args::from_positional(parameters.iter().enumerate().map(create_argument))
    }

    /// Applies JUnit's implicit conversion of a string to the type `type_name`.
    fn convert_argument(
        &self,
        interpreter: &mut Interpreter,
        class: &JavaClass,
        value: &Value,
        type_name: &str,
    ) -> Value {
        let (Some(text), range) = (value.as_string(), interpreter.get_value_range(value)) else { return value.clone() };
        let literal = match type_name {
            "String" | "CharSequence" | "Object" => return value.clone(),
            "int" | "long" | "short" | "byte" | "Integer" | "Long" | "Short" | "Byte" => {
                text.replace('_', "").parse().ok().map(Literal::Int)
            }
            "double" | "Double" => text.replace('_', "").parse().ok().map(Literal::Float),
            "boolean" | "Boolean" => text.to_lowercase().parse().ok().map(Literal::Bool),
            _ => None,
        };
        if let Some(literal) = literal {
            return Value::from_literal(literal, &range);
        }
        let target =
            self.resolve_type(interpreter, class, type_name, &class.resolve_span(class.get_declaration().span));
        let target = target.as_term().map_or(target.clone(), |it| it.clone().with_range(range.clone()).into());
        if text.starts_with(char::is_uppercase)
            && text.chars().all(|it| it.is_uppercase() || it.is_numeric() || it == '_')
        {
            return interpreter.get_member(&target, &Name::from(text.as_str()), &range);
        }
        let factory = match type_name {
            "LocalDate" | "LocalTime" | "LocalDateTime" | "Instant" | "Duration" | "Period" | "YearMonth" => {
                interpreter.get_member(&target, &"parse".into(), &range)
            }
            _ => target,
        };
        interpreter.call_external(&factory, &Args::from_positional([value.clone()]), &range)
    }
}
