//! Form controls, each with its label, hint and error. Templates build them: `form.input("name", "Name").hint("…")`.

use std::fmt::Display;

use askama::Template;
use askama::filters::HtmlSafe;
use chrono_tz::Tz;

use super::form::Form;
use crate::app::App;
use crate::values::{MOST_CHOICES, Problem, time};

#[derive(Clone, Copy, PartialEq)]
enum Control {
    Input(&'static str),
    Area,
    Select,
    Radios,
    Boxes,
    /// One checkbox.
    Switch,
    /// A date, and optionally a time.
    Moment(Tz),
}

#[derive(Clone)]
pub struct Choice {
    value: String,
    label: String,
    hint: String,
}

impl Choice {
    pub fn new(value: impl Display, label: impl Display) -> Self {
        Self { value: value.to_string(), label: label.to_string(), hint: String::new() }
    }

    pub fn plain(value: impl Display) -> Self {
        Self::new(&value, &value)
    }

    /// One value of an enum, under its name in the API.
    pub fn of(value: impl serde::Serialize, label: impl Display) -> Self {
        Self::new(super::parts::word(value), label)
    }

    pub fn clusters(app: &App) -> Vec<Self> {
        app.clusters.iter().map(|cluster| Self::plain(cluster.name())).collect()
    }

    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: hint.to_string(), ..self }
    }
}

#[derive(Template)]
#[template(path = "parts/field.html")]
pub struct Field<'a> {
    form: &'a Form,
    name: String,
    label: String,
    hint: String,
    control: Control,
    /// Further HTML attributes, written in a template and never from input.
    attributes: &'static str,
    choices: Vec<Choice>,
    is_for_a_name: bool,
}

impl HtmlSafe for Field<'_> {}

impl Form {
    fn field(&self, name: impl Display, label: impl Display, control: Control) -> Field<'_> {
        Field {
            form: self,
            name: name.to_string(),
            label: label.to_string(),
            hint: String::new(),
            control,
            attributes: "",
            choices: Vec::new(),
            is_for_a_name: false,
        }
    }

    pub fn input(&self, name: impl Display, label: impl Display) -> Field<'_> {
        self.field(name, label, Control::Input("text"))
    }

    pub fn number(&self, name: impl Display, label: impl Display) -> Field<'_> {
        self.input(name, label).with(r#"class="short" autocomplete="off""#)
    }

    /// The only control that does not show again what was typed.
    pub fn password(&self, name: &str, label: &str) -> Field<'_> {
        self.field(name, label, Control::Input("password"))
    }

    pub fn area(&self, name: impl Display, label: impl Display) -> Field<'_> {
        self.field(name, label, Control::Area)
    }

    pub fn date(&self, name: impl Display, label: impl Display) -> Field<'_> {
        self.field(name, label, Control::Input("date")).with(r#"class="date" max="9999-12-31""#)
    }

    /// Its form has to be `multipart/form-data`.
    pub fn files(&self, label: &str) -> Field<'_> {
        self.field("attachments", label, Control::Input("file"))
    }

    pub fn switch(&self, name: impl Display, label: impl Display) -> Field<'_> {
        self.field(name, label, Control::Switch)
    }

    pub fn when(&self, name: &str, label: &str, zone: &Tz) -> Field<'_> {
        self.field(name, label, Control::Moment(*zone))
    }

    pub fn select(&self, name: impl Display, label: impl Display, choices: impl AsRef<[Choice]>) -> Field<'_> {
        self.field(name, label, Control::Select).offering(choices.as_ref())
    }

    /// A list to choose from or, where that would be too long, a field for the name. An empty value is no name.
    pub fn pick(&self, name: impl Display, label: impl Display, choices: impl AsRef<[Choice]>) -> Field<'_> {
        match choices.as_ref().iter().filter(|choice| !choice.value.is_empty()).count() > MOST_CHOICES as usize {
            true => Field { is_for_a_name: true, ..self.input(name, label) },
            false => self.select(name, label, choices),
        }
    }

    pub fn radios(&self, name: impl Display, label: impl Display, choices: impl AsRef<[Choice]>) -> Field<'_> {
        self.field(name, label, Control::Radios).offering(choices.as_ref())
    }

    pub fn boxes(&self, name: impl Display, label: impl Display, choices: impl AsRef<[Choice]>) -> Field<'_> {
        self.field(name, label, Control::Boxes).offering(choices.as_ref())
    }

    pub fn hidden(&self, name: &str) -> Field<'_> {
        self.field(name, "", Control::Input("hidden"))
    }

    pub fn summary(&self) -> Summary<'_> {
        Summary { problems: &self.problems.0 }
    }

    /// Whether any of these fields, or one inside them, has a problem.
    pub fn faults(&self, names: &str) -> bool {
        self.problems.0.iter().any(|problem| names.split(' ').any(|name| problem.field.split('.').next() == Some(name)))
    }
}

impl Field<'_> {
    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: hint.to_string(), ..self }
    }

    pub fn with(self, attributes: &'static str) -> Self {
        Self { attributes, ..self }
    }

    /// A value that is no longer on offer stays visible, rather than silently turning into another.
    fn offering(mut self, choices: &[Choice]) -> Self {
        let unlisted = self.form.list(&self.name).into_iter().filter(|_| self.control == Control::Boxes);
        let unlisted = unlisted.chain(self.form.given(&self.name).filter(|_| self.control != Control::Boxes));
        let unlisted = unlisted.filter(|value| !choices.iter().any(|choice| choice.value == *value));
        self.choices = choices.iter().cloned().chain(unlisted.map(Choice::plain)).collect();
        self
    }

    fn value(&self) -> &str {
        if matches!(self.control, Control::Input("password" | "file")) { "" } else { self.form.get(&self.name) }
    }

    fn part(&self, part: &str) -> &str {
        self.form.get(&format!("{}.{part}", self.name))
    }

    fn is_chosen(&self, choice: &Choice) -> bool {
        self.form.all(&self.name).any(|value| value == choice.value)
    }

    fn is_group(&self) -> bool {
        matches!(self.control, Control::Radios | Control::Boxes | Control::Moment(_))
    }

    fn error(&self) -> Option<&str> {
        self.form.problems.0.iter().find(|problem| problem.field == self.name).map(|problem| problem.message.as_str())
    }

    fn described_by(&self) -> String {
        let parts = [(!self.hint.is_empty(), "hint"), (self.error().is_some(), "error")];
        parts
            .into_iter()
            .filter(|(shown, _)| *shown)
            .map(|(_, part)| format!("{}-{part}", self.name))
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn city(zone: &Tz) -> String {
        zone.name().rsplit('/').next().unwrap_or_default().replace('_', " ")
    }

    /// The two readings of a time that happens twice.
    fn offsets(&self, zone: &Tz) -> Vec<(&str, String)> {
        let offsets = time::both_offsets(&format!("{}T{}", self.value(), self.part("time")), *zone);
        ["The first, before the clocks go back", "The second, after the clocks go back"]
            .into_iter()
            .zip(offsets.into_iter().flatten())
            .collect()
    }
}

#[derive(Template)]
#[template(path = "parts/summary.html")]
pub struct Summary<'a> {
    problems: &'a [Problem],
}

impl HtmlSafe for Summary<'_> {}
