//! Records what an application context loads although no test names it: property files and configuration classes.

use std::rc::Rc;
use std::sync::Arc;

use super::annotations::AnnotationUse;
use super::classes::JavaClass;
use super::{JavaDialect, record_framework_effect};
use crate::interpreter::global_setup::record_setting;
use crate::interpreter::{Interpreter, Value};
use crate::languages::java::imports::find_resource_directory;
use crate::project::files::{ConfigValue, create_string_value};
use crate::syntax::Source;
use crate::trace::term::{SourceRange, Term};

/// Returns the key and the undecoded value of each line of a `.properties` file, including continuation lines.
fn parse_properties(source: &Arc<Source>) -> Vec<(String, ConfigValue)> {
    const SEPARATORS: [char; 4] = ['=', ':', ' ', '\t'];
    let (mut properties, mut offset) = (Vec::new(), 0);
    for line in source.text.split_inclusive('\n') {
        let (entry, range) = (line.trim(), offset..offset + line.trim_end().len());
        offset += line.len();
        if !entry.is_empty() && !entry.starts_with(['#', '!']) {
            let (key, text) = entry.split_once(SEPARATORS).unwrap_or((entry, ""));
            properties.push((key.to_owned(), create_string_value(source, range, text.trim_start_matches(SEPARATORS))));
        }
    }
    properties
}

/// Makes the running test depend on the application context, if one of the `annotations` of its `classes` starts one.
pub fn record_context(
    dialect: &JavaDialect,
    interpreter: &mut Interpreter,
    classes: &[Rc<JavaClass>],
    annotations: &[AnnotationUse],
) {
    // `SpringBootTest`, its slices such as `WebMvcTest`, `QuarkusTest`, `MicronautTest` and Spring's own runners.
    let starts_context = |text: &str| text.contains("Spring") || text.contains("ContextConfiguration");
    let mut unknown = annotations.iter().filter(|it| it.is_unknown());
    if !unknown.any(|it| it.get_name().ends_with("Test") || starts_context(it.get_range().text())) {
        return;
    }
    for class in classes {
        for (index, member) in class.file.unit.types.iter().enumerate() {
            let is_configuration = member.modifiers.annotations.iter().any(|it| it.name.ends_with("Configuration"));
            if is_configuration
                && member.outer_index == Some(class.index)
                && let Some(configuration) = dialect.load_class(interpreter, &class.file, index)
            {
                let range = class.resolve_span(member.span);
                let literal = dialect.create_class_literal(interpreter, &Value::Object(configuration.id), &range);
                let term = interpreter.reify_value(&literal);
                record_framework_effect(interpreter, term, &range);
            }
        }
    }
    let project = interpreter.project;
    let directory = classes.first().and_then(|it| find_resource_directory(project, &it.file.source.path));
    let Some((directory, _)) = directory else { return };
    for entry in project.list_directory(&directory).iter() {
        let (path, name) = (entry.join_to_directory(&directory), entry.name.to_string());
        let Some((stem, extension)) = name.rsplit_once('.') else { continue };
        let mut settings: Vec<(String, ConfigValue)> = match extension {
            "sql" if matches!(stem, "data" | "import") => {
                let content =
                    interpreter.escape_value(&Interpreter::create_absolute_path(&path, &annotations[0].get_range()));
                record_setting(interpreter, &name, content);
                continue;
            }
            _ if !stem.starts_with("application") => continue,
            "properties" => project.load_source(&path).map(|it| parse_properties(&it)).unwrap_or_default(),
            _ => Vec::from_iter(project.load_config(&path).map(|it| (String::new(), (*it).clone()))),
        };
        while let Some((key, value)) = settings.pop() {
            let join_key = |child: &str| if key.is_empty() { child.to_owned() } else { format!("{key}.{child}") };
            settings.extend(value.as_entries().iter().map(|(child, it)| (join_key(child), it.clone())));
            if value.as_entries().is_empty()
                && !project.languages.is_infrastructure_setting(&key.to_uppercase().replace(['.', '-'], "_"))
            {
                let text = Term::new_string(value.to_string(), SourceRange::new(&value.source, 0, value.span));
                record_setting(interpreter, &format!("{stem} {key}"), text);
            }
        }
    }
}
