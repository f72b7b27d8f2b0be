//! A share as a form or the API gives it, and its checked settings.

use chrono::NaiveDate;
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::{Member, Share};
use crate::app::App;
use crate::scheduler::Abilities;
use crate::values::text::{given, list};
use crate::values::time::{self, Edge};
use crate::values::{AmountSet, Amounts, AmountsInput, Budget, BudgetInput, Name, Problems, Resource, Time, Typed};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShareInput {
    pub name: Option<String>,
    pub cluster: Option<String>,
    pub group: Option<String>,
    pub account: Option<String>,
    pub qos: Option<String>,
    pub members: Vec<String>,
    pub parent: Option<String>,
    pub priority_factor: Option<Typed>,
    pub fair_share: Option<Typed>,
    pub entitlement: Option<AmountsInput>,
    pub entitlement_checked_on: Option<String>,
    pub ceiling: Option<AmountsInput>,
    pub per_member: Option<AmountsInput>,
    pub budget: Option<BudgetInput>,
    pub starts_at: Option<String>,
    pub ends_at: Option<String>,
    pub open_to_managers: bool,
    pub members_from_scheduler: bool,
}

/// All that only a site admin may set.
#[derive(PartialEq)]
pub(super) struct Settings {
    pub name: Name,
    pub cluster: Name,
    /// In lower case.
    pub group: String,
    /// With a QOS, whatever was given gives way to the parent's.
    pub account: Name,
    pub qos: Option<Name>,
    pub parent: Option<Name>,
    pub priority_factor: Option<f64>,
    pub fair_share: Option<u64>,
    pub entitlement: Amounts,
    pub entitlement_checked_on: Option<NaiveDate>,
    pub ceiling: Amounts,
    pub per_member: Amounts,
    pub budget: Budget,
    pub starts_at: Option<Time>,
    pub ends_at: Option<Time>,
    pub open_to_managers: bool,
    pub members_from_scheduler: bool,
}

impl Share {
    pub fn to_input(&self, members: &[Member]) -> ShareInput {
        ShareInput {
            name: Some(self.name.to_string()),
            cluster: Some(self.cluster.to_string()),
            group: Some(self.group.clone()),
            account: Some(self.account.to_string()),
            qos: self.qos.as_ref().map(Name::to_string),
            members: members.iter().map(|member| member.login.to_string()).collect(),
            parent: self.parent.as_ref().map(Name::to_string),
            priority_factor: self.priority_factor.map(Typed::of),
            fair_share: self.fair_share.map(Typed::of),
            entitlement: Some((&*self.entitlement).into()),
            entitlement_checked_on: self.entitlement_checked_on.map(|day| day.to_string()),
            ceiling: Some((&*self.ceiling).into()),
            per_member: Some((&*self.per_member).into()),
            budget: Some((*self.budget).into()),
            starts_at: self.starts_at.map(time::exact),
            ends_at: self.ends_at.map(time::exact),
            open_to_managers: self.open_to_managers,
            members_from_scheduler: self.members_from_scheduler,
        }
    }
}

impl ShareInput {
    pub fn amounts(&mut self, set: AmountSet) -> &mut AmountsInput {
        match set {
            AmountSet::Entitlement => self.entitlement.get_or_insert_default(),
            AmountSet::Ceiling => self.ceiling.get_or_insert_default(),
            AmountSet::PerMember => self.per_member.get_or_insert_default(),
        }
    }

    pub(super) fn settings(&self, app: &App, zone: Tz) -> Result<Settings, Problems> {
        let mut problems = Problems::default();
        let name = problems
            .check("name", given(&self.name).map_or(Err("Enter a name, like vision-lab.".into()), Name::identifier));
        let cluster = problems.check("cluster", app.named_or_only_cluster(given(&self.cluster)));
        let group = problems
            .check("group", given(&self.group).map(str::to_lowercase).ok_or_else(|| "Choose the group.".into()));
        let account =
            given(&self.account).map_or(name.clone(), |account| problems.check("account", Name::identifier(account)));
        if account == Some(Name::root()) {
            problems.add("account", "Berth never manages the account root. Choose another.");
        }
        let mut optional_name = |field, text| problems.check(field, given(text).map(Name::identifier).transpose());
        let (parent, qos) = (optional_name("parent", &self.parent), optional_name("qos", &self.qos));
        let priority_factor =
            problems.check("priority_factor", self.priority_factor.as_ref().map(Typed::factor).transpose());
        let fair_share = problems.check("fair_share", self.fair_share.as_ref().map(Typed::count).transpose());
        let mut moment = |field, text, edge| {
            problems.check(field, given(text).map(|text| time::parse(text, zone, edge)).transpose())
        };
        let (starts_at, ends_at) =
            (moment("starts_at", &self.starts_at, Edge::Start), moment("ends_at", &self.ends_at, Edge::End));
        let checked_on = given(&self.entitlement_checked_on).map(|text| {
            let day = text.parse::<NaiveDate>().ok().filter(|day| text.find('-') == Some(4) && *day <= app.today());
            day.ok_or_else(|| "Enter a date up to today, like 2027-01-31.".to_owned())
        });
        let checked_on = problems.check("entitlement_checked_on", checked_on.transpose());
        let budget = self.budget.as_ref().map(|budget| budget.check(&mut problems)).unwrap_or_default();
        let mut amounts = |field, input: &Option<AmountsInput>| {
            input.as_ref().map(|input| input.check(field, &mut problems)).unwrap_or_default()
        };
        let (entitlement, ceiling, per_member) = (
            amounts("entitlement", &self.entitlement),
            amounts("ceiling", &self.ceiling),
            amounts("per_member", &self.per_member),
        );
        let settings = || {
            Some(Settings {
                name: name?,
                cluster: cluster?.settings.name.clone(),
                group: group?,
                account: account?,
                qos: qos?,
                parent: parent?,
                priority_factor: priority_factor?,
                fair_share: fair_share?,
                entitlement_checked_on: checked_on?.filter(|_| !entitlement.is_empty()),
                entitlement,
                ceiling,
                per_member,
                budget,
                starts_at: starts_at?,
                ends_at: ends_at?,
                open_to_managers: self.open_to_managers,
                members_from_scheduler: self.members_from_scheduler,
            })
        };
        problems.finish(settings())
    }
}

