//! Classifies and evaluates annotations. One that is not known to be harmless is part of every claim under it.

use std::rc::Rc;

use super::classes::{JavaClass, TEST_ANNOTATIONS, get_simple_name};
use super::{JavaDialect, create_operation, library, record_framework_effect};
use crate::interpreter::{Args, Interpreter, Value};
use crate::languages::java::imports::{is_standard_package, split_package};
use crate::languages::java::syntax::{Annotation, Modifiers};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{NameSet, SkipReason};

/// Annotations that cannot change a claim, or that collection interprets.
static KNOWN_ANNOTATIONS: NameSet = NameSet::new(
    "Override SuppressWarnings Deprecated SafeVarargs FunctionalInterface Nullable NonNull Nonnull Target Retention \
     Documented Inherited DisplayName DisplayNameGeneration IndicativeSentencesGeneration Tag Tags Category Timeout \
     Order TestMethodOrder TestClassOrder FixMethodOrder Execution ResourceLock Isolated TestInstance Nested Test \
     ParameterizedTest RepeatedTest TestFactory BeforeEach BeforeAll AfterEach AfterAll Before BeforeClass After \
     AfterClass ValueSource CsvSource CsvFileSource MethodSource FieldSource EnumSource NullSource EmptySource \
     NullAndEmptySource ArgumentsSource Parameters Parameter ParameterizedClass TestCaseName",
);
/// Extensions and runners whose effects are modelled.
static KNOWN_EXTENSIONS: NameSet = NameSet::new(
    "MockitoExtension MockitoJUnitRunner JUnit4 Parameterized Enclosed JUnitParamsRunner SpringExtension SpringRunner SpringJUnit4ClassRunner",
);
/// The elements of a test annotation that collection interprets or that cannot change a claim.
const KNOWN_TEST_ELEMENTS: &[&str] =
    &["expected", "timeout", "timeOut", "name", "value", "description", "autoCloseArguments", "quoteTextArguments"];
const MAX_COMPOSITION_DEPTH: usize = 4;

/// An annotation and the class in which it is written.
#[derive(Clone)]
pub struct AnnotationUse {
    pub class: Rc<JavaClass>,
    pub annotation: Annotation,
    /// Whether test code declares its type, so that it means nothing to the framework.
    is_custom: bool,
}

impl AnnotationUse {
    pub fn get_name(&self) -> &str {
        if self.is_custom { "" } else { get_simple_name(&self.annotation) }
    }

    pub fn get_range(&self) -> SourceRange {
        self.class.resolve_span(self.annotation.span)
    }

    pub fn is_test(&self) -> bool {
        TEST_ANNOTATIONS.contains(self.get_name())
    }

    /// Returns `true` if a library declares it, and its effect is not modelled.
    pub fn is_unknown(&self) -> bool {
        !self.is_custom && !KNOWN_ANNOTATIONS.contains(self.get_name())
    }

    /// Returns the package of its type, unless that comes from a wildcard import.
    fn find_package(&self) -> Option<&str> {
        let (name, imports) = (self.annotation.name.as_str(), &self.class.file.unit.imports);
        let import = imports.iter().find(|it| !it.is_wildcard && it.name.rsplit('.').next() == Some(name));
        Some(split_package(import.map_or(name, |it| &it.name)).0).filter(|it| !it.is_empty())
    }

    /// Returns `true` if its type is one of JUnit 4.
    pub fn is_junit4(&self) -> bool {
        match self.find_package() {
            Some(package) => !package.contains(".jupiter."),
            None => self.class.file.unit.imports.iter().any(|it| it.is_wildcard && it.name == "org.junit"),
        }
    }

    /// Returns the values of the element `name`: none, one, or the items of an array.
    pub fn eval_element(&self, interpreter: &mut Interpreter, name: &str) -> Vec<Value> {
        let Some((_, expr)) = self.annotation.elements.iter().find(|(key, _)| key == name) else { return Vec::new() };
        let value = interpreter.eval_expression(expr, &self.class.create_frame());
        value.as_object().and_then(|_| interpreter.get_known_items(&value)).unwrap_or_else(|| vec![value])
    }

