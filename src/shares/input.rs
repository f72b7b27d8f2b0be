//! A share as a form or the API gives it, and its checked settings.

use serde::{Deserialize, Serialize};

use super::{Member, Share};
use crate::app::App;
use crate::values::text::{given, list};
use crate::values::{Amounts, AmountsInput, Name, Problems, Typed};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShareInput {
    pub name: Option<String>,
    pub cluster: Option<String>,
    pub group: Option<String>,
    pub account: Option<String>,
    pub members: Vec<String>,
    pub parent: Option<String>,
    pub priority_factor: Option<Typed>,
    pub entitlement: Option<AmountsInput>,
    pub ceiling: Option<AmountsInput>,
    pub per_member: Option<AmountsInput>,
    pub open_to_managers: bool,
}

/// All that only a site admin may set.
#[derive(PartialEq)]
pub(super) struct Settings {
    pub name: Name,
    pub cluster: Name,
    /// In lower case.
    pub group: String,
    pub account: Name,
    pub parent: Option<Name>,
    pub priority_factor: Option<f64>,
    pub entitlement: Amounts,
    pub ceiling: Amounts,
    pub per_member: Amounts,
    pub open_to_managers: bool,
}

impl Share {
    pub fn to_input(&self, members: &[Member]) -> ShareInput {
        ShareInput {
            name: Some(self.name.to_string()),
            cluster: Some(self.cluster.to_string()),
            group: Some(self.group.clone()),
            account: Some(self.account.to_string()),
            members: members.iter().map(|member| member.login.to_string()).collect(),
            parent: self.parent.as_ref().map(Name::to_string),
            priority_factor: self.priority_factor.map(Typed::of),
            entitlement: Some((&*self.entitlement).into()),
            ceiling: Some((&*self.ceiling).into()),
            per_member: Some((&*self.per_member).into()),
            open_to_managers: self.open_to_managers,
        }
    }
}

impl ShareInput {
    pub(super) fn settings(&self, app: &App) -> Result<Settings, Problems> {
        let mut problems = Problems::default();
        let name = problems
            .check("name", given(&self.name).map_or(Err("Enter a name, like vision-lab.".into()), Name::identifier));
        let cluster = match (given(&self.cluster), &*app.clusters) {
            (None, [only]) => Some(only),
            (name, _) => app.cluster(name.unwrap_or_default()),
        };
        let cluster = cluster.map(|cluster| cluster.settings.name.clone()).ok_or_else(|| match &*app.clusters {
            [] => "No cluster is set up. Add a [[cluster]] to berth.toml and restart Berth.".into(),
            clusters => format!("The clusters are {}.", list(clusters.iter().map(|cluster| cluster.name()))),
        });
        let cluster = problems.check("cluster", cluster);
        let group = problems
            .check("group", given(&self.group).map(str::to_lowercase).ok_or_else(|| "Choose the group.".into()));
        let account =
            given(&self.account).map_or(name.clone(), |account| problems.check("account", Name::identifier(account)));
        if account == Some(Name::root()) {
            problems.add("account", "Berth never manages the account root. Choose another.");
        }
        let parent = problems.check("parent", given(&self.parent).map(Name::identifier).transpose());
        let priority_factor =
            problems.check("priority_factor", self.priority_factor.as_ref().map(Typed::factor).transpose());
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
                cluster: cluster?,
                group: group?,
                account: account?,
                parent: parent?,
                priority_factor: priority_factor?,
                entitlement,
                ceiling,
                per_member,
                open_to_managers: self.open_to_managers,
            })
        };
        problems.finish(settings())
    }
}

impl Settings {
    /// Each setting in words, for the audit trail.
    pub fn lines(&self) -> [String; 10] {
        let or_none = |value: Option<String>| value.unwrap_or("none".into());
        [
            format!("Name: {}", self.name),
            format!("Cluster: {}", self.cluster),
            format!("Group: {}", self.group),
            format!("Account: {}", self.account),
            format!("Parent: {}", or_none(self.parent.as_ref().map(Name::to_string))),
            format!("Priority factor: {}", or_none(self.priority_factor.map(|factor| factor.to_string()))),
            format!("Entitlement: {}", self.entitlement),
            format!("Ceiling: {}", self.ceiling),
            format!("Per member: {}", self.per_member),
            format!("Open to the group's managers: {}", if self.open_to_managers { "yes" } else { "no" }),
        ]
    }
}
