//! A form's values exactly as typed, with whatever is wrong with them.

use crate::app::App;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use chrono_tz::Tz;
use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde_json::{Value, json};

use super::frame::{Reply, page};
use crate::error::{Error, Result};
use crate::values::time::{self, Edge};
use crate::values::{AmountsInput, BudgetInput, Problems, Typed};

#[derive(Clone, Default)]
pub struct Form {
    values: Vec<(String, String)>,
    pub problems: Problems,
    refused_with: Option<StatusCode>,
}

/// The body of a POST, or the query of a GET.
impl FromRequest<App> for Form {
    type Rejection = StatusCode;

    async fn from_request(request: Request, app: &App) -> Result<Self, StatusCode> {
        if request
            .headers()
            .get(header::CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/form-data"))
        {
            return super::upload::read(request, app).await;
        }
        let axum::Form(values) =
            axum::Form::from_request(request, app).await.map_err(|rejection| rejection.status())?;
        Ok(Self { values, ..Self::default() })
    }
}

impl Form {
    /// The form that would send `input`. Nested fields are named like `ceiling.gpus`.
    pub fn of(input: impl Serialize) -> Self {
        let mut form = Self::default();
        form.fill("", json!(input));
        form
    }

    fn fill(&mut self, name: &str, value: Value) {
        match value {
            Value::Object(fields) => fields
                .into_iter()
                .for_each(|(key, value)| self.fill(format!("{name}.{key}").trim_start_matches('.'), value)),
            Value::Array(items) => items.into_iter().for_each(|item| self.fill(name, item)),
            Value::Null | Value::Bool(false) => {}
            Value::String(text) => self.values.push((name.into(), text)),
            other => self.values.push((name.into(), other.to_string())),
        }
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.values.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn pairs(&self) -> impl Iterator<Item = &(String, String)> {
        self.values.iter()
    }

    /// The ids of the files that came with it, now or before.
    pub fn attachments(&self) -> Vec<i64> {
        self.all("uploaded").flat_map(str::parse).collect()
    }

    pub fn budget(&self) -> BudgetInput {
        BudgetInput {
            core_hours: self.given("budget.core_hours").map(Typed),
            gpu_hours: self.given("budget.gpu_hours").map(Typed),
        }
    }

    /// Whether an admin could get past its problems by overriding a rule.
    pub fn breaks_a_rule(&self) -> bool {
        self.problems.0.iter().any(|problem| problem.rule) || self.given("override").is_some()
    }

    pub fn get(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    /// Whether the form had this field at all, even empty.
    pub fn has(&self, name: &str) -> bool {
        self.all(name).next().is_some()
    }

    pub fn given(&self, name: &str) -> Option<String> {
        Some(self.get(name).trim()).filter(|text| !text.is_empty()).map(str::to_owned)
    }

    /// A value from a fixed list, if it is one of them.
    pub fn choice<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(self.get(name).into_deserializer()).map_err(|_: serde::de::value::Error| ()).ok()
    }

    /// Ticked boxes, or names separated by spaces, commas, semicolons or lines.
    pub fn list(&self, name: &str) -> Vec<String> {
        let words = self.all(name).flat_map(|text| text.split(|c: char| c.is_whitespace() || ",;".contains(c)));
        words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
    }

    pub fn amounts(&self, name: &str) -> AmountsInput {
        let amount = |field: &str| self.given(&format!("{name}.{field}")).map(Typed);
        let prefix = format!("{name}.gpu_types.");
        let types = self
            .values
            .iter()
            .filter_map(|(key, _)| Some((key.strip_prefix(&prefix)?.to_owned(), Typed(self.given(key)?))));
        AmountsInput {
            cores: amount("cores"),
            memory_gib: amount("memory_gib"),
            gpus: amount("gpus"),
            jobs: amount("jobs"),
            gpu_types: types.collect(),
        }
    }

    /// A date field and its time field as one text.
    pub fn moment(&self, name: &str, zone: Tz) -> Option<String> {
        let Some(clock) = self.given(&format!("{name}.time")) else { return self.given(name) };
        let local = format!("{}T{clock}", self.get(name).trim());
        let offset = time::both_offsets(&local, zone).and_then(|_| self.given(&format!("{name}.offset")));
        Some(local + &offset.unwrap_or_default())
    }

    pub fn split_times(&mut self, zone: Tz) {
        self.split_moment("starts_at", zone, Edge::Start);
        self.split_moment("ends_at", zone, Edge::End);
    }

    /// Spreads the time in the field `name` over a date field and a time field.
    pub fn split_moment(&mut self, name: &str, zone: Tz, edge: Edge) {
        let text = time::parse(self.get(name), zone, edge)
            .map_or_else(|_| self.get(name).to_owned(), |time| time::to_input(time, zone, edge));
        let (date, clock) = text.split_once('T').unwrap_or((&text, ""));
        let (clock, offset) = clock.split_at(clock.find(['+', '-']).unwrap_or(clock.len()));
        self.set(name, date);
        self.set(&format!("{name}.time"), clock);
        self.set(&format!("{name}.offset"), offset);
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.remove(name);
        self.push(name, value);
    }

    pub fn push(&mut self, name: &str, value: impl ToString) {
        self.values.push((name.into(), value.to_string()));
    }

    pub fn set_default(&mut self, name: &str, value: Option<impl ToString>) {
        if let Some(value) = value.filter(|_| self.given(name).is_none()) {
            self.set(name, value);
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.values.retain(|(key, _)| key != name);
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.values.retain(|(name, _)| keep(name));
    }

    pub fn only(mut self, names: &[&str]) -> Self {
        self.values.retain(|(key, _)| names.contains(&key.as_str()));
        self
    }

    /// Adds the fields of `other` that this form lacks.
    pub fn or(mut self, other: Self) -> Self {
        let missing: Vec<_> = other.values.into_iter().filter(|(name, _)| !self.has(name)).collect();
        self.values.extend(missing);
        self
    }

    /// The query string of this form, with `name` set to `value`.
    pub fn query_with(&self, name: &str, value: &str) -> String {
        let kept = self.values.iter().filter(|(key, text)| key != name && key != "done" && !text.is_empty());
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).append_pair(name, value).finish()
    }

    /// Keeps a refusal, to show it above everything that was typed. Other errors pass.
    pub fn refused(mut self, error: Error) -> Result<Self> {
        self.refused_with = Some(error.status());
        match error {
            Error::Unauthenticated | Error::NotFound | Error::Internal(_) => return Err(error),
            Error::Invalid(problems) => self.problems = problems,
            // The summary then links to them.
            Error::NodesTaken { message, alternatives, .. } if !alternatives.is_empty() => {
                self.problems.add("outlook", message)
            }
            other => self.problems.add("", other.to_string()),
        }
        Ok(self)
    }

    pub fn page(&self, title: impl ToString, content: impl askama::Template) -> Reply {
        Ok((self.refused_with.unwrap_or_default(), page(title, content)?).into_response())
    }
}
