//! Decodes JSON and YAML data files into the types of test code, so that each row of a table is a claim of its own.

use super::structs::{find_attribute, match_type};
use super::{GoDialect, GoValue, create_nil, create_operation, create_tuple, is_nil};
use crate::interpreter::{Args, DataFormat, HeapId, Interpreter, LibraryCall, Value, lookup_by_name};
use crate::languages::go::syntax::builtins::{Builtin, EMBEDDED_ATTRIBUTE, TAGS_ATTRIBUTE, is_basic_type};
use crate::syntax::SequenceKind;
use crate::trace::term::SourceRange;

const MAX_DEPTH: usize = 16;

/// The format that each function reads, and the key of its struct tags.
const DECODERS: &[(&str, (DataFormat, &str))] = &[
    ("encoding/json#Unmarshal", (DataFormat::Json, "json")),
    ("sigs.k8s.io/yaml#Unmarshal", (DataFormat::Yaml, "json")),
    ("gopkg.in/yaml.v3#Unmarshal go.yaml.in/yaml#Unmarshal", (DataFormat::Yaml, "yaml")),
];

/// Returns the parsed `text` and the key of the struct tags, if `function` is a decoder and `text` is that of a data file.
fn parse_file(
    interpreter: &mut Interpreter,
    function: &Value,
    text: &Value,
    range: &SourceRange,
) -> Option<(Value, &'static str)> {
    let (format, tag_key) = lookup_by_name(DECODERS, function.as_qualified_name()?)?;
    text.as_term().filter(|text| !text.range.source.path.ends_with(".go"))?;
    Some((interpreter.parse_data(format, text, range)?, tag_key))
}

/// Passes the parsed content of a data file to its decoder, so that the layout of the file does not matter.
pub fn call_decoder(interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
    let [text, target] = &call.args.positional[..] else { return None };
    let args = Args::from_positional([parse_file(interpreter, call.callee, text, call.range)?.0, target.clone()]);
    Some(super::call_external(interpreter, call.callee.as_term()?.clone(), &args, call.range))
}

/// Returns the error of `function(text, pointer)`, and the new value of the variable, which has `target_type`.
pub fn decode_variable(
    dialect: &GoDialect,
    interpreter: &mut Interpreter,
    [function, text, pointer, target_type]: &[Value; 4],
    range: &SourceRange,
) -> Value {
    // Only a `nil` slice or map is decoded here: a struct keeps its old value in each field that the data omits.
    let is_nil_target = pointer.as_term().and_then(|it| it.args.first()).is_some_and(|it| is_nil(&it.clone().into()));
    let decoded = is_nil_target.then(|| parse_file(interpreter, function, text, range)).flatten();
    let decoded = decoded
        .and_then(|(data, tag_key)| Decoder { dialect, tag_key }.convert_value(interpreter, &data, target_type, 0));
    let results = match decoded {
        Some(value) => vec![create_nil(range), value],
        None => vec![
            interpreter.call_value(function, Args::from_positional([text.clone(), pointer.clone()]), range),
            pointer.clone(),
        ],
    };
    create_tuple(interpreter, results, range)
}

struct Decoder<'a> {
    dialect: &'a GoDialect,
    tag_key: &'static str,
}

impl Decoder<'_> {
    /// Converts `data` to `target_type`. Returns `None` if the conversion is not modeled.
    fn convert_value(
        &self,
        interpreter: &mut Interpreter,
        data: &Value,
        target_type: &Value,
        depth: usize,
    ) -> Option<Value> {
        let range = interpreter.get_value_range(data);
        Some(match match_type(target_type) {
            _ if depth > MAX_DEPTH => return None,
            _ if data.is_nullish() => self.dialect.create_zero_value(interpreter, target_type, 0, &range),
            Some((Builtin::PointerType, [pointee_type])) => {
                self.convert_value(interpreter, data, pointee_type, depth + 1)?
            }
            Some((Builtin::ListType, [item_type])) => {
                let items = data.as_object().and_then(|_| interpreter.get_known_items(data))?;
                let items = items.iter().map(|item| self.convert_value(interpreter, item, item_type, depth + 1));
                let items = items.collect::<Option<_>>()?;
                interpreter.create_list(SequenceKind::List, items, &range)
            }
            Some((Builtin::MapType, [value_type, key_type])) if key_type.as_qualified_name()? == "string" => {
                let entries = interpreter.get_known_entries(data)?.into_iter();
                let entries = entries
                    .map(|(key, value)| Some((key, self.convert_value(interpreter, &value, value_type, depth + 1)?)));
                let entries = entries.collect::<Option<_>>()?;
                interpreter.create_record(entries, &range)
            }
            _ if let Some(class) = target_type.as_object() => self.convert_struct(interpreter, data, class, depth)?,
            _ if target_type.as_qualified_name().is_some_and(|name| is_basic_type(name)) => data.clone(),
            _ if target_type.as_framework_value(GoValue::NamedType).is_some_and(|it| it.args.positional.len() == 1) => {
                data.clone()
            }
            // The type may decode itself.
            _ => create_operation(
                "decoded",
                vec![interpreter.reify_value(data), interpreter.reify_value(target_type)],
                &range,
            )
            .into(),
        })
    }

    fn convert_struct(
        &self,
        interpreter: &mut Interpreter,
        data: &Value,
        class: HeapId,
        depth: usize,
    ) -> Option<Value> {
        let (members, entries) = (interpreter.heap.list_bindings(class), interpreter.get_known_entries(data)?);
        let is_plain = find_attribute(interpreter, class, EMBEDDED_ATTRIBUTE).is_none()
            && members.iter().all(|(name, _)| !name.starts_with("Unmarshal"));
        is_plain.then_some(())?;
        let (tags, mut fields) =
            (find_attribute(interpreter, class, TAGS_ATTRIBUTE).unwrap_or_default(), Args::default());
        for (name, field_type) in
            members.iter().filter(|(name, it)| name.starts_with(char::is_uppercase) && it.as_function().is_none())
        {
            let tag = tags.as_chunks::<2>().0.iter().find(|[field, _]| field.as_string() == Some(name));
            let key = self.get_field_key(name, tag.and_then(|[_, tag]| tag.as_string()).map_or("", |tag| tag))?;
            // `encoding/json` ignores the case of a key, and the last match wins.
            let is_match = |other: &str| other == key || (self.tag_key == "json" && other.eq_ignore_ascii_case(&key));
            if let Some((_, value)) =
                entries.iter().rfind(|(other, _)| other.as_string().is_some_and(|it| is_match(it)))
            {
                fields.named.push((name.clone(), self.convert_value(interpreter, value, field_type, depth + 1)?));
            }
        }
        let range = interpreter.get_value_range(data);
        Some(self.dialect.construct_struct(interpreter, class, fields, 0, &range))
    }

    /// Returns the key of the field `name` with the struct tag `tag`, or `None` if an option affects decoding.
    fn get_field_key(&self, name: &str, tag: &str) -> Option<String> {
        let value = tag.split(' ').find_map(|it| it.strip_prefix(self.tag_key)?.strip_prefix(':')).unwrap_or_default();
        let mut parts = value.trim_matches('"').split(',');
        let key = parts.next().filter(|key| !key.is_empty()).map_or_else(|| name.to_lowercase(), String::from);
        (key != "-" && parts.all(|option| option.starts_with("omit"))).then_some(key)
    }
}