    /// Returns a term of its name and its elements, other than `ignored_elements`.
    pub fn create_term(&self, interpreter: &mut Interpreter, ignored_elements: &[&str]) -> Term {
        let (range, mut operands) = (self.get_range(), Vec::new());
        for (name, _) in self.annotation.elements.iter().filter(|(name, _)| !ignored_elements.contains(&name.as_str()))
        {
            let values = Args::from_positional(self.eval_element(interpreter, name));
            let values = library::resolve_resources(interpreter, values, &range).positional;
            operands.push(Term::new(
                TermKind::Keyword(name.clone()),
                values.iter().map(|it| interpreter.escape_value(it)).collect(),
                range.clone(),
            ));
        }
        operands.sort_by_key(|it| it.kind.compute_hash());
        create_operation(&format!("@{}", get_simple_name(&self.annotation)), operands, &range)
    }

    /// Applies this annotation of a test or of a class to the running test.
    pub fn apply_to_test(&self, interpreter: &mut Interpreter) {
        let (name, range) = (self.get_name(), self.get_range());
        if matches!(name, "Disabled" | "Ignore") {
            return interpreter.disable_test(SkipReason::new(range));
        }
        if self.is_test() {
            // Another framework's annotation of the same name has its own runner and options.
            let foreign_package = self.find_package().filter(|it| !is_standard_package(it));
            let options = self.create_term(interpreter, KNOWN_TEST_ELEMENTS);
            if foreign_package.is_some() || !options.args.is_empty() {
                let term = create_operation(foreign_package.unwrap_or_default(), vec![options], &range);
                record_framework_effect(interpreter, term, &range);
            }
        }
        let is_known_extension = |it: &Value| it.as_qualified_name().is_some_and(|it| KNOWN_EXTENSIONS.contains(it));
        if KNOWN_ANNOTATIONS.contains(name)
            || (self.is_custom && self.annotation.elements.is_empty())
            || (matches!(name, "ExtendWith" | "RunWith")
                && self.eval_element(interpreter, "value").iter().all(is_known_extension))
        {
            return;
        }
        let term = self.create_term(interpreter, &["disabledReason"]);
        if name.starts_with("Enabled") || name.starts_with("Disabled") {
            interpreter.add_test_guard(&term);
        } else {
            record_framework_effect(interpreter, term, &range);
        }
    }
}

impl JavaDialect {
    /// Returns the annotations in `modifiers`, each followed by those that it is composed of.
    pub(super) fn expand_annotations(
        &self,
        interpreter: &mut Interpreter,
        class: &JavaClass,
        modifiers: &Modifiers,
    ) -> Vec<AnnotationUse> {
        let Some(class) = self.find_class(interpreter, &Value::Object(class.id)) else { return Vec::new() };
        let mut pending: Vec<_> = modifiers.annotations.iter().rev().map(|it| (class.clone(), it.clone(), 0)).collect();
        let mut expanded = Vec::new();
        while let Some((class, annotation, depth)) = pending.pop() {
            let annotation_type =
                self.resolve_type(interpreter, &class, &annotation.name, &class.resolve_span(annotation.span));
            let custom = self.find_class(interpreter, &annotation_type);
            if let Some(custom) =
                custom.as_ref().filter(|_| depth < MAX_COMPOSITION_DEPTH && !interpreter.is_fuel_exhausted())
            {
                interpreter.consume_fuel(custom.get_declaration().modifiers.annotations.len());
                pending.extend(
                    custom
                        .get_declaration()
                        .modifiers
                        .annotations
                        .iter()
                        .map(|it| (custom.clone(), it.clone(), depth + 1)),
                );
            }
            expanded.push(AnnotationUse { class, annotation, is_custom: custom.is_some() });
        }
        expanded
    }

    pub(super) fn eval_unmodelled_annotations(
        &self,
        interpreter: &mut Interpreter,
        class: &JavaClass,
        modifiers: &Modifiers,
    ) -> Vec<Term> {
        let annotations = self.expand_annotations(interpreter, class, modifiers);
        annotations
            .iter()
            .filter(|it| !KNOWN_ANNOTATIONS.contains(it.get_name()))
            .map(|it| it.create_term(interpreter, &[]))
            .collect()
    }
}
