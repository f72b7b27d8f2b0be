//! What is wrong with some input, field by field.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    /// A path such as `ceiling.gpus`; empty when no one field is at fault.
    pub field: String,
    pub message: String,
    /// It breaks a rule of the site, which an admin can override.
    pub rule: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn move_field(&mut self, from: &str, to: &str) {
        self.0.iter_mut().filter(|problem| problem.field == from).for_each(|problem| problem.field = to.into());
    }
    pub fn add(&mut self, field: &str, message: impl Into<String>) {
        self.0.push(Problem { field: field.to_owned(), message: message.into(), rule: false });
    }

    pub fn add_broken_rule(&mut self, field: &str, message: &str) {
        self.0.push(Problem { field: field.to_owned(), message: message.into(), rule: true });
    }

    /// Notes a failure and carries on, so that a form shows all of its problems at once.
    pub fn check<T>(&mut self, field: &str, parsed: Result<T, String>) -> Option<T> {
        parsed.map_err(|message| self.add(field, message)).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `value`, if every check passed. It is `None` only when one did not.
    pub fn finish<T>(self, value: Option<T>) -> Result<T, Self> {
        value.filter(|_| self.is_empty()).ok_or(self)
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.0.iter().map(|problem| match problem.field.as_str() {
            "" => problem.message.clone(),
            field => format!("{field}: {}", problem.message),
        });
        write!(f, "{}", lines.format(" "))
    }
}
