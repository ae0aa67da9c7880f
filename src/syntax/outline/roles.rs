//! Infers the `Role` of each statement, such as test, suite or setup, from its attributes and header.

use std::ops::Range;

use super::{Outline, StatementId, Terminator, TokenKind};
use crate::util::text::split_words;

/// The number of tokens of a header that are searched for keywords.
const MAX_HEADER_TOKENS: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Test,
    /// A class, a group of tests, or any other statement that contains tests. The file is one too.
    Suite,
    /// An assertion that is a statement of its own. It does not affect its siblings.
    Assertion,
    /// A function, variable or type. It affects only code that references it.
    Definition,
    Import,
    /// A hook, or any statement that may affect all tests in its scope.
    Setup,
    /// A conditional or informational preprocessor directive, or a docstring.
    Directive,
}

/// Whether a statement is inside a test, where only a subtest call declares another test.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Suite,
    TestBody,
}

impl Outline {
    pub(super) fn assign_roles(&mut self) {
        let mut scopes = vec![Scope::Suite; self.statements.len()];
        for id in 1..self.statements.len() {
            let scope = self.statements[id].parent.map_or(Scope::Suite, |parent| scopes[parent]);
            (self.statements[id].name, self.statements[id].title) = (self.find_name(id), self.find_title(id));
            let role = self.infer_role(id, scope);
            scopes[id] = if role == Role::Test && self.has_test_keyword(id) { Scope::TestBody } else { scope };
            self.statements[id].role = role;
        }
        // A statement that contains tests is a suite, unless a keyword makes it a test or a hook.
        for id in (1..self.statements.len()).rev() {
            let statement = &self.statements[id];
            let has_tests = statement.children.iter().any(|child| self.declares_tests(*child));
            let may_be_suite = match statement.role {
                Role::Test => !self.has_test_keyword(id),
                Role::Setup => !self.is_hook(id),
                role => matches!(role, Role::Definition | Role::Assertion),
            };
            if has_tests && may_be_suite {
                self.statements[id].role = Role::Suite;
            }
        }
    }

    /// Returns `true` if statement `id` is a test or contains one.
    pub fn declares_tests(&self, id: StatementId) -> bool {
        let statement = &self.statements[id];
        statement.role == Role::Test
            || (statement.role == Role::Suite && statement.children.iter().any(|child| self.declares_tests(*child)))
    }

    fn infer_role(&self, id: StatementId, scope: Scope) -> Role {
        let (statement, vocabulary) = (&self.statements[id], self.syntax.vocabulary);
        let (first, has_body) = (statement.header.start, statement.has_body);
        let first_text = self.get_text(first);
        if self.tokens[first].kind == TokenKind::Line {
            return match self.get_directive_words(first).next() {
                Some("define" | "undef") => Role::Definition,
                Some("include" | "import") => Role::Import,
                _ => Role::Directive,
            };
        }
        if self.is_docstring(id) {
            return Role::Directive;
        }
        let is_variable = self.get_text(first + 1) == "=" || (self.get_text(first + 1) == "." && first_text != "from");
        if vocabulary.imports.contains(first_text)
            && !is_variable
            && (!has_body || matches!(first_text, "import" | "use" | "alias"))
        {
            let is_mixin = vocabulary.mixins.contains(first_text) && statement.parent != Some(Self::ROOT);
            // A build constraint or a file annotation above the imports applies to every test.
            let has_file_attribute = (statement.tokens.start..first).any(|index| self.get_text(index).contains(':'));
            return if is_mixin || has_file_attribute { Role::Setup } else { Role::Import };
        }
        let is_control_flow = vocabulary.control_flow.contains(first_text);
        let is_assignment = self.get_text(self.find_leading_words_end(id)) == "=";
        let is_declaration = has_body && !is_control_flow;
        let is_named_by_keyword = self.iter_leading_words(id).any(|word| vocabulary.definitions.contains(word));
        let has_assertion_name = || {
            let mut words = statement.header.clone().take(MAX_HEADER_TOKENS).map(|index| self.get_text(index));
            first_text == "[" || words.any(|word| vocabulary.assertions.contains_normalized(get_first_subword(word)))
        };
        match scope {
            _ if self.is_injected_hook(id) => Role::Definition,
            _ if self.is_hook(id) => Role::Setup,
            Scope::Suite if is_declaration && self.has_suite_keyword(id) && !is_assignment => Role::Suite,
            Scope::Suite if !is_control_flow && self.has_test_keyword(id) => Role::Test,
            Scope::Suite if is_declaration && statement.title.is_some() && !is_named_by_keyword => Role::Test,
            Scope::TestBody if is_declaration && self.is_subtest(id) => Role::Test,
            _ if statement.name.is_some() => Role::Definition,
            _ if !is_control_flow && has_assertion_name() => Role::Assertion,
            _ => Role::Setup,
        }
    }

