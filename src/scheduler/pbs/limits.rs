//! The server's limit entries, such as `[g:physics=8]`, as the limits of accounts and people.
//!
//! The account `root` stands for the whole server. A user's entry counts all of their jobs, whatever their group.

use std::collections::{BTreeMap, BTreeSet};

use super::blocks::{Block, RESOURCES, amount, resource};
use super::directory::Directory;
use super::server::Server;
use crate::scheduler::{Account, AccountLimits, Accounts, Limit, Measure, Person, Reach, Seat};
use crate::values::{Amounts, Name, Resource};

/// The entry for each user, or each group, that has none of its own.
pub const GENERIC: &str = "PBS_GENERIC";

pub fn attribute(resource: &Resource) -> Option<String> {
    let named = RESOURCES.into_iter().find(|(_, own)| own == resource).map(|(name, _)| format!("max_run_res.{name}"));
    named.or((*resource == Resource::Jobs).then(|| "max_queued".into()))
}

#[derive(Clone, Default)]
struct Entry {
    amounts: Amounts,
    running_jobs: Option<u64>,
}

/// By the entry's letter and name.
#[derive(Default)]
pub struct Entries<'a>(BTreeMap<(&'a str, &'a str), Entry>);

pub fn entries<'a>(server: &Block<'a>) -> Result<Entries<'a>, String> {
    let mut entries = Entries::default();
    for (key, value) in &server.pairs {
        let limited = match *key {
            "max_queued" => Some(Resource::Jobs),
            "max_run" => None,
            _ => match key.strip_prefix("max_run_res.").and_then(resource) {
                None => continue,
                known => known,
            },
        };
        for item in value.split(',').map(|item| item.trim().trim_matches(['[', ']'])) {
            let parts = item.split_once(':').and_then(|(letter, rest)| Some((letter, rest.rsplit_once('=')?)));
            let (letter, (name, value)) = parts.ok_or_else(|| format!("{item:.100} is not a limit"))?;
            let entry = entries.0.entry((letter, name)).or_default();
            match &limited {
                Some(resource) => _ = entry.amounts.0.insert(resource.clone(), amount(resource, value)?),
                None => entry.running_jobs = Some(amount(&Resource::Jobs, value)?),
            }
        }
    }
    Ok(entries)
}

fn running(reach: Reach, jobs: Option<u64>) -> Vec<Limit> {
    jobs.map(|value| Limit { reach, measure: Measure::RunningJobs, value }).into_iter().collect()
}

impl Entries<'_> {
    fn of(&self, letter: &str, name: &str) -> Entry {
        self.0.get(&(letter, name)).cloned().unwrap_or_default()
    }

    pub fn groups(&self) -> impl Iterator<Item = Name> {
        self.0
            .keys()
            .filter(|(letter, name)| *letter == "g" && *name != GENERIC)
            .flat_map(|(_, name)| Name::parse(name))
    }

    fn seat(&self, login: &Name) -> (Name, Vec<Seat>) {
        let Entry { amounts, running_jobs } = self.of("u", login);
        let other_limits = running(Reach::PerPerson, running_jobs);
        (login.clone(), vec![Seat { limits: amounts, other_limits, is_person_wide: true, ..Seat::default() }])
    }

    fn group(&self, name: &Name, members: BTreeSet<&Name>) -> (Name, Account) {
        let (own, generic) = (self.of("g", name), self.of("g", GENERIC));
        let limits = AccountLimits {
            ceiling: own.amounts,
            default_ceiling: generic.amounts,
            other_limits: running(Reach::Joint, own.running_jobs.or(generic.running_jobs)),
            ..AccountLimits::default()
        };
        let members = members.into_iter().map(|login| self.seat(login)).collect();
        (name.clone(), Account { parent: Some(Name::root()), limits, members })
    }

    /// `named` are the groups that matter even if they look like the system's.
    pub fn accounts(&self, server: &Server, directory: &Directory, named: &BTreeSet<Name>) -> Accounts {
        let mut accounts: BTreeMap<Name, Account> =
            directory.memberships(named).map(|(name, members)| self.group(name, members)).collect();
        let (overall, each) = (self.of("o", "PBS_ALL"), self.of("u", GENERIC));
        let limits = AccountLimits {
            ceiling: overall.amounts,
            per_member: each.amounts,
            other_limits: [running(Reach::Joint, overall.running_jobs), running(Reach::PerPerson, each.running_jobs)]
                .concat(),
            ..AccountLimits::default()
        };
        let members = directory.people().map(|login| self.seat(login)).collect();
        accounts.insert(Name::root(), Account { parent: None, limits, members });

        let person =
            |login: &Name| Person { default_account: directory.primary_group(login).cloned(), ..Person::default() };
        let mut people: BTreeMap<Name, Person> =
            directory.people().map(|login| (login.clone(), person(login))).collect();
        server.privileged().chain([Name::root()]).for_each(|login| people.entry(login).or_default().privileged = true);
        server.logins("managers").for_each(|login| people.entry(login).or_default().administrator = true);

        // PBS does not save the removal of a resource's last entry.
        let is_empty = |resource: &Resource| self.0.values().all(|entry| entry.amounts.get(resource).is_none());
        Accounts {
            accounts,
            qos: BTreeMap::new(),
            people,
            unsaved: Resource::COMMON.into_iter().filter(is_empty).collect(),
        }
    }
}
