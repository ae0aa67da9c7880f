//! The name of something that is defined outside test code.

use std::fmt;
use std::ops::Deref;

use crate::syntax::Name;

const MODULE_DELIMITER: char = '#';

/// A dotted name (`billing.Plan.MONTHLY`), or a module and a dotted name within it (`src/billing.ts#Plan.MONTHLY`).
/// The empty name is the global namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QualifiedName(Name);

impl QualifiedName {
    /// Returns the name of the member `member` of this name.
    pub fn join_member(&self, member: &str) -> Self {
        let separator = if self.is_empty() || self.is_module() { "" } else { "." };
        Self(smol_str::format_smolstr!("{self}{separator}{member}"))
    }

    /// Returns `true` for a delimited module without members, such as `src/billing.ts#`.
    pub fn is_module(&self) -> bool {
        self.ends_with(MODULE_DELIMITER)
    }

    /// Returns `true` if this name has neither a module nor an owner, as a built-in function has.
    pub fn is_global(&self) -> bool {
        !self.contains(['.', MODULE_DELIMITER])
    }

    /// Returns the module and the dotted name within it, if the module is delimited.
    pub fn split_module(&self) -> Option<(&str, &str)> {
        self.split_once(MODULE_DELIMITER)
    }

    /// Returns the dotted name without its delimited module.
    pub fn get_local_name(&self) -> &str {
        self.rsplit_once(MODULE_DELIMITER).map_or(self, |(_, local_name)| local_name)
    }

    /// Returns the parts before and after the last dot.
    pub fn split_owner(&self) -> Option<(&str, &str)> {
        self.rsplit_once('.')
    }

    /// Iterates over the parts between dots and module delimiters.
    pub fn iter_segments(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.split(['.', MODULE_DELIMITER])
    }

    pub fn get_last_segment(&self) -> &str {
        let delimiter = self.bytes().rposition(|byte| byte == b'.' || char::from(byte) == MODULE_DELIMITER);
        &self[delimiter.map_or(0, |offset| offset + 1)..]
    }

    /// Returns the segment before the last within the module, such as the class of an enum member.
    pub fn get_owner_segment(&self) -> Option<&str> {
        self.get_local_name().rsplit('.').nth(1)
    }

    /// Returns `true` if this name is the dotted name `namespace` or one of its transitive members.
    pub fn is_within(&self, namespace: &str) -> bool {
        self.strip_prefix(namespace).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    pub fn to_name(&self) -> Name {
        self.0.clone()
    }
}

impl<T: Into<Name>> From<T> for QualifiedName {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl Deref for QualifiedName {
    type Target = Name;

    fn deref(&self) -> &Name {
        &self.0
    }
}

impl PartialEq<str> for QualifiedName {
    fn eq(&self, text: &str) -> bool {
        self.0 == text
    }
}

impl fmt::Display for QualifiedName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::QualifiedName;

    #[test]
    fn joins_members_to_modules_and_owners() {
        let join = |name: &str| QualifiedName::from(name).join_member("Plan").to_string();
        assert_eq!(["", "billing", "src/billing.ts#"].map(join), ["Plan", "billing.Plan", "src/billing.ts#Plan"]);
    }

    #[test]
    fn a_file_extension_is_not_an_owner() {
        assert_eq!(QualifiedName::from("src/billing.ts#Plan").get_owner_segment(), None);
        assert_eq!(QualifiedName::from("src/billing.ts#Plan.MONTHLY").get_owner_segment(), Some("Plan"));
    }

    #[test]
    fn a_namespace_ends_at_a_dot() {
        let is_within = |name: &str| QualifiedName::from(name).is_within("assert");
        assert_eq!(["assert", "assert.ok", "assertive.ok"].map(is_within), [true, true, false]);
    }
}