    pub fn is_docstring(&self, id: StatementId) -> bool {
        let statement = &self.statements[id];
        let is_first = statement.parent.is_some_and(|parent| self.statements[parent].children.first() == Some(&id));
        let (start, end) = (statement.tokens.start, statement.tokens.end);
        let is_prefixed = end == start + 2 && self.get_text(start).len() == 1 && self.is_word(start);
        self.syntax.has_docstrings && is_first && self.is_string(end - 1) && (end == start + 1 || is_prefixed)
    }

    /// Returns the words of the preprocessor directive at `index`.
    pub fn get_directive_words(&self, index: usize) -> impl Iterator<Item = &str> {
        split_words(self.get_text(index).strip_prefix('#').unwrap_or_default())
    }

    pub fn has_test_attribute(&self, id: StatementId) -> bool {
        self.iter_attribute_names(id).any(|name| {
            let attributes = self.syntax.vocabulary.test_attributes;
            attributes.contains_normalized(name) || attributes.contains_normalized(get_last_subword(name))
        })
    }

    /// Returns `true` if an attribute, the name or the callee of statement `id` marks it as a test.
    fn has_test_keyword(&self, id: StatementId) -> bool {
        let (statement, tests) = (&self.statements[id], self.syntax.vocabulary.tests);
        let is_test_name = |word: &str| {
            tests.contains_normalized(get_first_subword(word))
                || (word.ends_with("_test")
                    || tests.contains_normalized(get_last_subword(word)) && statement.title.is_some())
        };
        let name = statement.name.map(|index| self.get_unquoted_text(index));
        let is_assignment = name.is_some()
            && statement.name.map(|index| index + 1) == Some(self.find_leading_words_end(id))
            && self.get_text(self.find_leading_words_end(id)) == "=";
        let is_call_of_test = || name.is_none() && self.iter_leading_words(id).take(2).any(is_test_name);
        self.has_test_attribute(id)
            || (statement.has_body && !is_assignment && name.is_some_and(is_test_name))
            || ((statement.has_body || statement.title.is_some()) && is_call_of_test())
    }

    fn is_subtest(&self, id: StatementId) -> bool {
        self.iter_leading_words(id).last().is_some_and(|word| self.syntax.vocabulary.subtests.contains(word))
    }

    /// Returns `true` if statement `id` defines a function with the name of its class.
    pub fn is_constructor(&self, id: StatementId) -> bool {
        let statement = &self.statements[id];
        let names = statement.name.zip(statement.parent.and_then(|parent| self.statements[parent].name));
        names.is_some_and(|(name, class_name)| self.get_text(name) == self.get_text(class_name))
    }

    pub fn has_suite_keyword(&self, id: StatementId) -> bool {
        self.iter_leading_words(id).any(|word| self.syntax.vocabulary.suites.contains(word))
    }

    /// Returns `true` if statement `id` is a fixture that runs only for the tests that reference its name.
    fn is_injected_hook(&self, id: StatementId) -> bool {
        let (statement, vocabulary) = (&self.statements[id], self.syntax.vocabulary);
        let mut attribute_tokens = (statement.tokens.start..statement.header.start).map(|index| self.get_text(index));
        statement.name.is_some()
            && self.iter_attribute_names(id).any(|name| vocabulary.injected_hooks.contains(name))
            && !attribute_tokens.any(|text| text == "*" || vocabulary.implicit_hook_options.contains(text))
    }

