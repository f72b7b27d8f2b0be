//! The accounts lane: each share's account, its place in the tree and its priority.

use std::collections::HashMap;

use itertools::Itertools;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::field::{Key, Standing, Target, Value};
use super::live::LiveGrant;
use super::record::Records;
use super::{limits, members};
use crate::error::Result;
use crate::scheduler::{Accounts, Facts, Step};
use crate::values::{Amounts, Name, Time};

pub struct StandingShare {
    pub account: Name,
    pub parent: Option<Name>,
    pub priority_factor: Option<f64>,
    pub ceiling: Json<Amounts>,
    pub per_member: Json<Amounts>,
    /// Cluster logins.
    pub members: Vec<Name>,
}

pub async fn load_shares(db: &mut PgConnection, cluster: &str) -> Result<Vec<StandingShare>> {
    Ok(sqlx::query_as!(
        StandingShare,
        r#"SELECT s.account, p.account AS "parent?", s.priority_factor, s.ceiling, s.per_member,
                  ARRAY(SELECT u.cluster_login FROM share_members m JOIN users u ON u.id = m.user_id
                        WHERE m.share_id = s.id AND u.active) AS "members!: Vec<Name>"
           FROM shares s LEFT JOIN shares p ON p.id = s.parent_id WHERE s.cluster = $1 ORDER BY s.id"#,
        cluster,
    )
    .fetch_all(db)
    .await?)
}

/// Everything that the lane's targets are a function of.
pub struct Scene<'a> {
    pub now: Time,
    pub shares: &'a [StandingShare],
    pub grants: &'a [LiveGrant],
    pub seen: &'a Accounts,
    pub facts: &'a Facts,
    pub records: &'a Records,
    pub priority_top: u32,
}

impl Scene<'_> {
    pub fn targets(&self) -> Vec<Target> {
        let by_account: HashMap<&Name, &StandingShare> =
            self.shares.iter().map(|share| (&share.account, share)).collect();
        let chains = self.shares.iter().map(|share| {
            let chain = std::iter::successors(Some(share), |share| by_account.get(share.parent.as_ref()?).copied());
            chain.take(self.shares.len()).collect_vec()
        });
        // Parents first, so that they are created first.
        let accounts = chains.sorted_by_key(Vec::len).flat_map(|chain| self.account_targets(&chain));
        accounts.chain(members::targets(self)).chain(limits::targets(self)).collect()
    }

    /// Berth never manages these people's membership or limits: an Operator could delete them all.
    pub fn is_protected(&self, login: &Name) -> bool {
        *login == Name::root()
            || self.facts.service_logins.contains(login)
            || self.seen.people.get(login).is_some_and(|person| person.privileged)
    }

    pub fn previous_standing(&self, key: &Key) -> Option<&Standing> {
        self.records.get(key)?.standing.as_ref()
    }

    /// `chain` is a share and its ancestors, nearest first.
    fn account_targets(&self, chain: &[&StandingShare]) -> Vec<Target> {
        let (share, account) = (chain[0], chain[0].account.clone());
        let seen = self.seen.accounts.get(&account);
        let create =
            Step::CreateAccount { account: account.clone(), parent: share.parent.clone().unwrap_or_else(Name::root) };
        let key = Key::Account { account: account.clone() };
        let mut targets = vec![Target::new(key, Value::Present, Value::present(seen.is_some()), vec![create])];
        let Some(seen) = seen else { return targets };

        let key = Key::Parent { account: account.clone() };
        let observed = seen.parent.clone().map_or(Value::Absent, Value::Name);
        let set = share.parent.clone().map(Value::Name);
        let standing = Standing::next(self.previous_standing(&key), set, &observed, Value::Name(Name::root()));
        if let Value::Name(parent) = standing.value.clone() {
            targets.push(Target::standing(
                key,
                standing,
                observed,
                vec![Step::MoveAccount { account: account.clone(), parent }],
            ));
        }

        let key = Key::Priority { account: account.clone() };
        let observed = Value::of(seen.limits.priority);
        let set = share.priority_factor.map(|_| {
            let factor: f64 = chain.iter().filter_map(|share| share.priority_factor).product();
            Value::Number(((factor * f64::from(self.priority_top)).round() as i64).max(1))
        });
        let standing = Standing::next(self.previous_standing(&key), set, &observed, Value::Absent);
        let step = Step::SetPriority { account, priority: standing.value.amount() };
        targets.push(Target::standing(key, standing, observed, vec![step]));
        targets
    }
}
