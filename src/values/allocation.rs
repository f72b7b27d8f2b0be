//! What an allocation request asks of a share.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::text::list;
use super::{Budget, Name, Resource};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    New,
    Change,
    Renew,
    TopUp,
}

impl Action {
    pub const ALL: [Self; 4] = [Self::New, Self::Change, Self::Renew, Self::TopUp];

    pub fn label(self) -> &'static str {
        match self {
            Self::New => "New share",
            Self::Change => "Permanent change",
            Self::Renew => "Renewal",
            Self::TopUp => "Top-up",
        }
    }

    /// It sets no end date.
    pub fn is_permanent(self) -> bool {
        matches!(self, Self::Change | Self::TopUp)
    }

    /// Its budget comes on top of the share's, and does not replace it.
    pub fn adds_budget(self) -> bool {
        matches!(self, Self::Renew | Self::TopUp)
    }
}

/// One of a share's three sets of amounts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AmountSet {
    Entitlement,
    Ceiling,
    PerMember,
}

impl AmountSet {
    pub const ALL: [Self; 3] = [Self::Entitlement, Self::Ceiling, Self::PerMember];

    pub fn field(self) -> &'static str {
        match self {
            Self::Entitlement => "entitlement",
            Self::Ceiling => "ceiling",
            Self::PerMember => "per_member",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Entitlement => "Entitlement",
            Self::Ceiling => "Ceiling",
            Self::PerMember => "Per member",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Entitlement => "The average that the group can expect over time. It is shown, and limits nothing.",
            Self::Ceiling => "The most that all members, and the shares nested in this one, can use together.",
            Self::PerMember => "The most that each member can use.",
        }
    }
}

/// What is absent stays as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allocation {
    pub action: Action,
    pub account: Option<Name>,
    pub qos: Option<Name>,
    pub parent: Option<Name>,
    pub priority_factor: Option<f64>,
    /// `None` clears an amount.
    pub amounts: BTreeMap<AmountSet, BTreeMap<Resource, Option<u64>>>,
    pub budget: Budget,
    /// The portal logins that join the share.
    pub users: Vec<Name>,
    pub leaving: Vec<Name>,
}

impl Allocation {
    pub fn title(&self) -> String {
        match self.action {
            Action::TopUp => format!("Top-up of {}", self.budget),
            action => action.label().into(),
        }
    }

    pub fn rows(&self) -> Vec<(String, String)> {
        let amounts = self.amounts.iter().map(|(set, amounts)| {
            let each = amounts.iter().map(|(resource, amount)| match amount {
                Some(amount) => resource.quantity(*amount),
                None => format!("no limit on {}", resource.noun()),
            });
            (set.label(), Some(list(each)))
        });
        let names = |names: &[Name]| (!names.is_empty()).then(|| list(names));
        let budget = (!self.budget.is_empty()).then(|| self.budget.to_string());
        let rest = [
            (if self.action.adds_budget() { "Added budget" } else { "Budget" }, budget),
            ("Nested in", names(self.parent.as_slice())),
            ("Account", names(self.account.as_slice())),
            ("QOS", names(self.qos.as_slice())),
            ("Priority factor", self.priority_factor.map(|factor| factor.to_string())),
            ("Joining", names(&self.users)),
            ("Leaving", names(&self.leaving)),
        ];
        amounts.chain(rest).filter_map(|(label, value)| Some((label.to_owned(), value?))).collect()
    }
}