    pub fn is_hook(&self, id: StatementId) -> bool {
        let (statement, hooks) = (&self.statements[id], self.syntax.vocabulary.hooks);
        let first = statement.header.start;
        let has_hook_name = || match statement.name {
            _ if self.get_text(first + 1) == "!" => hooks.contains(&[self.get_text(first), "!"].concat()),
            Some(name) => {
                hooks.contains_normalized(self.get_text(name))
                    || self.iter_leading_words(id).any(|modifier| hooks.contains(modifier))
            }
            None => self.iter_leading_words(id).any(|word| hooks.contains_normalized(word)),
        };
        !self.has_test_attribute(id)
            && (self.iter_attribute_names(id).any(|name| hooks.contains_normalized(name))
                || (!self.has_suite_keyword(id) && (self.is_constructor(id) || has_hook_name())))
    }

    /// Returns `true` if statement `id` is a test or a suite that prevents the others from running.
    pub fn is_focused(&self, id: StatementId) -> bool {
        let (statement, vocabulary) = (&self.statements[id], self.syntax.vocabulary);
        // The header of a section is prose.
        let end = if self.syntax.has_sections() { statement.header.start } else { statement.header.end };
        let code = (statement.tokens.start..end).filter(|index| !self.is_string(*index));
        let title = statement.title.map_or("", |index| self.get_unquoted_text(index));
        matches!(statement.role, Role::Test | Role::Suite)
            && (self.iter_leading_words(id).any(|word| vocabulary.focused_declarations.contains(word))
                || title.get(..2).is_some_and(|prefix| vocabulary.focus_options.contains(prefix))
                || code
                    .flat_map(|index| split_words(self.get_text(index)))
                    .any(|word| vocabulary.focus_options.contains_normalized(word)))
    }

    /// Yields the unqualified name of each attribute of statement `id`.
    fn iter_attribute_names(&self, id: StatementId) -> impl Iterator<Item = &str> {
        let attributes = self.statements[id].tokens.start..self.statements[id].header.start;
        let names = self.iter_tokens_outside_parentheses(attributes).filter(|index| self.get_text(index + 1) != ".");
        names.filter_map(|index| split_words(self.get_text(index)).next())
    }

    fn iter_tokens_outside_parentheses(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let get_next =
            |index: &usize| Some(1 + if self.get_text(*index) == "(" { self.tokens[*index].closer } else { *index });
        std::iter::successors(Some(range.start), get_next).take_while(move |index| *index < range.end)
    }

    /// Yields the words of the header that precede its arguments, its title, its base types or its assigned value.
    pub fn iter_leading_words(&self, id: StatementId) -> impl Iterator<Item = &str> {
        let indexes = self.statements[id].header.start..self.find_leading_words_end(id);
        indexes.filter(|index| self.is_word(*index)).map(|index| self.get_text(index))
    }

    /// Returns the index of the token that ends `iter_leading_words`, such as the `(` of `void refund() {`.
    fn find_leading_words_end(&self, id: StatementId) -> usize {
        let header = &self.statements[id].header;
        let end = header.end.min(header.start + MAX_HEADER_TOKENS);
        let is_end = |index: &usize| match self.get_text(*index) {
            ":" => ![index.saturating_sub(1), index + 1].iter().any(|it| matches!(self.get_text(*it), ":" | "=")),
            // A method's receiver, in parentheses after `func`, precedes its name.
            "(" => *index == header.start || self.get_text(index - 1) != "func",
            text => matches!(text, "{" | "=" | ";" | "do" | "extends") || self.is_string(*index),
        };
        self.iter_tokens_outside_parentheses(header.start..end).find(is_end).unwrap_or(end)
    }

    fn find_title(&self, id: StatementId) -> Option<usize> {
        let (header, end) = (&self.statements[id].header, self.find_leading_words_end(id));
        let first_argument = if self.get_text(end) == "(" { end + 1 } else { end };
        // In `each(rows)("title")`, the title is in the second list of arguments.
        let second_list = self.tokens.get(end).map_or(end, |token| token.closer + 1);
        let candidates = [Some(first_argument), (self.get_text(second_list) == "(").then_some(second_list + 1)];
        candidates
            .into_iter()
            .flatten()
            .find(|index| *index < self.statements[id].tokens.end.max(header.end) && self.is_string(*index))
    }