impl Settings {
    /// Refuses what the scheduler would take and then not enforce.
    pub fn check_together(&self, app: &App) -> Result<(), Problems> {
        let mut problems = Problems::default();
        let per_person = app.cluster(&self.cluster).and_then(|cluster| cluster.settings.per_person.as_ref());
        if self.starts_at.zip(self.ends_at).is_some_and(|(start, end)| end <= start) {
            problems.add("ends_at", "The end must be after the start.");
        }
        if let Some(limit) = per_person.filter(|limit| {
            self.per_member.get(&Resource::Jobs).is_some_and(|jobs| jobs != u64::from(limit.jobs.get()))
        }) {
            problems.add(
                "per_member.jobs",
                format!(
                    "The cluster's limit of {} jobs per person takes the place of this one. Leave it empty.",
                    limit.jobs
                ),
            );
        }
        self.check_abilities(app.abilities(&self.cluster), &mut problems);
        if self.qos.is_some() && problems.is_empty() {
            let refusals = [
                (
                    self.parent.is_none(),
                    "parent",
                    "A share that a QOS carries uses its parent's account. Choose the parent.",
                ),
                (self.fair_share.is_some(), "fair_share", "A QOS has no fair share of its own. Leave this empty."),
                (
                    self.ceiling.get(&Resource::Jobs).is_some(),
                    "ceiling.jobs",
                    "A ceiling on a QOS's jobs would let blocked members submit. Limit the jobs per member.",
                ),
                (
                    per_person.and_then(|limit| limit.qos.as_ref()) == self.qos.as_ref(),
                    "qos",
                    "This QOS holds the limit on everyone. Choose another.",
                ),
            ];
            refusals
                .into_iter()
                .filter(|(refused, ..)| *refused)
                .for_each(|(_, field, message)| problems.add(field, message));
            for resource in self.per_member.0.keys().filter(|resource| self.ceiling.get(resource).is_some()) {
                let message = format!(
                    "On a QOS, the ceiling on {} overrides each member's own limit. Set one of the two.",
                    resource.noun()
                );
                problems.add(&format!("per_member.{}", resource.field()), message);
            }
        }
        problems.finish(Some(()))
    }

    fn check_abilities(&self, abilities: Abilities, problems: &mut Problems) {
        let of_accounts = [
            ("parent", self.parent.is_some(), "cannot be nested"),
            ("qos", self.qos.is_some(), "has no QOS"),
            ("priority_factor", self.priority_factor.is_some(), "has no priority factor"),
        ];
        for (field, _, lack) in of_accounts.into_iter().filter(|(_, is_set, _)| *is_set && !abilities.keeps_accounts) {
            problems
                .add(field, format!("On {} a share is a Unix group, which {lack}. Leave this empty.", self.cluster));
        }
        for (set, limits) in [("ceiling", &self.ceiling), ("per_member", &self.per_member)] {
            for typed in
                limits.0.keys().filter(|one| matches!(one, Resource::GpuType(_)) && !abilities.limits_gpu_types)
            {
                let message = format!("{} cannot limit one type of GPU. Limit all GPUs instead.", self.cluster);
                problems.add(&format!("{set}.{}", typed.field()), message);
            }
        }
    }

    /// Each setting's label and its value in words.
    pub fn rows(&self, zone: Tz) -> [(&'static str, String); 17] {
        fn or_none(value: Option<impl ToString>) -> String {
            value.map_or("none".into(), |value| value.to_string())
        }
        let yes = |yes| if yes { "yes" } else { "no" }.to_owned();
        [
            ("Name", self.name.to_string()),
            ("Cluster", self.cluster.to_string()),
            ("Group", self.group.clone()),
            ("Account", self.account.to_string()),
            ("QOS", or_none(self.qos.as_ref())),
            ("Parent", or_none(self.parent.as_ref())),
            ("Priority factor", or_none(self.priority_factor)),
            ("Fair-share weight", or_none(self.fair_share)),
            ("Entitlement", self.entitlement.to_string()),
            ("Entitlement checked on", or_none(self.entitlement_checked_on)),
            ("Ceiling", self.ceiling.to_string()),
            ("Per member", self.per_member.to_string()),
            ("Budget", self.budget.to_string()),
            ("Starts", or_none(self.starts_at.map(|start| time::show(start, zone)))),
            ("Ends", or_none(self.ends_at.map(|end| time::show_end(end, zone)))),
            ("Open to the group's managers", yes(self.open_to_managers)),
            ("Members from the scheduler", yes(self.members_from_scheduler)),
        ]
    }

    /// How this differs from `old`, as "Ceiling: 14 GPUs → 20 GPUs".
    pub fn changes_from(&self, old: &Self, zone: Tz) -> Vec<String> {
        let pairs = old.rows(zone).into_iter().zip(self.rows(zone)).filter(|(old, new)| old != new);
        pairs.map(|((label, old), (_, new))| format!("{label}: {old} → {new}")).collect()
    }

    pub fn in_words(&self, zone: Tz) -> String {
        list(
            self.rows(zone)
                .into_iter()
                .filter(|(_, value)| !matches!(&**value, "none" | "no"))
                .map(|(label, value)| format!("{label}: {value}")),
        )
    }
}
