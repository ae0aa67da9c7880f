//! Parses JUnit XML. Only the predefined entities and character references are expanded.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::execution::test_driver::{TestResult, TestStatus};

const MAX_DEPTH: usize = 64;
const MAX_MESSAGE_BYTES: usize = 4000;
/// The limit on the name and path of a suite, which each of its results copies.
const MAX_SUITE_NAME_BYTES: usize = 2000;

pub struct ParseError {
    pub offset: usize,
    pub cause: String,
}

enum Element {
    /// A suite, with the index of its first result.
    Suite(TestResult, usize),
    Case(TestResult),
    /// A `failure`, `error` or `skipped` element without a `message` attribute, whose text is the message.
    Message,
    Other,
}

#[derive(Default)]
struct ReportParser {
    open_elements: Vec<Element>,
    results: Vec<TestResult>,
    /// One result for each suite, because a test that has subtests is reported as a suite.
    suite_results: Vec<TestResult>,
    has_root: bool,
}

pub fn parse_report(xml: &str) -> Result<Vec<TestResult>, ParseError> {
    let (mut reader, mut parser) = (Reader::from_str(xml), ReportParser::default());
    reader.config_mut().expand_empty_elements = true;
    loop {
        let offset = reader.buffer_position() as usize;
        let outcome = match reader.read_event() {
            Ok(Event::Eof) if parser.has_root && parser.open_elements.is_empty() => break,
            Ok(event) => parser.handle_event(event),
            Err(error) => Err(error.into()),
        };
        outcome.map_err(|cause| ParseError { offset, cause: cause.to_string() })?;
    }
    parser.results.append(&mut parser.suite_results);
    Ok(parser.results)
}

type ParseResult<T> = Result<T, Box<dyn std::error::Error>>;

impl ReportParser {
    fn handle_event(&mut self, event: Event) -> ParseResult<()> {
        match event {
            Event::Start(tag) => self.open_element(&tag)?,
            Event::End(_) => self.close_element(),
            Event::Text(text) => self.append_message(&text.xml10_content()),
            Event::CData(text) => self.append_message(&text.xml10_content()),
            Event::GeneralRef(name) => self.append_message(&quick_xml::escape::unescape(&format!("&{};", &*name))?),
            Event::Eof if self.has_root => return Err("the file ends inside an element".into()),
            Event::Eof => return Err("the file has no `testsuites` or `testsuite` element".into()),
            _ => {}
        }
        Ok(())
    }

    fn open_element(&mut self, tag: &BytesStart) -> ParseResult<()> {
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?.into_owned();
            attributes.push((attribute.key.as_ref().to_owned(), value));
        }
        let get_attribute = |name: &str| attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone());
        let tag_name = tag.local_name();
        let tag_name: &str = tag_name.as_ref();
        if self.open_elements.is_empty() && !matches!(tag_name, "testsuites" | "testsuite") {
            return Err(format!("the root element is `{tag_name}`, not `testsuites` or `testsuite`").into());
        }
        if self.open_elements.len() >= MAX_DEPTH {
            return Err(format!("elements are nested more than {MAX_DEPTH} deep").into());
        }
        self.has_root = true;
        let element = match (tag_name, self.open_elements.last_mut()) {
            ("testsuite" | "testcase", parent) => {
                let suite = if let Some(Element::Suite(suite, _)) = parent { Some(&*suite) } else { None };
                let is_disabled =
                    get_attribute("status").is_some_and(|it| matches!(&*it, "notrun" | "skipped" | "disabled"));
                let result = TestResult {
                    file: get_attribute("file").or_else(|| suite?.file.clone()),
                    class_name: get_attribute("classname").unwrap_or_default(),
                    suites: suite.iter().flat_map(|it| it.suites.iter().chain([&it.name])).cloned().collect(),
                    name: get_attribute("name").unwrap_or_default(),
                    status: if is_disabled { TestStatus::Skipped } else { TestStatus::Passed },
                    message: String::new(),
                };
                let inherited_bytes: usize = result.suites.iter().chain(&result.file).map(String::len).sum();
                if inherited_bytes > MAX_SUITE_NAME_BYTES {
                    return Err(format!("the names of nested suites exceed {MAX_SUITE_NAME_BYTES} bytes").into());
                }
                if tag_name == "testcase" { Element::Case(result) } else { Element::Suite(result, self.results.len()) }
            }
            ("failure" | "error" | "skipped", Some(Element::Case(case))) if !case.status.is_failure() => {
                case.message = get_attribute("message").unwrap_or_default();
                case.status = classify_outcome(tag_name, &get_attribute("type").unwrap_or_default());
                if case.message.is_empty() { Element::Message } else { Element::Other }
            }
            _ => Element::Other,
        };
        self.open_elements.push(element);
        Ok(())
    }

    fn append_message(&mut self, text: &str) {
        if let [.., Element::Case(case), Element::Message] = &mut self.open_elements[..] {
            case.message.extend(text.chars().take(MAX_MESSAGE_BYTES.saturating_sub(case.message.len())));
        }
    }

    fn close_element(&mut self) {
        match self.open_elements.pop() {
            Some(Element::Case(case)) => self.results.push(case),
            Some(Element::Suite(suite, start_index)) => {
                let members = &self.results[start_index..];
                let failure = members.iter().find(|member| member.status.is_failure());
                let passing = || members.iter().find(|member| member.status == TestStatus::Passed);
                if let Some(member) = failure.or_else(passing).or(members.first()) {
                    let (file, message) = (suite.file.or(member.file.clone()), member.message.clone());
                    let class_name = suite.suites.join(" ");
                    self.suite_results.push(TestResult { file, class_name, status: member.status, message, ..suite });
                }
            }
            _ => {}
        }
    }
}

/// Returns the status for the element `tag_name`. Some runners write `failure` for any exception, and name its type.
fn classify_outcome(tag_name: &str, exception_type: &str) -> TestStatus {
    let exception_type = exception_type.to_lowercase();
    let is_assertion = ["assert", "expect", "comparison", "fail"].iter().any(|word| exception_type.contains(word));
    match tag_name {
        "skipped" => TestStatus::Skipped,
        _ if exception_type.contains("timeout") => TestStatus::TimedOut,
        "failure" if is_assertion || exception_type.is_empty() => TestStatus::AssertionFailed,
        _ => TestStatus::Errored,
    }
}
