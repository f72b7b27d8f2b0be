//! The part of the request form that is an allocation's own.

use askama::Template;
use askama::filters::HtmlSafe;
use chrono_tz::Tz;
use itertools::Itertools;

use crate::error::Result;
use crate::shares::{self, Share};
use crate::values::{Action, AmountSet, Name, Resource, time};
use crate::web::field::Choice;
use crate::web::form::Form;
use crate::web::session::Visit;

#[derive(Template)]
#[template(path = "requests/allocation_fields.html")]
pub struct AllocationFields<'a> {
    form: &'a Form,
    zone: Tz,
    action: Action,
    /// The share as it is, unless a new one is asked for.
    share: Option<Share>,
    options: shares::FormOptions,
    clusters: Vec<Choice>,
}

impl HtmlSafe for AllocationFields<'_> {}

pub fn actions() -> [Choice; 4] {
    Action::ALL.map(|action| {
        Choice::of(action, action.label()).hint(match action {
            Action::New => "A standing place on a cluster for one of your groups",
            Action::Change => "Other limits, entitlement or members, for good",
            Action::Renew => "A later end date",
            Action::TopUp => "More hours in the budget",
        })
    })
}

impl<'a> AllocationFields<'a> {
    pub async fn new(Visit { app, actor }: &Visit, form: &'a Form, action: Action) -> Result<Self> {
        let share = match action {
            Action::New => None,
            _ => shares::view(app, actor, form.get("share")).await.ok().map(|view| view.share),
        };
        let clusters = Choice::clusters(app);
        Ok(Self { form, zone: actor.zone, action, share, options: shares::form_options(app, actor).await?, clusters })
    }

    fn choices(&self, blank: &str, names: &[impl std::fmt::Display]) -> Vec<Choice> {
        (!blank.is_empty()).then(|| Choice::new("", blank)).into_iter().chain(names.iter().map(Choice::plain)).collect()
    }

    fn resources(&self, set: &AmountSet) -> Vec<Resource> {
        let typed = self.form.amounts(set.field()).gpu_types.into_keys().flat_map(|name| Name::parse(&name));
        let offered = self.options.gpu_types.iter().filter(|_| *set == AmountSet::Entitlement).cloned();
        let common = Resource::COMMON
            .into_iter()
            .filter(|resource| *set != AmountSet::Entitlement || *resource != Resource::Jobs);
        common.chain(offered.chain(typed).unique().map(Resource::GpuType)).collect()
    }

    fn now(&self, set: &AmountSet, resource: &Resource) -> String {
        let amount =
            |share: &Share| share.amounts(*set).get(resource).map_or("none".into(), |amount| resource.number(amount));
        self.share.as_ref().map(|share| format!("Now {}", amount(share))).unwrap_or_default()
    }

    fn has_budget(&self) -> bool {
        self.share.as_ref().is_some_and(|share| !share.budget.is_empty())
    }

    /// Among several groups, none is taken for granted.
    fn no_group(&self) -> &str {
        if self.options.groups.len() == 1 { "" } else { "Choose…" }
    }

    fn has_typed(&self, set: &AmountSet) -> bool {
        self.form.amounts(set.field()) != Default::default() || self.form.faults(set.field())
    }

    fn present_end(&self) -> String {
        let end = self.share.as_ref().and_then(|share| share.ends_at);
        end.map_or("This share has no end at present.".into(), |end| {
            format!("It now ends on {}.", time::show_end(end, self.zone))
        })
    }
}
