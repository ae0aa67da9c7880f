//! Parses a runner's command line with its [`OptionTable`].

use super::options::{OptionClass, OptionTable, TableEntry, UnmodelledOption, hash_named_files};
use super::pattern::resolve_config_path;
use crate::project::files::{ConfigData, ConfigValue, FileCache, create_string_value};

const MAX_ARGUMENT_FILE_DEPTH: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct CommandLine {
    /// The modelled flags, spelled as in their table, with their values. A flag without a value has the value `true`.
    pub flags: Vec<(String, ConfigValue)>,
    pub paths: Vec<ConfigValue>,
    pub unmodelled_options: Vec<UnmodelledOption>,
}

impl CommandLine {
    pub fn extend(&mut self, other: Self) {
        self.flags.extend(other.flags);
        self.paths.extend(other.paths);
        self.unmodelled_options.extend(other.unmodelled_options);
    }

    /// Returns the values of the flag that has any of the names in `aliases`.
    pub fn get_flag_values<'a>(&'a self, aliases: &[&str]) -> Vec<&'a ConfigValue> {
        self.flags.iter().filter(|(flag, _)| aliases.contains(&flag.as_str())).map(|(_, value)| value).collect()
    }

    pub fn get_last_flag_value(&self, aliases: &[&str]) -> Option<&ConfigValue> {
        self.get_flag_values(aliases).pop()
    }
}

impl OptionTable {
    /// Parses the `arguments` of a command that runs in `directory`. Every value is located at `origin`.
    pub fn parse_arguments(
        &self,
        files: &FileCache,
        directory: &str,
        arguments: &[String],
        origin: &ConfigValue,
    ) -> CommandLine {
        let mut parser = ArgumentParser { table: self, files, directory, origin, command_line: CommandLine::default() };
        parser.parse_all(arguments, 0);
        parser.command_line
    }

    /// Parses the flags before the first operand in `arguments`, and returns them with the remaining arguments.
    /// `directory` and `origin` are as in `parse_arguments`.
    pub fn parse_leading_flags(
        &self,
        files: &FileCache,
        directory: &str,
        mut arguments: &[String],
        origin: &ConfigValue,
    ) -> (CommandLine, Vec<String>) {
        let mut parser = ArgumentParser { table: self, files, directory, origin, command_line: CommandLine::default() };
        while let [flag, rest @ ..] = arguments
            && flag.starts_with('-')
        {
            if flag == "--" {
                return (parser.command_line, rest.to_vec());
            }
            // An unknown flag takes no value here, because the next word may be the wrapped command.
            let values = if self.find_entry(flag).is_some() { rest } else { &[] };
            arguments = &rest[parser.parse_flag(flag, values)..];
        }
        (parser.command_line, arguments.to_vec())
    }
}

struct ArgumentParser<'a> {
    table: &'a OptionTable,
    files: &'a FileCache,
    directory: &'a str,
    origin: &'a ConfigValue,
    command_line: CommandLine,
}

