//! The Unix users and groups, which are PBS's accounts.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::tools::Tools;
use crate::scheduler::{Answer, Refusal};
use crate::values::Name;

/// Groups below this are the system's.
const FIRST_PEOPLES_GROUP: u32 = 1000;
const NO_GROUP: u32 = 65_534;

#[derive(Default)]
pub struct Directory {
    /// A job can name one group for this host and another for the rest.
    pub server_host: String,
    /// Each person's primary group.
    people: BTreeMap<Name, u32>,
    groups: BTreeMap<Name, (u32, Vec<Name>)>,
    group_names: HashMap<u32, Name>,
}

impl Directory {
    /// These people and their primary groups.
    pub async fn of_people(tools: &Tools, logins: &BTreeSet<Name>) -> Answer<Self> {
        let mut directory = Self::default();
        directory.add_people(&tools.getent("passwd", Some(&keys(logins))).await?);
        directory.add_groups(&tools.getent("group", Some(&keys(directory.people.values().unique()))).await?);
        Ok(directory)
    }

    /// All that it lists, and these, which a network directory may give only by name.
    pub async fn whole(tools: &Tools, groups: &BTreeSet<Name>, logins: &BTreeSet<Name>) -> Answer<Self> {
        let mut directory = Self::default();
        let (people, listed) = tokio::try_join!(tools.getent("passwd", None), tools.getent("group", None))?;
        directory.add_people(&people);
        directory.add_groups(&listed);
        if directory.groups.is_empty() {
            return Err(Refusal("getent lists no group at all".into()));
        }
        let logins = keys(logins.iter().filter(|login| !directory.people.contains_key(*login)));
        let groups = keys(groups.iter().filter(|group| !directory.groups.contains_key(*group)));
        let (people, groups) =
            tokio::try_join!(tools.getent("passwd", Some(&logins)), tools.getent("group", Some(&groups)))?;
        directory.add_people(&people);
        directory.add_groups(&groups);
        Ok(directory)
    }

    pub fn add_people(&mut self, entries: &str) {
        let person = |line: &str| {
            let (login, _, _, group) = line.split(':').next_tuple()?;
            Some((Name::parse(login).ok()?, group.parse().ok()?))
        };
        self.people.extend(entries.lines().filter_map(person));
    }

    pub fn add_groups(&mut self, entries: &str) {
        for (name, _, id, members) in entries.lines().filter_map(|line| line.split(':').next_tuple()) {
            let (Ok(name), Ok(id)) = (Name::parse(name), id.parse()) else { continue };
            self.group_names.entry(id).or_insert(name.clone());
            self.groups.entry(name).or_insert((id, Vec::new())).1.extend(members.split(',').flat_map(Name::parse));
        }
    }

    pub fn primary_group(&self, login: &str) -> Option<&Name> {
        self.group_names.get(self.people.get(login)?)
    }

    pub fn people(&self) -> impl Iterator<Item = &Name> {
        self.people.keys()
    }

    /// The members of those of `named` that exist, and of every other group that is neither the system's nor one person's own.
    pub fn memberships(&self, named: &BTreeSet<Name>) -> impl Iterator<Item = (&Name, BTreeSet<&Name>)> {
        let by_primary = self.people.iter().map(|(login, group)| (*group, login)).into_group_map();
        self.groups.iter().filter_map(move |(name, (id, others))| {
            let members: BTreeSet<&Name> = by_primary.get(id).into_iter().flatten().copied().chain(others).collect();
            let is_of_people = *id >= FIRST_PEOPLES_GROUP && *id != NO_GROUP;
            (named.contains(name) || is_of_people && members.iter().any(|login| *login != name))
                .then_some((name, members))
        })
    }
}

fn keys(all: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    all.into_iter().map(|key| key.to_string()).collect()
}
