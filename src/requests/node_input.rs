//! Which nodes a request asks for. GPUs and cores are rounded up to whole nodes.

use itertools::Itertools;

use super::RequestInput;
use crate::capacity::{KnownNode, Occupancy};
use crate::config::ClusterSettings;
use crate::values::text::{count, excerpt, given, list};
use crate::values::{Among, Amounts, Name, NodeAsk, Problems, Resource, Typed, hostlist};

/// A field, and what is wrong with it.
type Refusal = (&'static str, String);

/// What there is to ask for.
pub(super) struct Inventory<'a> {
    pub cluster: &'a ClusterSettings,
    pub occupancy: &'a Occupancy,
}

impl RequestInput {
    pub(super) fn fill_nodes(&mut self, ask: &NodeAsk) {
        self.partition = ask.only_partition().map(Name::to_string);
        match &ask.among {
            Among::Any => self.nodes = Some(Typed::of(ask.nodes)),
            Among::Type(name) => (self.nodes, self.node_type) = (Some(Typed::of(ask.nodes)), Some(name.clone())),
            Among::Named(names) => self.node_names = Some(hostlist::compress(names)),
            Among::WholeCluster => (self.whole_cluster, self.partition) = (Some(true), None),
        }
    }

    /// The field, the resource and the amount, if it asks by GPUs or by cores.
    fn by_resource(&self) -> Option<(&'static str, Resource, &Typed)> {
        let gpus = self.gpus.as_ref().map(|typed| ("gpus", Resource::Gpus, typed));
        gpus.or(self.cores.as_ref().map(|typed| ("cores", Resource::Cores, typed)))
    }

    pub(super) fn asks_by_resource(&self) -> bool {
        self.by_resource().is_some()
    }

    /// What has become of the GPUs or cores asked for. `size` is what `ask` holds.
    pub(super) fn rounding(&self, ask: &NodeAsk, size: &Amounts) -> Option<String> {
        let (_, resource, typed) = self.by_resource()?;
        let (asked, held) = (typed.count().ok()?, size.get(&resource)?);
        let nodes = count(ask.nodes, "whole node");
        (held > asked).then(|| {
            let (asked, held) = (resource.quantity(asked), resource.quantity(held));
            format!("Rounded up from {asked} to {nodes} with {held}, as the scheduler does not protect part of a node.")
        })
    }

    /// With no users and no repeats yet.
    pub(super) fn node_ask(&self, inventory: &Inventory, problems: &mut Problems) -> Option<NodeAsk> {
        let refusal = match self.whole_nodes(inventory) {
            Ok(ask) => return Some(ask),
            Err(refusal) => refusal,
        };
        let is_counted = given(&self.node_names).is_none() && self.whole_cluster != Some(true);
        let also = self.amount().err().filter(|other| is_counted && other.0 != refusal.0);
        [refusal].into_iter().chain(also).for_each(|(field, why)| problems.add(field, why));
        None
    }

    /// Of nodes, GPUs or cores.
    fn amount(&self) -> Result<u64, Refusal> {
        let (field, noun, typed) = match self.by_resource() {
            Some((field, resource, typed)) => (field, resource.noun(), Some(typed)),
            None => ("nodes", "nodes".into(), self.nodes.as_ref()),
        };
        let amount = typed.and_then(|typed| typed.count().ok()).filter(|amount| *amount > 0);
        amount.ok_or_else(|| (field, format!("Enter how many {noun}, as a whole number like 2.")))
    }

    fn whole_nodes(&self, inventory: &Inventory) -> Result<NodeAsk, Refusal> {
        let ways = [
            ("nodes", self.nodes.is_some()),
            ("gpus", self.gpus.is_some()),
            ("cores", self.cores.is_some()),
            ("node_names", given(&self.node_names).is_some()),
            ("whole_cluster", self.whole_cluster == Some(true)),
        ];
        let ways = ways.into_iter().filter(|(_, is_given)| *is_given).map(|(field, _)| field).collect_vec();
        let (partition, node_type) = (given(&self.partition), given(&self.node_type));
        let (partitions, nodes, among) = match ways[..] {
            _ if inventory.nodes().next().is_none() => {
                let cluster = &inventory.cluster.name;
                return Err((
                    "partition",
                    format!("Berth knows no nodes of {cluster} to reserve yet. Try again shortly, or ask an admin."),
                ));
            }
            [_, second, ..] => return Err((second, format!("Ask in one way only, not by {}.", list(ways)))),
            ["node_names" | "whole_cluster"] if node_type.is_some() => {
                return Err(("node_type", "Leave this out: the nodes are given already.".into()));
            }
            ["whole_cluster"] if partition.is_some() => {
                return Err(("partition", "Leave this out to ask for the whole cluster.".into()));
            }
            ["whole_cluster"] => {
                let usable = inventory.nodes().filter(|node| node.usable).count().max(1);
                (inventory.cover(inventory.nodes().collect()), usable as u64, Among::WholeCluster)
            }
            ["node_names"] => inventory.named(given(&self.node_names).unwrap_or_default(), partition)?,
            _ => self.counted(inventory)?,
        };
        Ok(NodeAsk { partitions, nodes, among, users: Vec::new(), raise_limits: false, series: None })
    }

