//! What granting a request would do, or what stands in its way. It stands beside a form and follows the typing.

use askama::Template;
use askama::filters::HtmlSafe;

use crate::error::{Error, Result};
use crate::requests::Assessment;
use crate::values::{Alternative, Change, Office, RequestId, text};
use crate::web::charts::LimitChart;
use crate::web::form::Form;
use crate::web::parts::{Lines, Times};

#[derive(Template)]
#[template(path = "requests/outlook.html")]
pub struct Outlook {
    times: Times,
    found: Option<Assessment>,
    obstacles: Vec<String>,
    pub alternatives: Vec<Alternative>,
    pub chooser: Chooser,
    /// For someone who is about to file.
    pub deciders: Option<Vec<(Office, Vec<String>)>>,
    /// Offers a linked exception, and says whether that is ticked.
    link_box: Option<bool>,
}

impl HtmlSafe for Outlook {}

/// Who can take an alternative.
#[derive(Clone, Copy, PartialEq)]
pub enum Chooser {
    Nobody,
    /// Whoever fills in the form.
    Filer,
    /// Whoever may edit this request.
    Editor(RequestId),
    /// Only what is less than was asked.
    Approver,
}

impl Outlook {
    /// With a form that is `being_filled`, a field that is still empty is no obstacle.
    pub fn new(assessed: Result<Assessment>, times: Times, being_filled: Option<&Form>) -> Result<Self> {
        let chooser = if being_filled.is_some() { Chooser::Filer } else { Chooser::Nobody };
        let mut outlook = Self {
            times,
            found: None,
            obstacles: Vec::new(),
            alternatives: Vec::new(),
            chooser,
            deciders: None,
            link_box: None,
        };
        let is_offered = assessed.as_ref().is_ok_and(|found| found.offers_link);
        outlook.link_box =
            being_filled.map(|form| form.given("raise_limits").is_some()).filter(|is_ticked| *is_ticked || is_offered);
        match assessed {
            Ok(found) => outlook.found = Some(found),
            Err(Error::Invalid(problems)) => {
                let is_due = |field: &str| {
                    being_filled.is_none_or(|form| {
                        form.given(field).is_some()
                            || ["owner", "jobs"].contains(&field)
                            || field == "node_type" && form.given("nodes").is_some()
                    })
                };
                outlook.obstacles = problems
                    .0
                    .into_iter()
                    .filter(|problem| problem.rule || is_due(&problem.field))
                    .map(|problem| problem.message)
                    .collect();
            }
            Err(Error::NodesTaken { message, alternatives, .. }) => {
                (outlook.obstacles, outlook.alternatives) = (vec![message], alternatives)
            }
            Err(error @ (Error::Internal(_) | Error::NotFound)) => return Err(error),
            Err(other) => outlook.obstacles.push(other.to_string()),
        }
        Ok(outlook)
    }

    pub fn chosen_by(self, chooser: Chooser) -> Self {
        Self { chooser, ..self }
    }

    fn is_button(&self, alternative: &Alternative) -> bool {
        self.chooser == Chooser::Filer
            || self.chooser == Chooser::Approver && matches!(alternative.change, Change::FewerNodes | Change::Skip)
    }

    pub fn is_clear(&self) -> bool {
        self.found.is_some()
    }

    pub fn warns(&self) -> bool {
        self.found.as_ref().is_some_and(|found| !found.warnings.is_empty())
    }

    fn who(office: &Office, names: &[String]) -> String {
        match (office, names) {
            (Office::Supervisor(_), []) => "the supervisor, but the group has none yet".into(),
            (_, []) => format!("{}, but there is none who has no part in this request", office.noun()),
            _ => format!("{}: {}", office.noun(), text::any_of(names)),
        }
    }
}