    fn find_name(&self, id: StatementId) -> Option<usize> {
        let (statement, vocabulary) = (&self.statements[id], self.syntax.vocabulary);
        let (start, end) = (statement.header.start, self.find_leading_words_end(id));
        if vocabulary.control_flow.contains(self.get_text(start)) {
            return None;
        }
        let last_word = (start..end).rfind(|index| self.is_word(*index));
        let is_keyword = |index: &usize| {
            vocabulary.definitions.contains(self.get_text(*index))
                && (*index == start
                    || self.get_text(index - 1) != "."
                    || self.get_text(index + 1) == ":"
                    || self.is_string(index + 1))
        };
        if let Some(keyword) = (start..end).rfind(is_keyword) {
            // A parameter list or an assigned value directly follows the name, even after a type or a receiver.
            let is_last_word_name = matches!(self.get_text(end), "(" | "=") && last_word > Some(keyword);
            let mut following = keyword + 1..statement.header.end.min(keyword + 5);
            let first_name = following.find(|index| self.is_word(*index) || self.is_string(*index));
            return if is_last_word_name { last_word } else { first_name };
        }
        // An exported variable of a shell is part of the environment of every command.
        if self.syntax.terminator == Terminator::Command && vocabulary.exports.contains(self.get_text(start)) {
            return None;
        }
        let has_member_access = (start..end).any(|index| matches!(self.get_text(index), "." | "-"));
        let word_count = self.iter_leading_words(id).count();
        let is_typed = self.syntax.terminator == Terminator::Semicolon && !self.syntax.is_case_insensitive;
        let has_plain_body = || {
            let after = self.tokens[end].closer + 1;
            // The arguments of a macro or a call that declares a test name it, as in `TEST(Refunds, Prorates) {`.
            let declares_test = word_count == 1
                && after > end + 2
                && vocabulary.tests.contains_normalized(get_first_subword(self.get_text(start)));
            statement.has_body && self.get_text(after) == "{" && !self.is_string(end + 1) && !declares_test
        };
        let is_definition = match self.get_text(end) {
            "=" => word_count == 1 || (!has_member_access && self.get_text(end + 1) != "="),
            "(" => {
                (is_typed && word_count > 1 && self.is_declarator(last_word?))
                    || (!has_member_access && has_plain_body())
            }
            "{" | ";" => is_typed && word_count > 1 && self.is_declarator(last_word?),
            _ => {
                return (self.get_text(start) == "@" && !statement.has_body && self.is_word(start + 1))
                    .then_some(start + 1);
            }
        };
        last_word.filter(|_| is_definition)
    }

    /// Returns `true` if the word at `index` follows a type.
    fn is_declarator(&self, index: usize) -> bool {
        let previous = self.get_text(index - 1);
        let is_arrow = previous == ">" && self.get_text(index.saturating_sub(2)) == "-";
        self.is_word(index - 1) || (matches!(previous, ">" | "]" | "?" | "*" | "&" | "$") && !is_arrow)
    }
}

/// Returns the first word of an identifier in snake case or camel case.
fn get_first_subword(identifier: &str) -> &str {
    let identifier = identifier.trim_start_matches('_');
    let mut pairs = identifier.char_indices().skip(1).zip(identifier.chars());
    let boundary =
        pairs.find(|((_, next), previous)| !next.is_alphabetic() || (next.is_uppercase() && previous.is_lowercase()));
    boundary.map_or(identifier, |((offset, _), _)| &identifier[..offset])
}

/// Returns the last word of an identifier in snake case or camel case.
fn get_last_subword(identifier: &str) -> &str {
    let last = identifier.rsplit('_').next().unwrap_or(identifier);
    let is_camel_case = last.contains(char::is_lowercase);
    &last[last.rfind(char::is_uppercase).filter(|_| is_camel_case).unwrap_or(0)..]
}