    fn counted(&self, inventory: &Inventory) -> Result<(Vec<Name>, u64, Among), Refusal> {
        let node_type = given(&self.node_type).map(str::to_lowercase);
        let is_typed = |node: &&KnownNode| node_type.as_deref().is_none_or(|name| node.is_of(name));
        let partition = match given(&self.partition) {
            Some(name) => inventory.partition(name)?,
            None => {
                let fits = |node: &&KnownNode| self.gpus.is_none() || node.hardware.get(&Resource::Gpus) > Some(0);
                let homes =
                    inventory.nodes().filter(is_typed).filter(fits).flat_map(|node| inventory.homes(node)).unique();
                homes.exactly_one().map_err(|_| ("partition", "Choose a partition.".to_owned()))?.clone()
            }
        };
        let all = inventory.nodes().filter(|node| node.partitions.contains(&partition)).collect_vec();
        let mut pool = all.iter().copied().filter(is_typed).collect_vec();
        if pool.is_empty() {
            return Err(("node_type", format!("The node types of {partition} are {}.", types(&all))));
        }
        let mut among = node_type.clone().map_or(Among::Any, Among::Type);
        let amount = self.amount()?;
        let Some((field, resource, _)) = self.by_resource() else {
            if amount > pool.len() as u64 {
                let of_type = node_type.map(|name| format!(" of the type {name}")).unwrap_or_default();
                return Err((
                    "nodes",
                    format!(
                        "{partition} has {}{of_type}. Ask for no more than that.",
                        count(pool.len() as u64, "node")
                    ),
                ));
            }
            return Ok((vec![partition], amount, among));
        };

        let noun = resource.noun();
        let card = |node: &KnownNode| {
            let is_asked =
                |own: &Resource| matches!(own, Resource::GpuType(name) if Some(name.to_lowercase()) == node_type);
            node.hardware.iter().find(|(own, _)| resource == Resource::Gpus && is_asked(own)).map(|(_, amount)| amount)
        };
        let each = |node: &&KnownNode| card(node).or(node.hardware.get(&resource)).unwrap_or(0);
        let size = pool.len();
        pool.retain(|node| each(node) > 0);
        let one = pool.first().ok_or_else(|| (field, format!("Those nodes of {partition} have no {noun}.")))?;
        if pool.len() < size || !pool.iter().map(each).all_equal() {
            if !pool.iter().map(|node| &node.type_name).all_equal() {
                return Err((
                    "node_type",
                    format!(
                        "The nodes of {partition} differ in their {noun}, so choose a type. They are {}.",
                        types(&pool)
                    ),
                ));
            }
            among = Among::Type(one.type_name.to_lowercase());
        }
        let most = each(one) * pool.len() as u64;
        if amount > most {
            return Err((
                field,
                format!(
                    "Those nodes of {partition} have {} in all. Ask for no more than that.",
                    resource.quantity(most)
                ),
            ));
        }
        Ok((vec![partition], amount.div_ceil(each(one)), among))
    }
}

fn types(nodes: &[&KnownNode]) -> String {
    list(nodes.iter().map(|node| &node.type_name).unique())
}

impl<'a> Inventory<'a> {
    /// The node's partitions in which it can be reserved.
    pub fn homes(&self, node: &'a KnownNode) -> impl Iterator<Item = &'a Name> + use<'a> {
        let cluster = self.cluster;
        node.partitions.iter().filter(move |partition| node.reservable && cluster.is_reservable(partition))
    }

    pub fn nodes(&self) -> impl Iterator<Item = &'a KnownNode> {
        self.occupancy.nodes.iter().filter(|node| self.homes(node).next().is_some())
    }

    fn partition(&self, typed: &str) -> Result<Name, Refusal> {
        let all = || self.nodes().flat_map(|node| self.homes(node));
        let found =
            all().find(|name| ***name == *typed).or_else(|| all().find(|name| name.eq_ignore_ascii_case(typed)));
        let known = || format!("The partitions of {} are {}.", self.cluster.name, list(all().unique().sorted()));
        let known = || if self.cluster.reservable.is_some() { known() + " No other can be reserved." } else { known() };
        found.cloned().ok_or_else(|| ("partition", known()))
    }

    /// Few partitions that hold all of `nodes` between them.
    fn cover(&self, mut nodes: Vec<&'a KnownNode>) -> Vec<Name> {
        let mut cover = Vec::new();
        let fullest = |nodes: &[&'a KnownNode]| {
            let counts = nodes.iter().flat_map(|node| self.homes(node)).counts();
            counts.into_iter().min_by_key(|(name, nodes)| (std::cmp::Reverse(*nodes), *name)).map(|(name, _)| name)
        };
        while let Some(partition) = fullest(&nodes) {
            nodes.retain(|node| !node.partitions.contains(partition));
            cover.push(partition.clone());
        }
        cover.into_iter().sorted().collect()
    }

    fn named(&self, typed: &str, partition: Option<&str>) -> Result<(Vec<Name>, u64, Among), Refusal> {
        let partition = partition.map(|name| self.partition(name)).transpose()?;
        let nodes = self.occupancy.find(typed).map_err(|why| ("node_names", why))?;
        let is_open = |node: &KnownNode| self.homes(node).any(|home| partition.as_ref().is_none_or(|own| own == home));
        let closed = nodes.iter().filter(|node| !is_open(node)).map(|node| node.name.clone()).collect_vec();
        if !closed.is_empty() {
            let place = partition.map_or("a partition that can be reserved".into(), |name| name.to_string());
            return Err((
                "node_names",
                format!("Leave out what is not in {place}: {}.", excerpt(&hostlist::compress(&closed), 200)),
            ));
        }
        let names = nodes.iter().map(|node| node.name.clone()).collect_vec();
        Ok((partition.map_or_else(|| self.cover(nodes), |name| vec![name]), names.len() as u64, Among::Named(names)))
    }
}
