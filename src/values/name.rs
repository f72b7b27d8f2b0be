//! Names that are safe to put in a scheduler command.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

const MAX_LENGTH: usize = 64;

/// Letters, digits and `_ . - @`. A comma would make a list, and a leading `-` or `+` an operator.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, sqlx::Type)]
#[serde(try_from = "String")]
#[sqlx(transparent)]
pub struct Name(String);

impl Name {
    /// For names that the scheduler chose: nodes, partitions, GPU types.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.is_empty() {
            return Err("This cannot be empty.".into());
        }
        if let Some(bad) = text.chars().find(|c| !c.is_ascii_alphanumeric() && !"_.-@".contains(*c)) {
            let bad = if bad.is_whitespace() { "a space".into() } else { format!("“{}”", bad.escape_debug()) };
            return Err(format!("This cannot contain {bad}. Use the letters a to z, digits and _ . - @"));
        }
        if text.starts_with(['-', '.', '@']) {
            return Err(format!("This cannot start with “{}”. Start with a letter or a digit.", &text[..1]));
        }
        if text.len() > MAX_LENGTH {
            return Err(format!("Use at most {MAX_LENGTH} characters."));
        }
        Ok(Self(text.to_owned()))
    }

    /// For logins, accounts and shares. Slurm folds these to lower case, and takes digits alone for a uid.
    pub fn identifier(text: &str) -> Result<Self, String> {
        let name = Self::parse(text)?;
        if name.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err("This cannot be digits alone. Add a letter.".into());
        }
        Ok(Self(name.to_ascii_lowercase()))
    }

    /// The account at the top of the scheduler's tree, and the login that Berth never manages.
    pub fn root() -> Self {
        Self("root".into())
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text)
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logins_that_slurm_takes_are_accepted_and_folded() {
        for (typed, stored) in [("a.b", "a.b"), ("a@biology", "a@biology"), (" Alice ", "alice")] {
            assert_eq!(&*Name::identifier(typed).unwrap(), stored);
        }
    }

    #[test]
    fn values_that_change_a_command_are_refused_with_the_reason() {
        for (typed, reason) in [
            ("a,b", "“,”"),
            ("-a", "start with “-”"),
            ("+a", "“+”"),
            ("", "empty"),
            ("42002", "digits alone"),
            ("x Users=bob", "a space"),
            ("x|6", "“|”"),
            ("..", "start with"),
        ] {
            let refusal = Name::identifier(typed).unwrap_err();
            assert!(refusal.contains(reason), "{typed}: {refusal}");
        }
    }

    #[test]
    fn a_partition_keeps_its_case_and_may_be_digits() {
        assert_eq!(&*Name::parse("GPU").unwrap(), "GPU");
        assert_eq!(&*Name::parse("4090").unwrap(), "4090");
    }
}
