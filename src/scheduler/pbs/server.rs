//! The server's settings, its queues, schedulers and resources, as `qmgr` lists them.

use itertools::Itertools;

use super::blocks::{Block, blocks, login};
use crate::scheduler::Answer;
use crate::scheduler::text::not_understood;
use crate::values::Name;

pub struct Server<'a> {
    pub own: Block<'a>,
    others: Vec<Block<'a>>,
}

impl<'a> Server<'a> {
    /// The server's own list comes first.
    pub fn parse(listing: &'a str) -> Answer<Self> {
        let mut others: Vec<Block> = blocks(listing).try_collect().map_err(|why| not_understood("qmgr", why))?;
        if others.first().is_none_or(|first| first.kind != "Server") {
            return Err(not_understood("qmgr", "it lists no server".into()));
        }
        Ok(Self { own: others.remove(0), others })
    }

    fn all(&self, kind: &'static str) -> impl Iterator<Item = &Block<'a>> {
        self.others.iter().filter(move |block| block.kind == kind)
    }

    pub fn queue(&self, name: &str) -> Option<&Block<'a>> {
        self.all("Queue").find(|queue| queue.name == name)
    }

    /// Without those of reservations, which PBS calls a letter and a number.
    pub fn ordinary_queues(&self) -> impl Iterator<Item = &Block<'a>> {
        let is_of_reservation = |queue: &Block| {
            let number = queue.name.strip_prefix(['R', 'S', 'M']);
            number.is_some_and(|number| number.parse::<u64>().is_ok()) && queue.get("acl_users").is_some()
        };
        self.all("Queue").filter(move |queue| !is_of_reservation(queue))
    }

    pub fn resource(&self, name: &str) -> Option<&Block<'a>> {
        self.all("Resource").find(|resource| resource.name == name)
    }

    /// A setting that either the server or its default scheduler can hold.
    pub fn scheduling_setting(&self, key: &str) -> Option<&'a str> {
        self.all("Sched").find(|sched| sched.name == "default").and_then(|sched| sched.get(key)).or(self.own.get(key))
    }

    pub fn logins(&self, key: &str) -> impl Iterator<Item = Name> + use<'a> {
        self.own.list(key).flat_map(|entry| Name::parse(login(entry).trim_start_matches('+')))
    }

    pub fn privileged(&self) -> impl Iterator<Item = Name> + use<'a> {
        self.logins("operators").chain(self.logins("managers"))
    }
}
