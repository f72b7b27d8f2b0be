//! What a site asks besides Berth's own fields.

use std::collections::BTreeMap;

use anyhow::ensure;
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::conditions::Conditions;
use super::{Calendar, Case};
use crate::values::text::{self, list};
use crate::values::{Kind, Name, Problems, Typed};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub id: Name,
    /// Without one, it is asked for every kind.
    pub kind: Option<Kind>,
    pub label: String,
    #[serde(default)]
    pub hint: String,
    #[serde(default, rename = "type")]
    pub answer_type: AnswerType,
    #[serde(default)]
    pub choices: Vec<String>,
    #[serde(default)]
    pub required: bool,
    pub required_when: Option<Conditions>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnswerType {
    #[default]
    Text,
    Number,
    Choice,
    Date,
    Acknowledgement,
}

/// The question is kept with its answer, so that an old request shows what it was asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub question: Question,
    /// Empty if there is none.
    pub text: String,
}

impl Answer {
    pub fn is(&self, wanted: &str) -> bool {
        self.text.to_lowercase() == wanted.to_lowercase()
    }
}

impl Question {
    pub fn field(&self) -> String {
        format!("answers.{}", self.id)
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.choices.is_empty() != (self.answer_type == AnswerType::Choice),
            "type = \"choice\" and choices go together"
        );
        Ok(())
    }

    fn read(&self, typed: &str) -> Result<String, String> {
        let typed = typed.trim();
        match self.answer_type {
            _ if typed.is_empty() => Ok(String::new()),
            AnswerType::Text => text::paragraphs(typed),
            AnswerType::Number => {
                // "1.280" could be a decimal or have a thousands separator.
                let is_clear =
                    typed.split_once('.').is_some_and(|(units, decimals)| decimals.len() != 3 || units == "0");
                let decimal = typed
                    .parse::<f64>()
                    .ok()
                    .filter(|number| is_clear && number.is_finite())
                    .map(|number| number.to_string());
                let whole = Typed::of(typed).count().ok().map(|number| number.to_string());
                whole.or(decimal).ok_or_else(|| "Enter a number, like 1280 or 2.5.".into())
            }
            AnswerType::Choice => {
                let choice = self.choices.iter().find(|choice| choice.to_lowercase() == typed.to_lowercase());
                choice.cloned().ok_or_else(|| format!("The choices are {}.", list(&self.choices)))
            }
            AnswerType::Date => {
                let date = typed.parse::<NaiveDate>().ok().filter(|_| typed.find('-') == Some(4));
                date.map(|date| date.to_string())
                    .ok_or_else(|| "Enter a real date as year-month-day, like 2027-06-30.".into())
            }
            AnswerType::Acknowledgement => match typed.to_lowercase().as_str() {
                "yes" | "true" => Ok("yes".into()),
                "no" | "false" => Ok(String::new()),
                _ => Err("Answer true or false.".into()),
            },
        }
    }
}

pub fn read_answers(questions: Vec<Question>, typed: &BTreeMap<String, Typed>, problems: &mut Problems) -> Vec<Answer> {
    for id in typed.keys().filter(|id| !questions.iter().any(|question| *question.id == ***id)) {
        problems.add(&format!("answers.{}", text::excerpt(id, 64)), "This request has no such question.");
    }
    let answer = |question: Question| {
        let text =
            problems.check(&question.field(), question.read(typed.get(&*question.id).map_or("", |typed| &typed.0)))?;
        Some(Answer { question, text })
    };
    questions.into_iter().filter_map(answer).collect()
}

/// With no `case`, only what is always required can be told.
pub fn require_answers(answers: &[Answer], case: Option<&Case>, calendar: Calendar, problems: &mut Problems) {
    for Answer { question, .. } in answers.iter().filter(|answer| answer.text.is_empty()) {
        if question.required
            || question.required_when.as_ref().zip(case).is_some_and(|(when, case)| when.hold(case, calendar))
        {
            let verb = if question.answer_type == AnswerType::Acknowledgement { "Confirm" } else { "Answer" };
            problems.add(&question.field(), format!("{verb} “{}”", question.label));
        }
    }
}