impl ArgumentParser<'_> {
    fn parse_all(&mut self, mut arguments: &[String], depth: usize) {
        let mut has_dynamic_operand = false;
        while let [argument, rest @ ..] = arguments {
            arguments = rest;
            let argument_file = argument.strip_prefix('@').filter(|_| depth < MAX_ARGUMENT_FILE_DEPTH);
            if argument == "--" || argument.is_empty() {
                continue;
            } else if argument.starts_with('-') {
                arguments = &rest[self.parse_flag(argument, rest)..];
            } else if let Some(source) =
                argument_file.and_then(|it| self.files.load_source(&resolve_config_path(self.directory, it)))
            {
                let lines: Vec<_> = source.text.lines().map(|line| line.trim().to_owned()).collect();
                let origin = create_string_value(&source, 0..source.text.len(), "");
                let mut parser = ArgumentParser { origin: &origin, command_line: CommandLine::default(), ..*self };
                parser.parse_all(&lines, depth + 1);
                self.command_line.extend(parser.command_line);
            } else if is_dynamic(argument) {
                has_dynamic_operand = true;
                self.add_unmodelled_option("", &self.create_value(argument, argument), OptionClass::Unknown);
            } else {
                self.command_line.paths.push(self.create_value(argument, argument));
            }
        }
        // A dynamic operand may select any test, so the literal paths no longer restrict the selection.
        if has_dynamic_operand {
            for path in std::mem::take(&mut self.command_line.paths) {
                self.command_line.unmodelled_options.push(UnmodelledOption::new(&path, path.to_string()));
            }
        }
    }

    /// Parses the flag `word`, and returns the number of words of `rest` that are its values.
    fn parse_flag(&mut self, word: &str, rest: &[String]) -> usize {
        let (mut name, mut attached) =
            word.split_once('=').map_or((word.to_owned(), None), |(name, it)| (name.to_owned(), Some(it)));
        let find_negated = |name: &str| {
            let entry = self.table.find_entry(&format!("--{}", name.strip_prefix("--no-")?))?;
            (entry.class == OptionClass::Harmless).then_some(TableEntry { arity: "", ..entry })
        };
        let mut entry = self.table.find_entry(&name).or_else(|| find_negated(&name));
        // Single-letter flags can be combined, and the last one can have its value attached: `-vxm`, `-n4`.
        if entry.is_none() && !word.starts_with("--") {
            for (offset, letter) in word.char_indices().skip(1) {
                let Some(short) = self.table.find_entry(&format!("-{letter}")) else { break };
                let remainder = &word[offset + letter.len_utf8()..];
                if !short.arity.is_empty() || remainder.is_empty() {
                    (name, attached) =
                        (short.name.to_owned(), Some(remainder.trim_start_matches('=')).filter(|it| !it.is_empty()));
                    entry = Some(short);
                    break;
                } else if short.class != OptionClass::Harmless {
                    self.parse_flag(short.name, &[]);
                }
            }
        }
        // An unknown flag is assumed to take a value, so that its value is never parsed as a path.
        let TableEntry { class, name: listed_name, arity } =
            entry.unwrap_or(TableEntry { class: OptionClass::Unknown, name: "*", arity: "=?" });
        let name = if listed_name.ends_with('*') { &name } else { listed_name };
        let operand_count = rest.iter().take_while(|it| !it.starts_with('-')).count();
        let value_count = match arity {
            "=..." => operand_count,
            _ if attached.is_some() => 0,
            "=" => rest.len().min(1),
            "=?" => operand_count.min(1),
            _ => usize::from(rest.first().is_some_and(|it| it == "true" || it == "false")),
        };
        let texts = attached.into_iter().chain(rest[..value_count].iter().map(String::as_str));
        let mut values: Vec<_> = texts.map(|text| self.create_value(text, word)).collect();
        values.resize(values.len().max(1), self.origin.narrow_to_text(word).with_data(ConfigData::Bool(true)));
        for value in values {
            match class {
                OptionClass::Harmless => {}
                OptionClass::Modelled if !value.as_str().is_some_and(is_dynamic) => {
                    self.command_line.flags.push((name.to_owned(), value))
                }
                _ => self.add_unmodelled_option(name, &value, class),
            }
        }
        value_count
    }

    /// Returns the string `text`, located at the occurrence of `word` in the origin.
    fn create_value(&self, text: &str, word: &str) -> ConfigValue {
        self.origin.narrow_to_text(word).with_data(ConfigData::String(text.to_owned()))
    }

    fn add_unmodelled_option(&mut self, name: &str, value: &ConfigValue, class: OptionClass) {
        let text = format!("{name} {}", value.as_str().unwrap_or_default());
        self.command_line.unmodelled_options.push(UnmodelledOption {
            digest: hash_named_files(self.files, self.directory, value),
            alters_outcome: class == OptionClass::Outcome,
            ..UnmodelledOption::new(value, text.trim())
        });
    }
}

/// Returns `true` if `word` still contains an expansion, so that its value is known only at run time.
pub fn is_dynamic(word: &str) -> bool {
    let starts_expansion = |rest: &str| rest.starts_with(|it: char| it.is_ascii_alphanumeric() || "_{(".contains(it));
    word.contains('`') || word.split('$').skip(1).any(starts_expansion)
}
