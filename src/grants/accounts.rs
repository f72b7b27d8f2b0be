//! The accounts lane: each share's account or QOS, its place in the tree and its priority.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::field::{Key, Obstacle, Standing, Target, Value};
use super::live::LiveGrant;
use super::record::Records;
use super::standing::{self, StandingShare};
use super::{limits, members, qos, restrictions, unix_groups};
use crate::config::ClusterSettings;
use crate::scheduler::{Abilities, Accounts, Facts, Job, Seat, Step};
use crate::values::{Name, ShareId, Time};

/// Everything that the lane's targets are a function of.
pub struct Scene<'a> {
    pub now: Time,
    pub restricted: &'a restrictions::Restricted,
    pub settings: &'a ClusterSettings,
    pub abilities: Abilities,
    pub shares: &'a [StandingShare],
    pub grants: &'a [LiveGrant],
    pub seen: &'a Accounts,
    /// Needed only for members who change their QOS.
    pub jobs: &'a [Job],
    pub facts: &'a Facts,
    pub records: &'a Records,
}

impl Scene<'_> {
    pub fn targets(&self) -> Vec<Target> {
        let chains = standing::chains(self.shares);
        let priorities = self.priorities(&chains);
        let accounts = chains.iter().filter(|chain| chain[0].qos.is_none());
        let accounts = accounts.flat_map(|chain| self.account_targets(chain, priorities.get(&chain[0].id).copied()));
        let (members, blocks) = match self.abilities.keeps_accounts {
            true => {
                let members = members::targets(self);
                let blocks = restrictions::targets(self, &members);
                (members, blocks)
            }
            false => (unix_groups::member_targets(self), Vec::new()),
        };
        let others =
            members.into_iter().chain(blocks).chain(limits::targets(self)).chain(qos::targets(self, &priorities));
        let mut targets = accounts.chain(others).collect_vec();

        let adopted: HashSet<&Name> =
            self.shares.iter().filter(|share| share.adopting).map(|share| &share.account).collect();
        for target in targets.iter_mut().filter(|target| target.grants.is_empty()) {
            target.presumed = target.key.account().is_some_and(|account| adopted.contains(account));
        }
        targets
    }

    pub fn is_protected(&self, login: &Name) -> bool {
        self.facts.protects(login, &self.seen.people)
    }

    pub fn previous_standing(&self, key: &Key) -> Option<&Standing> {
        self.records.get(key)?.standing.as_ref()
    }

    pub fn seats(&self, account: &Name, login: &Name) -> Option<&[Seat]> {
        Some(self.seen.accounts.get(account)?.members.get(login)?)
    }

    /// A field that only the shares decide. `observed` is `None` while what holds the field is not there yet.
    pub fn field(
        &self,
        key: Key,
        set: Option<Value>,
        observed: Option<Value>,
        unset: Value,
        step: impl Fn(&Value) -> Step,
    ) -> Option<Target> {
        let Some(observed) = observed else {
            let (steps, obstacle) = (vec![step(set.as_ref()?)], Some(Obstacle::not_there_yet()));
            return Some(Target { obstacle, ..Target::new(key, set?, Value::Absent, steps) });
        };
        let previous = self.previous_standing(&key);
        previous.map(drop).or(set.as_ref().map(drop))?;
        let standing = Standing::next(previous, set, &observed, unset);
        let steps = vec![step(&standing.value)];
        Some(Target::standing(key, standing, observed, steps))
    }

    /// The scheduler counts no priority as 0, so a child at 0.2 would outrank a parent with none. Such a tree's top gets the full one.
    fn priorities(&self, chains: &[Vec<&StandingShare>]) -> HashMap<ShareId, u64> {
        let priority = |chain: &[&StandingShare]| {
            let factor: f64 = chain.iter().filter_map(|share| share.priority_factor).product();
            (chain[0].id, ((factor * f64::from(self.settings.priority_top.get())).round() as u64).max(1))
        };
        let ranked = chains.iter().filter(|chain| chain[0].priority_factor.is_some());
        ranked.flat_map(|chain| [priority(chain), priority(&chain[chain.len() - 1..])]).collect()
    }

    /// `chain` is a share and its ancestors, nearest first.
    fn account_targets(&self, chain: &[&StandingShare], priority: Option<u64>) -> Vec<Target> {
        let (account, parent) = (|| chain[0].account.clone(), chain.get(1).map(|parent| parent.account.clone()));
        let seen = self.seen.accounts.get(&account());
        let create = Step::CreateAccount { account: account(), parent: parent.clone().unwrap_or_else(Name::root) };
        let exists = Target::new(
            Key::Account { account: account() },
            Value::Present,
            Value::present(seen.is_some()),
            vec![create],
        );

        if !self.abilities.keeps_accounts {
            return vec![exists];
        }
        let place = self.field(
            Key::Parent { account: account() },
            parent.filter(|_| seen.is_some()).map(Value::Name),
            seen.map(|seen| Value::named(seen.parent.as_ref())),
            Value::Name(Name::root()),
            |parent| Step::MoveAccount { account: account(), parent: parent.name().unwrap_or_else(Name::root) },
        );
        let priority = self.field(
            Key::Priority { account: account(), login: None },
            priority.map(|priority| Value::of(Some(priority))),
            seen.map(|seen| Value::of(seen.limits.priority)),
            Value::Absent,
            |priority| Step::SetPriority { account: account(), logins: Vec::new(), priority: priority.amount() },
        );
        let fair_share = self.field(
            Key::FairShare { account: account() },
            chain[0].fair_share.map(Value::Number),
            seen.map(|seen| Value::of(seen.limits.fair_share)),
            Value::Number(1),
            |weight| Step::SetFairShare { account: account(), weight: weight.amount().unwrap_or(1) },
        );
        [Some(exists), place, priority, fair_share].into_iter().flatten().collect()
    }
}
